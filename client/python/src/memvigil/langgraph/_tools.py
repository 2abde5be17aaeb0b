"""Names the sources of tool calls."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from langchain_core.messages import AIMessage, ToolMessage

Namer = Callable[[str, Mapping[str, Any]], Iterable[str]]

MAX_NAME = 255  # characters of a tool's name or a host, both of which a model may make up
MAX_DEPTH = 8  # levels of a tool's arguments that are searched for URLs

_URL = re.compile(r"\s*https?://", re.IGNORECASE)
_URL_ARGUMENT = re.compile(r"(^|_)(url|uri|link)s?$", re.IGNORECASE)


def tool_sources(name: str, args: Mapping[str, Any]) -> list[str]:
    """Return `tool:NAME`, and `tool:web/HOST` for each argument that is a URL."""
    hosts = dict.fromkeys(host for url in _urls(args, "", MAX_DEPTH) for host in _hosts(url))
    return [f"tool:{_clean(name)}", *(f"tool:web/{_clean(host)}" for host in hosts)]


def _clean(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text[:MAX_NAME])


def _urls(value: object, name: str, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        if _URL.match(value):
            yield value.strip()
        elif _URL_ARGUMENT.search(name):
            yield value.strip() if "//" in value.partition(".")[0] else "//" + value.strip()
    elif depth and isinstance(value, Mapping):
        for key, item in value.items():
            yield from _urls(item, str(key), depth - 1)
    elif depth and isinstance(value, (list, tuple)):
        for item in value:
            yield from _urls(item, name, depth - 1)


def _hosts(url: str) -> Iterator[str]:
    # Browsers take a backslash for a slash and most libraries do not, so name the host of each reading.
    for reading in (url, url.replace("\\", "/")):
        with suppress(ValueError):
            host = urlsplit(reading).hostname or ""
            with suppress(UnicodeError):
                host = host.encode("idna").decode()
            # Anything else is prose, which must not reach the log.
            if re.fullmatch(r"[\w.:-]+", host) and host.strip("."):
                yield host.rstrip(".")


def answered_calls(messages: object) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield the name and arguments of each tool call whose result is among messages."""
    calls: dict[object, tuple[str, Mapping[str, Any]]] = {}
    for message in messages if isinstance(messages, (list, tuple)) else ():
        if isinstance(message, AIMessage):
            calls.update((call["id"], (call["name"], call["args"])) for call in message.tool_calls)
            # The model's provider ran these, such as its web search.
            for block in message.content_blocks if isinstance(message.content, list) else ():
                if block["type"] == "server_tool_call":
                    yield block["name"], block.get("args") or {}
        elif isinstance(message, ToolMessage):
            yield calls.get(message.tool_call_id, (message.name or "unknown", {}))

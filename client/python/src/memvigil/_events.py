"""Builds events that are within the server's limits, so that a spooled one is not refused later."""

import hashlib
import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from ._errors import Refused
from ._hash import utf8
from ._scope import MAX_PARENTS, Parent

MAX_KEY_BYTES = 4 << 10
MAX_NAME_BYTES = 1 << 10
MAX_SOURCES = 1000
MAX_EVENT_BYTES = 4 << 20
# An event's strings may have 512 KiB together.
MAX_LINEAGE_BYTES = 480 << 10
# The server recognises a key's last 512 events, so a whole request can be sent again.
BATCH_EVENTS = 500
BATCH_BYTES = 4 << 20

LINEAGE_CUT = "memvigil:lineage-cut"

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Event(NamedTuple):
    line: bytes
    store: str = ""
    key: str = ""
    read_id: str | None = None


def new_id() -> str:
    return os.urandom(16).hex()


def event(kind: str, store: str, key: str, at: float | None = None, **fields: Any) -> Event:
    """Makes an event with an id of its own. Fields that are empty or false are left out."""
    body = {"type": kind, "id": new_id(), "at": micros(time.time() if at is None else at), "store": store, "key": key}
    body.update((name, given) for name, given in fields.items() if given)
    return Event(utf8(_encode(body)), store, key, str(body["id"]) if kind == "read" else None)


def micros(when: float | datetime) -> int:
    if isinstance(when, datetime):
        if when.utcoffset() is None:
            raise ValueError("a time must have a time zone")
        when = when.timestamp()
    return round(when * 1e6)


def check(what: str, name: str, limit: int) -> str:
    """Refuses what the server would, whether or not it is there to ask."""
    if not isinstance(name, str):
        raise TypeError(f"the {what} must be a string, not {type(name).__name__}")
    try:
        size = len(name.encode())
    except UnicodeEncodeError:
        raise Refused(f"the {what} has a lone surrogate, so it is not UTF-8") from None
    if not 0 < size <= limit:
        raise Refused(f"the {what} must have 1 to {limit:,} bytes, and has {size:,}")
    return name


def shorten(name: str, limit: int) -> str:
    """Keeps the start of a long name, so that prefixes still match, and tells it apart by a hash."""
    data = utf8(name)
    if len(data) <= limit:
        return name
    return data[: limit - 17].decode(errors="ignore") + "#" + hashlib.sha256(data).hexdigest()[:16]


def lineage(
    sources: Iterable[str], parents: Iterable[Parent], cut: bool
) -> tuple[list[str], list[dict[str, str | None]], bool]:
    """Keeps the first that fit. If any are left out, the source LINEAGE_CUT says so."""
    names = list(dict.fromkeys(shorten(name, MAX_KEY_BYTES) for name in sources if name))
    cited = list(dict.fromkeys(parents))
    kept_names: list[str] = []
    kept: list[dict[str, str | None]] = []
    room = MAX_LINEAGE_BYTES
    for name in names[:MAX_SOURCES]:
        if (room := room - len(utf8(name))) >= 0:
            kept_names.append(name)
    for store, key, digest in cited[:MAX_PARENTS]:
        check("parent's store", store, MAX_NAME_BYTES)
        check("parent's key", key, MAX_KEY_BYTES)
        if (room := room - len(utf8(store + key))) >= 0:
            kept.append({"store": store, "key": key, "hash": digest})
    if cut := cut or len(kept_names) < len(names) or len(kept) < len(cited):
        kept_names = [*kept_names[: MAX_SOURCES - 1], LINEAGE_CUT]
    return kept_names, kept, cut


def batches(events: Sequence[Event]) -> Iterator[Sequence[Event]]:
    start = size = 0
    for i, each in enumerate(events):
        if i > start and (i - start == BATCH_EVENTS or size + len(each.line) > BATCH_BYTES):
            yield events[start:i]
            start, size = i, 0
        size += len(each.line)
    if events:
        yield events[start:]

"""A thread's trail: the sources that it has drawn on and the memories that it was served."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from typing_extensions import TypedDict  # as LangGraph's states use, which cannot be mixed with typing's

from .._events import LINEAGE_CUT

FIELD = "memvigil"

# These leave room in an event for what memvigil.source adds. Past one, the trail has the source LINEAGE_CUT.
MAX_SOURCES = 500
MAX_PARENTS = 500
MAX_BYTES = 128 * 1024  # of the sources, and again of the parents

_log = logging.getLogger("memvigil")
_T = TypeVar("_T")


class Trail(TypedDict, total=False):
    """Plain lists, oldest first, so that any checkpointer can save them."""

    sources: list[str]
    parents: list[list[str]]  # store, key and hash


def _newest(sized: list[tuple[_T, str]], count: int) -> list[_T]:
    kept: list[_T] = []
    room = MAX_BYTES
    for item, text in reversed(sized[-count:]):
        room -= len(text.encode(errors="replace"))
        if room < 0:
            break
        kept.append(item)
    return kept[::-1]


def _checked(trail: object) -> tuple[list[str], list[tuple[str, ...]]]:
    if isinstance(trail, Mapping):
        sources, parents = trail.get("sources", []), trail.get("parents", [])
        if (
            isinstance(sources, (list, tuple))
            and isinstance(parents, (list, tuple))
            and all(isinstance(source, str) for source in sources)
            and all(isinstance(p, (list, tuple)) and [type(part) for part in p] == [str] * 3 for p in parents)
        ):
            return list(sources), [tuple(parent) for parent in parents]
    raise TypeError(f"the state's {FIELD!r} field is memvigil's own: add to it with memvigil.langgraph.cite")


def merge(left: Trail | None, right: Trail | None) -> Trail:
    """Return the union. As a reducer it never removes anything, so no node can wash a source off."""
    (old_sources, old_parents), (new_sources, new_parents) = _checked(left or {}), _checked(right or {})
    sources = dict.fromkeys(old_sources + new_sources)
    parents = dict.fromkeys(old_parents + new_parents)
    overflowed = LINEAGE_CUT in sources
    sources.pop(LINEAGE_CUT, None)
    kept_sources = _newest([(source, source) for source in sources], MAX_SOURCES)
    kept_parents = _newest([(list(parent), "".join(parent)) for parent in parents], MAX_PARENTS)
    if not overflowed and (len(kept_sources) < len(sources) or len(kept_parents) < len(parents)):
        _log.warning("a thread has outgrown its trail: the oldest part goes, and its writes name %s", LINEAGE_CUT)
        overflowed = True
    return {"sources": [LINEAGE_CUT] * overflowed + kept_sources, "parents": kept_parents}


def covers(whole: Trail, part: Trail) -> bool:
    (sources, parents), (some_sources, some_parents) = _checked(whole), _checked(part)
    return set(sources) >= set(some_sources) and set(parents) >= set(some_parents)


Sources = Annotated[dict[str, Any], merge]
"""The type of the `memvigil` field, for a state that is a dataclass or a Pydantic model."""


class State(TypedDict, total=False):
    """Mix this into a graph's state, and the thread's trail is saved with each checkpoint."""

    memvigil: Sources

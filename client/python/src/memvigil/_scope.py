"""Where the running code's writes come from, and who its reads are for."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

MAX_PARENTS = 1000


class Parent(NamedTuple):
    """Content that a write was made from. Without a hash, it is what the key holds at the time."""

    store: str
    key: str
    hash: str | None = None


class _Served:
    """What was served in a scope, oldest first. Copies of the context and inner scopes share it."""

    def __init__(self) -> None:
        self.parents: dict[Parent, None] = {}
        self.cut = False


_sources: ContextVar[tuple[str, ...]] = ContextVar("memvigil.sources", default=())
_served: ContextVar[_Served | None] = ContextVar("memvigil.served", default=None)
_reader: ContextVar[str | None] = ContextVar("memvigil.reader", default=None)

_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@contextmanager
def source(*names: str) -> Iterator[None]:
    """Tags the writes inside with these sources, and those of the enclosing blocks.

    What has been served since the outermost block began becomes their `derived_from`.
    """
    sources = _sources.set(tuple(dict.fromkeys(_sources.get() + tuple(_checked("source", name) for name in names))))
    served = _served.set(_served.get() or _Served())
    try:
        yield
    finally:
        _served.reset(served)
        _sources.reset(sources)


@contextmanager
def reader(name: str) -> Iterator[None]:
    """Names who is served the reads inside, such as a thread or a user."""
    token = _reader.set(_checked("reader", name))
    try:
        yield
    finally:
        _reader.reset(token)


def _checked(what: str, name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a {what} must be a string, not {type(name).__name__}")
    if not name:
        raise ValueError(f"a {what} must not be empty")
    return name


def current_sources() -> tuple[str, ...]:
    return _sources.get()


def current_reader() -> str | None:
    return _reader.get()


def current_parents() -> tuple[list[Parent], bool]:
    """Returns the scope's parents, newest first, and whether older ones were let go."""
    if (served := _served.get()) is None:
        return [], False
    with _lock:
        return list(reversed(served.parents)), served.cut


def add_parents(parents: Iterable[Parent]) -> None:
    if (served := _served.get()) is None:
        return
    parents = list(parents)
    with _lock:
        for parent in parents:
            served.parents.pop(parent, None)
            served.parents[parent] = None
            if len(served.parents) > MAX_PARENTS:
                del served.parents[next(iter(served.parents))]
                served.cut = True

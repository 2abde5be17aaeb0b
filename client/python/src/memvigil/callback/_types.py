"""What a user's functions take and give."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any


class Declined(Exception):
    """Raise it to say that nothing was changed, and that trying again will not help.

    The repair is escalated. Any other exception is taken for an outage.
    """


@dataclass(frozen=True)
class Record:
    """What a store holds under a key. `Record(None)` is JSON's null."""

    value: Any = field(repr=False)
    version: int | None = None
    expires_at: datetime | None = None
    rest: bytes | None = field(default=None, repr=False)
    """Whatever else it takes to put the record back. `swap` gets it with its value, where that is known."""
    exact: bool = False
    """Tells `swap` to put all of `rest` back as it was, as an undo does."""
    segment: str | None = None
    gen: int | None = None
    offset: int | None = None


@dataclass(frozen=True)
class Applied:
    """What `put`, `delete` or `swap` may return, to say more of a change."""

    version: int | None = None
    stale: bool = False
    """What depends on the item, such as its vector, could not follow."""


@dataclass(frozen=True)
class Ancestor:
    """Verified, clean content to derive from."""

    store: str
    key: str
    value: Any = field(repr=False)


@dataclass(frozen=True)
class Derived:
    """A rebuilt value. `Derived(none=True)` says that those parents yield no value."""

    value: Any = field(default=None, repr=False)
    none: bool = False
    claim: str | None = field(default=None, repr=False)
    source: str | Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Callback:
    """How the reconciler reads and repairs one store. What is left out is not offered.

    Each function may be sync or async. Changes go straight to the store: the reconciler ledgers them.
    """

    get: Callable[[str], object] | None = None
    """`get(key)` returns the value, a `Record`, or None if absent. It must not read a replica or a cache."""
    put: Callable[[str, Any], object] | None = None
    """`put(key, value)` follows a `get` and a comparison, under `lock`."""
    delete: Callable[[str], object] | None = None
    """`delete(key)` does likewise."""
    lock: Callable[[str], AbstractContextManager[Any] | AbstractAsyncContextManager[Any]] | None = None
    """`lock(key)` is the lock that the store's other writers take."""
    swap: Callable[[str, Record | None, Record | None], bool | Applied | Awaitable[bool | Applied]] | None = None
    """`swap(key, old, new)` replaces `put` and `delete`. In one atomic step it makes the key hold `new`
    if it still holds `old`, where None is absent, and returns whether it did."""
    scan: Callable[[str, str, int], Iterable[str] | Awaitable[Iterable[str]]] | None = None
    """`scan(prefix, after, limit)` returns the next keys in a fixed order. At first `after` is empty."""
    reindex: Callable[[str], object] | None = None
    """`reindex(key)` rebuilds the key's entry from what it indexes, or removes it if that is gone."""
    reindex_segment: Callable[[str], object] | None = None
    """`reindex_segment(segment)` rebuilds all the entries of a segment."""
    derive: Callable[[str, list[Ancestor]], object] | None = None
    """`derive(key, parents)` returns a value made from those alone, or a `Derived`. It writes nothing."""

    def __post_init__(self) -> None:
        for each in fields(self):
            if (function := getattr(self, each.name)) is not None and not callable(function):
                raise TypeError(f"a Callback's {each.name} must be a function")
        if not self.get and (self.put or self.delete or self.swap or self.scan):
            raise ValueError("a Callback needs get beside put, delete, swap or scan")

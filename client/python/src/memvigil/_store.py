"""A ledger and verified reads around the user's own get, put and delete."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import Generic, TypeVar

from ._client import Client
from ._errors import MemvigilError, Unavailable, Withheld
from ._ledger import Answer, Ledger, Seen, Write
from ._reads import Rereads

V = TypeVar("V")


class Store(Generic[V]):
    """The store that the server knows by name.

    `get` returns None for an absent key. `put` and `delete` raise NotWritten if they certainly changed
    nothing. `replica` says that `get` reads a copy that may lag without limit.
    """

    def __init__(
        self,
        name: str,
        *,
        get: Callable[[str], V | None],
        put: Callable[[str, V], object],
        delete: Callable[[str], object],
        client: Client | None = None,
        replica: bool = False,
    ) -> None:
        self._ledger = Ledger(client, name, replica)
        self._get, self._put, self._delete = get, put, delete

    def get(self, key: str) -> V | None:
        """Returns the value, or None if the key is absent. Raises Withheld if neither may be relied on."""
        return self._ledger.get(key, lambda: self._get(key), lambda value: value)

    def put(
        self,
        key: str,
        value: V,
        *,
        expires_at: datetime | None = None,
        claim: str | None = None,
        corrects: bool = False,
    ) -> None:
        with self._ledger.writing([_put(key, value, expires_at, claim, corrects)]):
            self._put(key, value)

    def delete(self, key: str, *, consolidated: bool = False) -> None:
        """Forgets the key, and reads it again to see that it is gone."""
        check = _Gone(self._ledger, key)
        with suppress(Exception):  # A row that cannot be read can still be deleted.
            check.removed = self._look(key).hash
        with self._ledger.writing([Write(key, forget=True, consolidated=consolidated)]):
            self._delete(key)
        with suppress(Unavailable):  # The store has changed, which that error would deny.
            while pause := check.pause_after(seen := self._look(key), self._ledger.verify([seen])[0]):
                time.sleep(pause)

    def _look(self, key: str) -> Seen:
        began, value = time.time(), self._get(key)
        return Seen(key, value, value is None, began)


class AsyncStore(Generic[V]):
    """A Store whose functions and methods are coroutines."""

    def __init__(
        self,
        name: str,
        *,
        get: Callable[[str], Awaitable[V | None]],
        put: Callable[[str, V], Awaitable[object]],
        delete: Callable[[str], Awaitable[object]],
        client: Client | None = None,
        replica: bool = False,
    ) -> None:
        self._ledger = Ledger(client, name, replica)
        self._get, self._put, self._delete = get, put, delete

    async def get(self, key: str) -> V | None:
        return await self._ledger.aget(key, lambda: self._get(key), lambda value: value)

    async def put(
        self,
        key: str,
        value: V,
        *,
        expires_at: datetime | None = None,
        claim: str | None = None,
        corrects: bool = False,
    ) -> None:
        async with self._ledger.awriting([_put(key, value, expires_at, claim, corrects)]):
            await self._put(key, value)

    async def delete(self, key: str, *, consolidated: bool = False) -> None:
        check = _Gone(self._ledger, key)
        with suppress(Exception):
            check.removed = (await self._look(key)).hash
        async with self._ledger.awriting([Write(key, forget=True, consolidated=consolidated)]):
            await self._delete(key)
        with suppress(Unavailable):
            while pause := check.pause_after(seen := await self._look(key), (await self._ledger.averify([seen]))[0]):
                await asyncio.sleep(pause)

    async def _look(self, key: str) -> Seen:
        began, value = time.time(), await self._get(key)
        return Seen(key, value, value is None, began)


def _put(key: str, value: object, expires_at: datetime | None, claim: str | None, corrects: bool) -> Write:
    if value is None:
        raise ValueError("None cannot be put, since it would read as absent")
    return Write(key, value, expires_at=expires_at, claim=claim, corrects=corrects)


class _Gone:
    """Judges the reads after a delete. New content that is served is another writer's."""

    def __init__(self, ledger: Ledger, key: str) -> None:
        self.removed: str | None = None
        self._rereads = Rereads(ledger.store, key)
        self._replica = ledger.replica
        self._failure = f"store {ledger.store!r} still holds key {key!r} after its delete"

    def pause_after(self, seen: Seen, answer: Answer) -> float | None:
        # A replica may show the old content for any length of time.
        if seen.absent or self._replica:
            return None
        try:
            pause = self._rereads.pause_after(answer)
        except Withheld as error:
            raise MemvigilError(self._failure) from error
        if pause is None and answer.hash == self.removed:
            raise MemvigilError(self._failure)
        return pause

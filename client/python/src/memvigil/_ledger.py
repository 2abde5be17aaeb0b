"""What the wrappers build on: ledgered writes and verified reads of one store. Private."""

import asyncio
import contextvars
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from typing import TypeVar

from . import _reads, _scope
from ._client import Client, default_client
from ._errors import NotWritten
from ._events import MAX_NAME_BYTES, check
from ._records import Answer, Seen, Write
from ._scope import Parent
from ._writes import OpenWrites

__all__ = ["Answer", "Ledger", "Parent", "Seen", "Write"]

T = TypeVar("T")


class Ledger:
    def __init__(self, client: Client | None, store: str, replica: bool = False) -> None:
        self.store = check("store's name", store, MAX_NAME_BYTES)
        self.client = client or default_client()
        self.replica = replica

    @contextmanager
    def writing(self, writes: Sequence[Write]) -> Iterator[None]:
        """Logs intents, and acks after the block. NotWritten aborts them; any other error leaves them open."""
        with _closing(OpenWrites(self.client, self.store, writes)):
            yield

    @asynccontextmanager
    async def awriting(self, writes: Sequence[Write]) -> AsyncIterator[None]:
        logging = self._submit(lambda: OpenWrites(self.client, self.store, writes))
        try:
            opened = await asyncio.wrap_future(logging)
        except asyncio.CancelledError:
            logging.add_done_callback(_abort)
            raise
        with _closing(opened):
            yield

    def verify(self, seen: Sequence[Seen], reader: str | None = None) -> list[Answer]:
        """Returns an answer for each read, in order."""
        link = self.client._running().link
        return _reads.verify(link, self.store, seen, reader or _scope.current_reader(), self.replica)

    async def averify(self, seen: Sequence[Seen], reader: str | None = None) -> list[Answer]:
        return await asyncio.wrap_future(self._submit(lambda: self.verify(seen, reader))) if seen else []

    def served(self, seen: Iterable[Seen]) -> None:
        """Makes what reached the agent a parent of the scope's later writes. It does not block."""
        _scope.add_parents(Parent(self.store, each.key, each.hash) for each in seen if not each.absent)

    def get(
        self, key: str, read: Callable[[], T | None], value: Callable[[T], object], reader: str | None = None
    ) -> T | None:
        """Reads until the result is served, or raises Withheld. None is absent, and value gives the content."""
        rereads = _reads.Rereads(self.store, key)
        while True:
            began, found = time.time(), read()
            seen = _seen(key, found, value, began)
            if (pause := rereads.pause_after(self.verify([seen], reader)[0])) is None:
                self.served([seen])
                return found
            time.sleep(pause)

    async def aget(
        self, key: str, read: Callable[[], Awaitable[T | None]], value: Callable[[T], object], reader: str | None = None
    ) -> T | None:
        rereads = _reads.Rereads(self.store, key)
        while True:
            began, found = time.time(), await read()
            seen = _seen(key, found, value, began)
            if (pause := rereads.pause_after((await self.averify([seen], reader))[0])) is None:
                self.served([seen])
                return found
            await asyncio.sleep(pause)

    def _submit(self, work: Callable[[], T]) -> Future[T]:
        """Work runs to its end in the client's own threads, so cancelling its task leaves nothing half done."""
        return self.client._running().threads.submit(contextvars.copy_context().run, work)


def _seen(key: str, found: T | None, value: Callable[[T], object], began: float) -> Seen:
    return Seen(key, None if found is None else value(found), found is None, began)


@contextmanager
def _closing(opened: OpenWrites) -> Iterator[None]:
    try:
        yield
    except NotWritten:
        opened.abort()
        raise
    opened.ack()


def _abort(logging: Future[OpenWrites]) -> None:
    if not logging.cancelled() and logging.exception() is None:
        logging.result().abort()

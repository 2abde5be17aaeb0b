"""Calls a user's functions, sync or async, from the thread that serves a request."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import logging
import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from .._errors import NotWritten
from ._types import Callback, Declined
from ._wire import DECLINED, Failure

_log = logging.getLogger("memvigil")
_CHECK_LOOP_SECONDS = 1.0


def log_error(store: str, error: BaseException) -> None:
    """Name only the exception's type, since its text may quote memory."""
    _log.error("the callback of store %r raised %s; on_error can show more", store, type(error).__name__)


class OwnLoop:
    """Runs async functions where the server has no loop. It is one loop for good, as pools need."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_pid: dict[int, asyncio.AbstractEventLoop] = {}

    def __call__(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if (loop := self._by_pid.get(os.getpid())) is None:
                loop = asyncio.new_event_loop()
                threading.Thread(target=loop.run_forever, name="memvigil-callback-loop", daemon=True).start()
                self._by_pid = {os.getpid(): loop}
            return loop


class Calls:
    """One request's calls to one store."""

    def __init__(
        self,
        store: str,
        callback: Callback,
        loop: Callable[[], asyncio.AbstractEventLoop],
        on_error: Callable[[str, BaseException], object],
    ) -> None:
        self.store, self.callback = store, callback
        self._loop, self._on_error = loop, on_error

    def run(self, name: str, *args: object) -> Any:
        with self.guard(name):
            return self._finish(getattr(self.callback, name)(*args))

    @contextlib.contextmanager
    def guard(self, name: str) -> Iterator[None]:
        """Keep an exception's text out of the reply."""
        try:
            yield
        except Failure:
            raise
        except (Exception, asyncio.CancelledError) as error:
            with contextlib.suppress(Exception):
                self._on_error(self.store, error)
            if isinstance(error, Declined | NotWritten):
                raise Failure(DECLINED, f"the callback's {name} declined") from None
            raise Failure(500, f"the callback's {name} failed") from None

    @contextlib.contextmanager
    def locked(self, key: str) -> Iterator[None]:
        if self.callback.lock is None:
            yield
            return
        with self.guard("lock"):
            lock: Any = self.callback.lock(key)
            sync = not hasattr(lock, "__aenter__")
            enter, leave = (lock.__enter__, lock.__exit__) if sync else (lock.__aenter__, lock.__aexit__)
            self._finish(enter())
        error: BaseException | None = None
        try:
            yield
        except BaseException as raised:
            error = raised
            raise
        finally:
            # The lock may be a transaction, so a failure to leave it says nothing of the change.
            try:
                with self.guard("lock"):
                    self._finish(leave(error and type(error), error, None))
            except Failure as failure:
                raise Failure(500, str(failure)) from None

    def _finish(self, result: Any) -> Any:
        if not inspect.isawaitable(result):
            return result
        loop, done = self._loop(), threading.Event()
        future = asyncio.run_coroutine_threadsafe(_await(result), loop)
        future.add_done_callback(lambda _: done.set())
        while not done.wait(_CHECK_LOOP_SECONDS):
            if loop.is_closed():
                raise RuntimeError("the event loop was closed")
        return future.result()


async def _await(result: Awaitable[Any]) -> Any:
    return await result

"""The BaseStore that stands in for another."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from langgraph.store.base import BaseStore, Op, Result

from .._client import Client
from .._errors import NotWritten
from .._ledger import Ledger
from . import _tasks
from ._batch import Apply, Batches, Fetch, Pause, Step, Verify
from ._tools import Namer, tool_sources


class _Rejected(NotWritten):
    """Carries the store's own error through the ledger, which aborts the intents."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class VerifiedStore(BaseStore):
    """Ledgers the writes to `inner` and verifies its reads. All else, such as `setup`, is `inner`'s."""

    def __init__(self, inner: BaseStore, ledger: Ledger, sources: Namer) -> None:
        self.inner = inner
        self._ledger, self._batches, self._memvigil_sources = ledger, Batches(inner, ledger), sources

    def __getattr__(self, name: str) -> Any:
        if name == "inner" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.inner, name)

    @property
    def supports_ttl(self) -> bool:  # type: ignore[override]
        return self.inner.supports_ttl

    @property
    def ttl_config(self) -> Any:
        return self.inner.ttl_config

    @ttl_config.setter
    def ttl_config(self, config: Any) -> None:
        self.inner.ttl_config = config  # type: ignore[misc]

    async def __aenter__(self) -> VerifiedStore:
        await self.inner.__aenter__()  # type: ignore[attr-defined]
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.inner.__aexit__(*error)  # type: ignore[attr-defined]

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        steps = self._batches.steps(list(ops))
        try:
            step = next(steps)
            while True:
                try:
                    result = self._do(step)
                except Exception as error:
                    step = steps.throw(error.error if isinstance(error, _Rejected) else error)
                else:
                    step = steps.send(result)
        except StopIteration as end:
            return list(end.value)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        steps = self._batches.steps(list(ops))
        try:
            step = next(steps)
            while True:
                try:
                    result = await self._ado(step)
                except Exception as error:
                    step = steps.throw(error.error if isinstance(error, _Rejected) else error)
                else:
                    step = steps.send(result)
        except StopIteration as end:
            return list(end.value)

    def _do(self, step: Step) -> object:
        if isinstance(step, Fetch):
            return self.inner.batch(step.ops)
        if isinstance(step, Verify):
            return self._ledger.verify(step.seen, _tasks.reader())
        if isinstance(step, Apply):
            with self._ledger.writing(step.writes), self._rejections():
                self.inner.batch(step.ops)
        elif isinstance(step, Pause):
            time.sleep(step.seconds)
        else:
            self._batches.holds.refresh()
        return None

    async def _ado(self, step: Step) -> object:
        if isinstance(step, Fetch):
            return await self.inner.abatch(step.ops)
        if isinstance(step, Verify):
            return await self._ledger.averify(step.seen, _tasks.reader())
        if isinstance(step, Apply):
            async with self._ledger.awriting(step.writes):
                with self._rejections():
                    await self.inner.abatch(step.ops)
        elif isinstance(step, Pause):
            await asyncio.sleep(step.seconds)
        else:
            await asyncio.to_thread(self._batches.holds.refresh)
        return None

    @contextmanager
    def _rejections(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._batches.rows.refused(error):
                raise _Rejected(error) from None
            raise


def wrap(
    store: BaseStore,
    *,
    client: Client | None = None,
    name: str = "langgraph",
    replica: bool = False,
    sources: Namer = tool_sources,
) -> VerifiedStore:
    """Return a store that works as `store` does, under memvigil's eye.

    Args:
        client: The default takes its settings from the environment.
        name: The store's name in memvigil's configuration.
        replica: `store` reads a copy that may lag without limit.
        sources: Names the sources of a tool call, from the tool's name and arguments.
    """
    if isinstance(store, VerifiedStore):
        raise TypeError("this store is wrapped already")
    if not isinstance(store, BaseStore):
        hint = ": wrap what `with` gives you" if hasattr(store, "gen") else ""
        raise TypeError(f"wrap takes a LangGraph BaseStore, not {type(store).__name__}{hint}")
    return VerifiedStore(store, Ledger(client, name, replica), sources)

"""One batch, as a list of steps that the sync and the async store both carry out."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from langgraph.store.base import BaseStore, GetOp, Op, PutOp, Result, SearchOp

from .._ledger import Ledger, Parent, Seen, Write
from . import _tasks
from ._holds import Holds
from ._reads import Get, Read, Search
from ._rows import Rows, check_namespace, expiry, key_of

MAX_UNSEEN = 1000  # deletes made in an outage that are remembered, to be verified after it


class Fetch(NamedTuple):
    ops: list[Op]


class Verify(NamedTuple):
    seen: list[Seen]


class Apply(NamedTuple):
    ops: list[PutOp]
    writes: list[Write]


class Pause(NamedTuple):
    seconds: float


class ListHolds(NamedTuple):
    pass


Step = Fetch | Verify | Apply | Pause | ListHolds
Steps = Generator[Step, Any, Any]


class Batches:
    def __init__(self, store: BaseStore, ledger: Ledger) -> None:
        self.rows, self.holds = Rows(store), Holds(ledger)
        self._store, self._ledger = store, ledger
        self._unseen: deque[GetOp] = deque(maxlen=MAX_UNSEEN)

    def steps(self, ops: list[Op]) -> Steps:
        """As in LangGraph's stores, all reads come before all writes. So a withheld get stops the writes."""
        for op in ops:
            check_namespace(op)
        # Before the reads, whose results the values cannot have been made from.
        apply = self._writes([op for op in ops if isinstance(op, PutOp)])
        if any(isinstance(op, SearchOp) and op.offset > 0 for op in ops):
            yield ListHolds()
        reads = {n: self._read(op) for n, op in enumerate(ops) if not isinstance(op, PutOp)}
        yield from self._settle(list(reads.values()))
        if apply.ops:
            yield apply
        yield from self._see_gone([GetOp(op.namespace, op.key, False) for op in apply.ops if op.value is None])
        self._serve([seen for read in reads.values() for seen in read.served if not seen.absent])
        results: list[Result] = [reads[n].result if n in reads else None for n in range(len(ops))]
        return results

    def _read(self, op: Op) -> Read:
        if isinstance(op, GetOp):
            return Get(op, self._ledger, self.rows)
        if isinstance(op, SearchOp):
            op = op._replace(refresh_ttl=op.refresh_ttl and not self._ledger.replica)
            return Search(op, self._ledger, self.rows, self.holds)
        return Read(op)

    def _settle(self, reads: list[Read]) -> Steps:
        """Each round is one call to the store and one request to the server, for all the reads."""
        while pending := [(read, read.fetch) for read in reads if read.fetch]:
            if pause := max(read.pause for read, _ in pending):
                yield Pause(pause)
            began = time.time()
            results = yield Fetch([op for _, op in pending])
            asked = [read.take(result, began) for (read, _), result in zip(pending, results, strict=True)]
            answers = iter((yield Verify([seen for some in asked for seen in some])) if any(asked) else ())
            for (read, _), some in zip(pending, asked, strict=True):
                read.judge(list(islice(answers, len(some))))
        if self._store.supports_ttl and (gets := [get for read in reads for get in read.refreshes()]):
            yield Fetch([*gets])

    def _serve(self, served: list[Seen]) -> None:
        self._ledger.served(served)
        if served and (task := _tasks.current()):
            task.add({"parents": [[self._ledger.store, seen.key, str(seen.hash)] for seen in served]})

    def _writes(self, puts: list[PutOp]) -> Apply:
        # The store keeps only a key's last put, and an intent for another would excuse an intruder's.
        last = {key_of(op.namespace, op.key): op._replace(value=self.rows.detached(op.value)) for op in puts}
        if last and self._ledger.replica:
            raise ValueError("this store is wrapped with replica=True, and cannot be written")
        task = _tasks.current() if any(op.value is not None for op in last.values()) else None
        trail = task.trail() if task else {}
        sources, parents = trail.get("sources", []), [Parent(*parent) for parent in trail.get("parents", [])]
        writes = [
            Write(key, forget=True)
            if op.value is None
            else Write(key, self.rows.written(op.value), False, expiry(op), sources, parents)
            for key, op in last.items()
        ]
        return Apply(list(last.values()), writes)

    def _see_gone(self, gets: list[GetOp]) -> Steps:
        """Show the server that deleted keys are absent. The feed has nothing to say of one that was so already."""
        with suppress(IndexError):
            while self._unseen and not self._ledger.client._running().link.outage.down:
                gets.append(self._unseen.popleft())
        if not gets:
            return
        with suppress(Exception):  # The store has changed, which an error would deny.
            began = time.time()
            found = yield Fetch([*gets])
            # What is there is another writer's, or else the server will miss this read and look for itself.
            gets = [get for get, item in zip(gets, found, strict=True) if item is None]
            answers = yield Verify([Seen(key_of(get.namespace, get.key), None, True, began) for get in gets])
            self._unseen.extend(get for get, answer in zip(gets, answers, strict=True) if not answer.verified)

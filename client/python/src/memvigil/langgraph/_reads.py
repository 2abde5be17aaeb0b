"""The gets and searches of a batch. They do no I/O: each says what to fetch and verify, and is told the results."""

from __future__ import annotations

from typing import Any

from langgraph.store.base import GetOp, Item, Op, SearchItem, SearchOp

from .._errors import Withheld
from .._ledger import Answer, Ledger, Seen
from .._reads import Rereads
from ._holds import Holds
from ._rows import Rows, key_of

MAX_REFILLS = 8  # requests that one search makes to replace what was withheld
MAX_SPARE = 1000  # rows that it fetches beyond its offset and limit, to find replacements


class Read:
    """A read with nothing to verify, which is list_namespaces."""

    def __init__(self, op: Op) -> None:
        self.fetch: Op | None = op
        self.pause = 0.0
        self.result: Any = None
        self.served: list[Seen] = []

    def take(self, result: Any, began: float) -> list[Seen]:
        """Take what the store gave for `fetch`, and return what must be verified."""
        self.result, self.fetch = result, None
        return []

    def judge(self, answers: list[Answer]) -> None:
        """Take the answers. If `fetch` is still set, it is to be fetched after `pause`."""

    def refreshes(self) -> list[GetOp]:
        """Return the gets that refresh the TTLs which its fetches did not."""
        return []


class Get(Read):
    def __init__(self, op: GetOp, ledger: Ledger, rows: Rows) -> None:
        super().__init__(op)
        self._key, self._rows = key_of(op.namespace, op.key), rows
        self._rereads = Rereads(ledger.store, self._key)

    def take(self, result: Item | None, began: float) -> list[Seen]:
        self.result = self._rows.detached(result)
        self.served = [Seen(self._key, self._rows.read(self.result.value) if result else None, not result, began)]
        return self.served

    def judge(self, answers: list[Answer]) -> None:
        if (pause := self._rereads.pause_after(answers[0])) is None:
            self.fetch = None
        self.pause = pause or 0.0


class Search(Read):
    """It asks only about rows that it has room for, since the server counts each one that it lets by as served."""

    def __init__(self, op: SearchOp, ledger: Ledger, rows: Rows, holds: Holds) -> None:
        super().__init__(op)
        self._op, self._ledger, self._rows, self._holds = op, ledger, rows, holds
        self._kept: dict[str, tuple[SearchItem, Seen]] = {}
        self._asked: list[tuple[SearchItem, Seen]] = []
        self._doubts: dict[str, Rereads] = {}
        self._passed = holds.under(op.namespace_prefix) if op.offset > 0 else set()
        self._rank: dict[str, int] = {}
        self._refreshed: set[str] = set()
        self._refills, self._exhausted = 0, False
        if self._passed:
            self._widen()

    def _widen(self) -> None:
        # From the top, as the store's vector search finds nothing past an offset of twice its limit.
        op, spare = self._op, min(len(self._passed) + self._op.limit, MAX_SPARE)
        self.fetch = op._replace(offset=0, limit=op.offset + op.limit + spare, refresh_ttl=False)

    def take(self, result: list[SearchItem], began: float) -> list[Seen]:
        assert isinstance(self.fetch, SearchOp)
        found = {key_of(item.namespace, item.key): item for item in result}
        self._exhausted = len(result) < self.fetch.limit
        self._rank.update((key, self.fetch.offset + n) for n, key in enumerate(found))
        if self.fetch.refresh_ttl:
            self._refreshed.update(found)
        visible = [key for key in found if key not in self._passed][self._op.offset - self.fetch.offset :]
        fresh = [key for key in visible if key not in self._kept]
        room = self._op.limit - len(self._kept)
        self._exhausted &= len(fresh) <= room
        items = [(key, self._rows.detached(found[key])) for key in fresh[:room]]
        self._asked = [(item, Seen(key, self._rows.read(item.value), False, began)) for key, item in items]
        return [seen for _, seen in self._asked]

    def judge(self, answers: list[Answer]) -> None:
        passed = len(self._passed)
        pauses = [self._judge(*asked, answer) for asked, answer in zip(self._asked, answers, strict=True)]
        self.pause = max(pauses, default=0.0)
        if len(self._passed) > passed and not self._exhausted and self._refills < MAX_REFILLS:
            self._refills += 1
            self._passed |= self._holds.under(self._op.namespace_prefix)
            self._widen()
        elif not self.pause:
            kept = [self._kept[key] for key in sorted(self._kept, key=self._rank.__getitem__)]
            self.result, self.served, self.fetch = [item for item, _ in kept], [seen for _, seen in kept], None

    def _judge(self, item: SearchItem, seen: Seen, answer: Answer) -> float:
        """Keep the row or pass it over, or else return how long to wait before reading it again."""
        try:
            if answer.outcome == "retry" and self._ledger.replica:
                raise Withheld(self._ledger.store, seen.key)  # It may be minutes before the replica has more.
            pause = self._doubts.setdefault(seen.key, Rereads(self._ledger.store, seen.key)).pause_after(answer)
        except Withheld:
            self._passed.add(seen.key)
            if answer.outcome == "withhold":
                self._holds.learn(seen.key, True)
            return 0.0
        if pause is None:
            self._kept[seen.key] = (item, seen)
            self._holds.learn(seen.key, False)
        return pause or 0.0

    def refreshes(self) -> list[GetOp]:
        late = [item for key, (item, _) in self._kept.items() if key not in self._refreshed]
        return [GetOp(item.namespace, item.key) for item in late if self._op.refresh_ttl]

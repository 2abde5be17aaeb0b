"""Leaves out of a search or a listing what may not be served, and refills it."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

from .._ledger import Ledger, Seen

# The most rows past its limit that one search reads, and the most queries that it spends on refilling.
MAX_EXTRA = 1000
MAX_REFILLS = 5
# Seconds before each new query for rows that the detector has yet to judge. Then they are left out.
PAUSES = (0.02, 0.05, 0.1, 0.3, 0.5, 1.0)

Rows = list[Any]
Query = Callable[[int | None], Rows | None]


class Sifter:
    """Verifies each content of a row once, however many queries show it. `passed` may be shared."""

    def __init__(self, ledger: Ledger, passed: dict[tuple[str, str], Seen]) -> None:
        self._ledger, self._store, self._passed = ledger, ledger.store, passed
        self._withheld: set[str] = set()
        self._doubted: set[tuple[str, str | None]] = set()

    def fill(self, query: Query, limit: int | None, pauses: Sequence[float]) -> Rows | None:
        fetch, refills, waits = limit, 0, list(pauses)
        while True:
            began = time.time()
            if (rows := query(fetch)) is None:
                return None
            good, unjudged = self._sift(rows, began, limit)
            if unjudged and waits:
                time.sleep(waits.pop(0))
                continue
            if limit is None or fetch is None or len(good) >= limit or len(rows) < fetch:
                return good
            if refills == MAX_REFILLS or fetch >= limit + MAX_EXTRA:
                return good
            fetch, refills = limit + min(4 * (len(rows) - len(good)), MAX_EXTRA), refills + 1

    def _sift(self, rows: Rows, began: float, limit: int | None) -> tuple[Rows, bool]:
        """Returns the first rows that may be served, and whether one among them has yet to be judged."""
        asked = [Seen(r.id, r.payload, began=began) for r in rows if r.id not in self._withheld and not self._passes(r)]
        for seen, answer in zip(asked, self._ledger.verify(asked) if asked else [], strict=True):
            if answer.outcome == "withhold":
                self._withheld.add(seen.key)
            elif answer.outcome == "retry":
                self._doubted.add((seen.key, answer.hash))
            elif answer.verified or (seen.key, answer.hash) not in self._doubted:  # an outage clears no doubt
                self._passed[self._store, seen.key] = seen
        good: Rows = []
        unjudged = False
        for row in rows:
            if len(good) == limit:
                break
            if row.id in self._withheld:
                continue
            if self._passes(row):
                good.append(row)
            else:
                unjudged = True
        return good, unjudged

    def _passes(self, row: Any) -> bool:
        seen = self._passed.get((self._store, row.id))
        return seen is not None and seen.value == row.payload

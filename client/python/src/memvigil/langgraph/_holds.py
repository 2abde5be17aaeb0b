"""The keys that searches pass over, which an offset must not count."""

from __future__ import annotations

import threading
import time
from contextlib import suppress

from .._errors import Unavailable
from .._held import MAX_HELD
from .._ledger import Ledger
from ._rows import is_under

LISTING_LIFE = 2.0  # seconds


class Holds:
    """Follows the quarantine. To verify the rows of earlier pages again would log each as served."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._lock = threading.Lock()
        self._keys: set[str] = set()
        self._good_until = 0.0

    def refresh(self) -> None:
        if time.monotonic() < self._good_until:
            return
        link, work = self._ledger.client._running().link, time.thread_time()
        with suppress(Unavailable):  # What is known stands, and every row that is returned is still verified.
            link.outage.check(reads=True)
            listed = link.http.quarantine(MAX_HELD)
            keys = {v["key"] for v in listed if v["store"] == self._ledger.store and v.get("key") and v.get("withhold")}
            with self._lock:
                self._keys = keys
        # A long quarantine takes at most a fiftieth of a core.
        self._good_until = time.monotonic() + max(LISTING_LIFE, 50 * (time.thread_time() - work))

    def learn(self, key: str, held: bool) -> None:
        with self._lock:
            if not held:
                self._keys.discard(key)
            elif len(self._keys) < MAX_HELD:
                self._keys.add(key)

    def under(self, namespace: tuple[str, ...]) -> set[str]:
        with self._lock:
            return {key for key in self._keys if is_under(key, namespace)}

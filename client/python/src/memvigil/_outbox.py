"""Acks and aborts that the server does not have yet."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ._events import Event
from ._stats import Counts

MAX_OUTCOMES = 100_000


class Outbox:
    def __init__(self, counts: Counts) -> None:
        self._counts = counts
        self._lock = threading.Lock()
        # For each, how many requests carry it now.
        self._waiting: dict[Event, int] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, outcomes: Sequence[Event]) -> None:
        with self._lock:
            room = MAX_OUTCOMES - len(self._waiting)
            self._waiting.update(dict.fromkeys(outcomes[:room], 0))
        for _ in outcomes[room:]:
            self._counts.warn("lost", "an ack was dropped, since %d wait already", MAX_OUTCOMES)

    @contextmanager
    def ahead_of(self, events: Sequence[Event] | None) -> Iterator[list[Event]]:
        """Lends what must precede the events, or with None all, and forgets it unless the block fails.

        One that is on its way already is lent again if it is of the same key. That keeps each key's order
        with no wait, and the server drops the copy.
        """
        keys = {(e.store, e.key) for e in events or ()}
        with self._lock:
            lent = [e for e, n in self._waiting.items() if not n or events is None or (e.store, e.key) in keys]
            for each in lent:
                self._waiting[each] += 1
        delivered = False
        try:
            yield lent
            delivered = True
        finally:
            with self._lock:
                for each in lent:
                    if delivered:
                        self._waiting.pop(each, None)
                    elif each in self._waiting:
                        self._waiting[each] -= 1

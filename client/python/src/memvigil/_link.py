"""Gets events to the server in order: what is spooled, then waiting acks, then the call's own."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ._errors import MemvigilError, Refused, Unavailable
from ._events import Event, batches
from ._held import Held
from ._http import Http
from ._outage import Outage
from ._outbox import Outbox
from ._spool import Spool
from ._stats import Counts, Stats, log

# These blame an event. Any other refusal, such as of the token, would meet every event alike.
_EVENT_AT_FAULT = (400, 403, 413)


class Link:
    """Without a folder, it fails closed."""

    def __init__(self, http: Http, folder: Path | None) -> None:
        self.http = http
        self.counts = Counts()
        self.outbox = Outbox(self.counts)
        self.spool = Spool(folder, self.counts) if folder else None
        self.held = Held(folder, self.counts) if folder else None
        meanwhile = "writes are spooled and reads are served unverified" if folder else "reads and writes fail"
        self.outage = Outage(http, self.counts, meanwhile)
        # Keeps two threads from spooling the same ack.
        self._spooling = threading.Lock()

    def stats(self) -> Stats:
        return self.counts.stats(self.outage.down or self.outage.reads_paused(), self.spool.size() if self.spool else 0)

    def log(self, intents: Sequence[Event], withdraw: Callable[[Sequence[Event]], None]) -> None:
        """Makes intents durable, at the server or in the spool. If it fails, withdraw gets any that may be."""
        tried: list[Event] = []
        try:
            for batch in batches(intents):
                self._log(batch, tried)
        except BaseException:
            withdraw(list(dict.fromkeys(tried)))
            raise

    def _log(self, batch: Sequence[Event], tried: list[Event]) -> None:
        try:
            self.outage.check(reads=False)
            tried.extend(batch)
            self._send(batch)
        except Refused:
            del tried[-len(batch) :]
            raise
        except Unavailable:
            if not self.spool:
                raise
            with self._spooling, self.outbox.ahead_of(batch) as outcomes:
                self.spool.add([*outcomes, *batch], intents=True)
            tried.extend(batch)

    def ask(self, reads: Sequence[Event]) -> list[dict[str, Any]]:
        self.outage.check(reads=True)
        return self._send(reads, reads=True)

    def catch_up(self, everything: bool = False, deadline: float = math.inf) -> None:
        """Sends what waits, and finds out whether an outage is over. What cannot be sent is spooled."""
        try:
            if self.outage.down:
                self.shelve()
            if self.spool:
                self.spool.drain(self._deliver, self.http.timeout, deadline)
            with self.outbox.ahead_of(None if everything else ()) as outcomes:
                for batch in batches(outcomes):
                    self._deliver(batch)
            if self.outage.down:
                with suppress(Refused):
                    self.http.post([])
                self.outage.replied()
        except Unavailable as error:
            self.outage.failed(error)
            self.shelve()
            raise
        except MemvigilError:
            self.outage.replied()  # Calls must meet this error themselves, not go on unverified.
            self.shelve()
            raise

    def shelve(self) -> None:
        """Moves waiting acks to the spool. If it has no room, they go on waiting."""
        if self.spool and self.outbox:
            with suppress(MemvigilError), self._spooling, self.outbox.ahead_of(None) as outcomes:
                if outcomes:
                    self.spool.add(outcomes, intents=False)

    def _send(self, events: Sequence[Event], reads: bool = False) -> list[dict[str, Any]]:
        asked = math.inf
        try:
            if self.spool:
                self.spool.drain(self._deliver, self.http.timeout, time.monotonic() + self.http.timeout)
            asked = time.monotonic()
            with self.outbox.ahead_of(events) as outcomes:
                answers = self._post(outcomes, events)
        except Unavailable as error:
            self.outage.failed(error, reads and time.monotonic() - asked > self.http.timeout / 2)
            raise
        self.outage.worked(reads)
        return answers

    def _post(self, outcomes: Sequence[Event], events: Sequence[Event]) -> list[dict[str, Any]]:
        try:
            return [answer for batch in batches([*outcomes, *events]) for answer in self.http.post(batch)]
        except Refused as error:
            if not outcomes or error.status not in _EVENT_AT_FAULT:
                raise
        # The call must not fail for an ack that rode along.
        for batch in batches(outcomes):
            self._deliver(batch)
        return self._post((), events)

    def _deliver(self, events: Sequence[Event]) -> None:
        """Sends events that no caller waits for, and sets aside each that the server refuses."""
        try:
            self.http.post(events)
        except Refused as error:
            if error.status not in _EVENT_AT_FAULT:
                raise
            if len(events) > 1:
                self._deliver(events[: len(events) // 2])
                self._deliver(events[len(events) // 2 :])
                return
            self.counts.add("set_aside")
            log.error(
                "an event is set aside (%s): %s", self.spool.set_aside(events[0]) if self.spool else "not kept", error
            )

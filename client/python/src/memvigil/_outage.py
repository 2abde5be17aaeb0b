"""Whether calls should try the server, so that an outage costs one time-out and one warning."""

import threading
import time

from ._errors import Unavailable
from ._http import Http
from ._stats import Counts, log

# How long reads are not sent, by how many in a row have hung on a server that seemed to be back.
READ_PAUSES = (0.0, 0.0, 5.0, 10.0, 30.0)


class Outage:
    def __init__(self, http: Http, counts: Counts, meanwhile: str) -> None:
        self._http, self._counts, self._meanwhile = http, counts, meanwhile
        self._lock = threading.Lock()
        self._cause = ""
        self._port_closed = self._announced = False
        self._hung_reads = 0
        self._reads_resume = 0.0
        self.down = False

    def reads_paused(self) -> bool:
        return time.monotonic() < self._reads_resume

    def check(self, reads: bool) -> None:
        """Raises Unavailable, without a wait, if the server is not worth trying."""
        if reads and self.reads_paused():
            raise Unavailable(self._cause)
        if not self.down:
            return
        if self._port_closed:
            # This costs next to nothing, and the first call after a restart is then verified.
            if (error := self._http.knock()) is None:
                return
            self._port_closed = isinstance(error, ConnectionRefusedError)
        raise Unavailable(self._cause)

    def failed(self, error: Unavailable, hung_read: bool = False) -> None:
        with self._lock:
            if hung_read and not self.down:
                self._hung_reads = min(self._hung_reads + 1, len(READ_PAUSES) - 1)
                self._reads_resume = time.monotonic() + READ_PAUSES[self._hung_reads]
            self._cause, self._port_closed = str(error), isinstance(error.__cause__, ConnectionRefusedError)
            self.down, news, self._announced = True, not self._announced, True
        if news:
            self._counts.add("outages")
            log.warning("%s. Until it is back, %s", error, self._meanwhile)

    def replied(self) -> None:
        """The server is there, though it has yet to show that it works."""
        self.down = False

    def worked(self, reads: bool) -> None:
        with self._lock:
            self.down = False
            if reads:
                self._hung_reads, self._reads_resume = 0, 0.0
            if news := self._announced and not self._hung_reads:
                self._announced = False
        if news:
            log.info("the memvigil server is back")

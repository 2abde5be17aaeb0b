"""What a client counts, and where it logs."""

import logging
import threading
from collections import Counter
from dataclasses import dataclass

log = logging.getLogger("memvigil")


@dataclass(frozen=True, kw_only=True)
class Stats:
    """Counts since the client was made in this process, and its present state."""

    verified: int = 0
    """Reads that the server answered."""
    unverified: int = 0
    """Reads that were served with no answer."""
    withheld: int = 0
    """Reads that were withheld, by the server or in its absence."""
    spooled: int = 0
    """Events put in the spool."""
    set_aside: int = 0
    """Events that the server refused after their call had returned."""
    lost: int = 0
    """Acks and aborts that there was no room for, and damaged records of the spool."""
    lineage_cut: int = 0
    """Writes with more parents or sources than an event can hold."""
    outages: int = 0
    down: bool = False
    spool_bytes: int = 0
    """What waits in the spool, from every process that shares it."""


class Counts:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()

    def add(self, name: str, count: int = 1) -> int:
        with self._lock:
            self._counts[name] += count
            return self._counts[name]

    def warn(self, name: str, message: str, *args: object) -> None:
        """Counts one, and logs the 1st, 2nd, 4th, 8th and so on."""
        if (count := self.add(name)).bit_count() == 1:
            log.warning(message + " (%d so far)", *args, count)

    def stats(self, down: bool, spool_bytes: int) -> Stats:
        with self._lock:
            counts = {name: n for name, n in self._counts.items() if name in Stats.__dataclass_fields__}
        return Stats(down=down, spool_bytes=spool_bytes, **counts)

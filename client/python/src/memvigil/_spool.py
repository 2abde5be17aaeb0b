"""Events that wait on disk for the server: one file, in one order, for every process that shares the folder.

The file is empty, or is a header with the format's version and the offset of the first unsent record, then
the records. Each is a line: the CRC-32 of an event's JSON in hex, a space, and that JSON.
"""

import os
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from . import _files
from ._errors import MemvigilError, SpoolFull, Unavailable
from ._events import BATCH_BYTES, BATCH_EVENTS, Event
from ._stats import Counts, log

MAX_SPOOL_BYTES = 64 << 20
MAX_REFUSED_BYTES = 8 << 20
LOCK_WAIT = 10.0
# A drain starts small, so that it gets on even where a whole batch would time out.
FIRST_BATCH = 64

_HEADER = b"memvigil-spool 1 %016d\n"
_START = len(_HEADER % 0)


class Spool:
    def __init__(self, folder: Path, counts: Counts) -> None:
        self._folder, self._counts = folder, counts
        self._path = folder / "events"

    def check(self) -> None:
        """Fails now, rather than in an outage, if the spool cannot be used."""
        try:
            with _files.locked(self._path, LOCK_WAIT) as fd:
                self._offset(fd)
        except OSError as error:
            raise MemvigilError(f"cannot use the spool: {error}; choose a folder with MEMVIGIL_SPOOL") from error

    def size(self) -> int:
        try:
            return os.stat(self._path).st_size
        except OSError:
            return 0

    def add(self, events: Sequence[Event], intents: bool) -> None:
        """Intents are durable on return. Outcomes alone may pass the limit, as their intents are in."""
        data = b"".join(_files.seal(e.line) for e in events)
        try:
            with _files.locked(self._path, LOCK_WAIT) as fd:
                size = os.fstat(fd).st_size
                if size + len(data) > MAX_SPOOL_BYTES * (1 if intents else 2):
                    raise SpoolFull(
                        f"the server is down, and {self._path} is at its limit of {MAX_SPOOL_BYTES:,} bytes"
                    )
                self._offset(fd)
                if size < _START:
                    os.ftruncate(fd, 0)
                    _files.sync_folder(self._folder)
                    data = _HEADER % _START + data
                _files.append(fd, data, sync=intents)
        except OSError as error:
            raise SpoolFull(f"the server is down, and the spool cannot be written: {error}") from error
        self._counts.add("spooled", len(events))

    def drain(self, send: Callable[[Sequence[Event]], None], wait: float, deadline: float) -> None:
        """Sends all that was added before this call, or raises. wait is for another's drain to end."""
        if not self.size():
            return
        try:
            with _files.locked(self._folder / "drain.lock", wait):
                count = FIRST_BATCH
                while True:
                    events, damaged, end, last = self._next(count)
                    count = min(4 * count, BATCH_EVENTS)
                    if events:
                        send(events)
                    self._advance(end)
                    if damaged:
                        self._counts.add("lost", damaged)
                        log.warning("skipped %d torn or damaged records of %s", damaged, self._path)
                    if last:
                        return
                    if time.monotonic() > deadline:
                        raise Unavailable("the spool is still being drained")
        except OSError as error:
            raise Unavailable(f"the spool is not drained: {error}") from error

    def set_aside(self, event: Event) -> str:
        """Returns where a refused event is kept."""
        path = self._folder / "refused.jsonl"
        try:
            with _files.locked(path, LOCK_WAIT) as fd:
                if os.fstat(fd).st_size + len(event.line) > MAX_REFUSED_BYTES:
                    return f"not kept, since {path} is full"
                _files.append(fd, event.line + b"\n", sync=True)
        except OSError as error:
            return f"not kept: {error}"
        return f"kept in {path}"

    def _offset(self, fd: int) -> int:
        header = os.pread(fd, _START, 0)
        if found := re.fullmatch(rb"memvigil-spool 1 (\d{16})\n", header):
            return max(_START, min(int(found[1]), os.fstat(fd).st_size))
        if (_HEADER % _START).startswith(header.rstrip(b"\0")):
            return _START  # Empty, or torn by a crash.
        raise MemvigilError(f"{self._path} is not in version 1 of the spool's format; drain it with what wrote it")

    def _next(self, count: int) -> tuple[list[Event], int, int, bool]:
        events: list[Event] = []
        damaged = 0
        with _files.locked(self._path, LOCK_WAIT) as fd, open(fd, "rb", closefd=False) as file:
            start = end = file.seek(self._offset(fd))
            while len(events) < count and end - start < BATCH_BYTES and (record := file.readline()):
                end += len(record)
                if line := _files.unseal(record):
                    events.append(Event(line))
                elif record.strip():
                    damaged += 1
            return events, damaged, end, end >= os.fstat(fd).st_size

    def _advance(self, end: int) -> None:
        with _files.locked(self._path, LOCK_WAIT) as fd:
            if end >= os.fstat(fd).st_size:
                os.ftruncate(fd, 0)
            else:
                os.pwrite(fd, _HEADER % end, 0)

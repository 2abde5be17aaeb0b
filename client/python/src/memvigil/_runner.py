"""A client's threads in one process: they send acks, drain the spool and follow the quarantine."""

import atexit
import os
import sys
import threading
import time
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import ModuleType

from ._errors import MemvigilError, Unavailable
from ._events import Event
from ._held import MAX_HELD, Held
from ._link import Link

# An ack waits this long for a request to ride with.
LINGER = 0.005
CHECK_EVERY = 0.2
POLL_EVERY = 2.0
# Requests of async callers that can be under way at once.
MAX_THREADS = 32

_running: "weakref.WeakSet[Runner]" = weakref.WeakSet()
_finalizing: set[int] = set()


class Runner:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.pid = os.getpid()
        self.threads = ThreadPoolExecutor(MAX_THREADS, "memvigil-call")
        self.stopped = False
        self._wake = threading.Event()

    def start(self) -> None:
        _running.add(self)
        threading.Thread(target=self._send, name="memvigil-send", daemon=True).start()
        if self.link.held:
            threading.Thread(target=self._poll, args=[self.link.held], name="memvigil-poll", daemon=True).start()
        if util := sys.modules.get("multiprocessing.util"):
            _finish_with_child(util)

    def report(self, outcomes: Sequence[Event]) -> None:
        self.link.outbox.add(outcomes)
        if self.stopped:
            self.finish()
        else:
            self._wake.set()

    def abandon(self) -> None:
        """Lets the threads finish. It takes no lock, so the garbage collector may call it."""
        self.stopped = True

    def finish(self) -> None:
        """Leaves nothing in memory that the server or the spool will take."""
        if self.pid != os.getpid():
            return
        self.stopped = True
        link = self.link
        if link.outbox or link.stats().spool_bytes:
            with suppress(MemvigilError):
                if link.spool:
                    link.outage.check(reads=False)
                link.catch_up(everything=True, deadline=time.monotonic() + link.http.timeout)
            link.shelve()
        link.http.close()

    def _send(self) -> None:
        while not self.stopped:
            try:
                self.link.catch_up()
            except Unavailable as error:
                self._rest(error.retry_after)
                continue
            except Exception as error:
                self.link.counts.warn("stuck", "events wait, and cannot be sent: %s", error)
                time.sleep(5 * CHECK_EVERY)
            if self._wake.wait(CHECK_EVERY):
                time.sleep(LINGER)
                self._wake.clear()
        if self.link.outbox:
            self.finish()
        self.link.http.close()

    def _rest(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        time.sleep(CHECK_EVERY)
        while not self.stopped and time.monotonic() < until:
            time.sleep(CHECK_EVERY)

    def _poll(self, held: Held) -> None:
        while not self.stopped:
            began, work = time.time(), time.thread_time()
            try:
                if not self.link.outage.down:
                    held.replace(self.link.http.quarantine(MAX_HELD), began)
            except Unavailable:
                pass  # What is known stands.
            except Exception as error:
                self.link.counts.warn("unlisted", "cannot learn which keys are withheld: %s", error)
            if not self.stopped:
                # A long quarantine takes at most a fiftieth of a core.
                time.sleep(max(POLL_EVERY, 50 * (time.thread_time() - work)))
        self.link.http.close()


@atexit.register
def _finish_all() -> None:
    for runner in list(_running):
        runner.finish()


def _finish_with_child(util: ModuleType) -> None:
    """The children of multiprocessing skip atexit, but run its own finalizers."""
    if os.getpid() not in _finalizing:
        _finalizing.add(os.getpid())
        util.Finalize(None, _finish_all, exitpriority=0)

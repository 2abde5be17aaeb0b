"""Conditional writes and deletes, each made once however often it is delivered."""

from __future__ import annotations

import contextlib
import hashlib
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator

from .._hash import hash as content_hash
from .._hash import to_json
from . import _wire as wire
from ._calls import Calls
from ._operations import look
from ._types import Applied, Record
from ._wire import Failure, Message, each, field

# It outlasts the time in which a request can be replayed.
REMEMBER_SECONDS = 3 * wire.WINDOW_SECONDS
MAX_OUTCOMES = 100_000
MAX_WAIT_SECONDS = 60


class Changes:
    def __init__(self) -> None:
        self._state = threading.Condition()
        self._busy: set[tuple[str, str]] = set()
        # An empty result is of a change that was begun, and may or may not have been made.
        self._outcomes: OrderedDict[bytes, tuple[float, Message]] = OrderedDict()

    def __call__(self, calls: Calls, request: Message) -> Message:
        """Go on after a failure, so that one bad key holds up no other."""
        # All are read first, since a 400 says that nothing changed.
        changes = [_Change(calls, request["type"], change) for change in each(request, "changes", dict)]
        results, failures = [], []
        for change in changes:
            try:
                with self._alone(calls.store, change.key):
                    results.append({"id": change.id} | self._once(change))
            except Failure as failure:
                failures.append(failure)
        if failures:
            raise failures[0]
        return {"results": results}

    @contextlib.contextmanager
    def _alone(self, store: str, key: str) -> Iterator[None]:
        """Make a retry wait for an attempt that is still running."""
        with self._state:
            if not self._state.wait_for(lambda: (store, key) not in self._busy, MAX_WAIT_SECONDS):
                raise Failure(500, "an earlier change of that key is still running")
            self._busy.add((store, key))
        try:
            yield
        finally:
            with self._state:
                self._busy.remove((store, key))
                self._state.notify_all()

    def _once(self, change: _Change) -> Message:
        known = self._recall(change.name)
        if known:
            return known
        begun = known is not None
        try:
            result = change.make(begun, lambda: self._remember(change.name, {}))
        except Failure as failure:
            if failure.status != wire.DECLINED:
                raise
            result = {"outcome": "refused", "error": str(failure)}
        if begun and result["outcome"] != "applied":
            raise Failure(500, "an earlier attempt at a change failed, and may have been made")
        self._remember(change.name, result)
        return result

    def _recall(self, name: bytes) -> Message | None:
        with self._state:
            while self._outcomes and time.monotonic() - next(iter(self._outcomes.values()))[0] > REMEMBER_SECONDS:
                self._outcomes.popitem(last=False)
            return self._outcomes[name][1] if name in self._outcomes else None

    def _remember(self, name: bytes, result: Message) -> None:
        with self._state:
            self._outcomes[name] = time.monotonic(), result
            self._outcomes.move_to_end(name)
            if len(self._outcomes) > MAX_OUTCOMES:
                self._outcomes.popitem(last=False)


class _Change:
    def __init__(self, calls: Calls, op: str, change: Message) -> None:
        self.id, self.key = field(change, "id", str), field(change, "key", str)
        # It covers all of a change, so that an id used for another change gets no stale outcome.
        self.name = hashlib.sha256(to_json([calls.store, op, change])).digest()
        self._calls = calls
        self._if, self._if_version = field(change, "if", str), change.get("if_version")
        self._new = wire.record_of(change) if op == "write" else None

    def make(self, begun: bool, begin: Callable[[], None]) -> Message:
        """Call begin just before touching the store. `begun` says that an earlier delivery did."""
        with self._calls.locked(self.key):
            old = look(self._calls, self.key)
            found, version = _hash(old), old.version if old else None
            holds = found == self._if and (self._if_version is None or version in (None, self._if_version))
            if (old is None and self._new is None) if holds else (begun and found == _hash(self._new)):
                return wire.present(outcome="applied", version=version)
            if not holds:
                return {"outcome": "conflict"}
            begin()
            return self._replace(old)

    def _replace(self, old: Record | None) -> Message:
        if self._calls.callback.swap:
            made = self._calls.run("swap", self.key, old, self._new)
            if made is False:
                return {"outcome": "conflict"}
            if not isinstance(made, bool | Applied):
                raise Failure(500, "the callback's swap must return True, False or an Applied")
        elif self._new is None:
            made = self._calls.run("delete", self.key)
        else:
            made = self._calls.run("put", self.key, self._new.value)
        said = made if isinstance(made, Applied) else Applied()
        return wire.present(outcome="applied", version=said.version, stale=said.stale or None)


def _hash(record: Record | None) -> str:
    return "" if record is None else content_hash(wire.plain(record.value))

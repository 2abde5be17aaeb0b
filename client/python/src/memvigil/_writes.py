"""One call's writes, from their intents to their acks or aborts."""

from collections.abc import Sequence
from contextlib import suppress

from . import _hash, _scope
from ._client import Client
from ._events import LINEAGE_CUT, MAX_EVENT_BYTES, MAX_KEY_BYTES, Event, check, event, lineage, micros, new_id
from ._records import Write


class OpenWrites:
    """Making one logs the intents. Unless that raises, the store may be touched."""

    def __init__(self, client: Client, store: str, writes: Sequence[Write]) -> None:
        self._client, self._store = client, store
        self._runner = client._running()
        self._ids: dict[Event, str] = {}
        for write in writes:
            write_id = new_id()
            self._ids[self._intent(write, write_id)] = write_id
        # An intent left open would excuse the same change by someone else.
        self._runner.link.log(list(self._ids), withdraw=lambda intents: self._report("abort", intents))

    def ack(self) -> None:
        self._report("ack", list(self._ids))

    def abort(self) -> None:
        self._report("abort", list(self._ids))

    def _report(self, kind: str, intents: Sequence[Event]) -> None:
        if intents:
            self._runner.report([event(kind, e.store, e.key, write_id=self._ids[e]) for e in intents])

    def _intent(self, write: Write, write_id: str) -> Event:
        key = check("key", write.key, MAX_KEY_BYTES)
        common = {"write_id": write_id, "writer": self._client._writer}
        if write.forget:
            return event("intent", self._store, key, None, op="forget", consolidated=write.consolidated, **common)
        digest = _hash.hash(write.value)
        intent = event("intent", self._store, key, None, **common, **self._details(write, digest))
        content = self._value(write, MAX_EVENT_BYTES - len(intent.line)) or b',"hash":"%b"' % digest.encode()
        return intent._replace(line=intent.line[:-1] + content + b"}")

    def _details(self, write: Write, digest: str) -> dict[str, object]:
        given = [write.source] if isinstance(write.source, str) else write.source
        served, cut = _scope.current_parents()
        parents = [p for p in (*write.derived_from, *served) if p != (self._store, write.key, digest)]
        sources, derived_from, cut = lineage([*given, *_scope.current_sources()], parents, cut)
        if cut:
            message = "a write to store %r has more lineage than an event holds, so it has the source %s"
            self._runner.link.counts.warn("lineage_cut", message, self._store, LINEAGE_CUT)
        return {
            "source": sources,
            "derived_from": derived_from,
            "expires_at": None if write.expires_at is None else micros(write.expires_at),
            "claim_hash": None if write.claim is None else _hash.hash(write.claim),
            "corrects": write.corrects,
        }

    def _value(self, write: Write, room: int) -> bytes | None:
        if self._client._send_values:
            with suppress(RecursionError, TypeError, ValueError):
                field = b',"value":' + _hash.to_json(write.value)
                if len(field) < room:
                    return field
            message = "a value for store %r is too large or odd to send, so the vault gets only its hash"
            self._runner.link.counts.warn("unsent", message, self._store)
        return None

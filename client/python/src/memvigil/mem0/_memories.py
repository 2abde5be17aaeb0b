"""The collection that holds the memories."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from .. import _hash
from .._errors import Withheld
from .._ledger import Ledger, Parent, Seen, Write
from . import _call, _table
from ._collection import Collection, Vanished, Vector

SCOPE = ("user_id", "agent_id", "run_id")


def scope_of(payload: object) -> dict[str, str]:
    fields = payload if isinstance(payload, dict) else {}
    return {name: fields[name] for name in SCOPE if isinstance(fields.get(name), str)}


class Memories(Collection):
    def __init__(self, table: Any, ledger: Ledger, cite_context: bool) -> None:
        super().__init__(table, ledger)
        self._cite_context = cite_context

    def get(self, vector_id: object) -> Any:
        if not _call.during("delete"):
            return super().get(vector_id)
        key = _table.key_of(vector_id)
        with _call.accounted([key]):
            try:
                return super().get(key)
            except Withheld:
                # It may be deleted, even if it is missing. mem0 would copy its text into the history.
                row = _table.get(self.table, key)
                return _table.Row(key, scope_of(row and row.payload))

    def search(self, query: str, vectors: Vector, top_k: int | None = 5, filters: Any = None) -> Any:
        rows = super().search(query, vectors, top_k, filters)
        if call := _call.during("add"):
            call.shown += [call.passed[self.ledger.store, row.id] for row in rows]
        return rows

    def list(self, filters: Any = None, top_k: int | None = 100) -> Any:
        if _call.during("delete"):  # delete_all takes only the ids, and must reach what is withheld
            return self.table.list(filters=filters, top_k=top_k)
        return super().list(filters, top_k)

    def update(self, vector_id: object, vector: Vector | None = None, payload: Any = None) -> None:
        key, call = _table.key_of(vector_id), _call.during("update")
        # The new payload is made from the old, so a forged one would be ledgered as the agent's own.
        before = (call and call.passed.get((self.ledger.store, key))) or self._verified(key)[1]
        if before.absent:
            raise Vanished(key)
        value = _table.as_stored(before.value if payload is None else payload)
        kept = text_of(value) == text_of(before.value)
        # Text that is kept keeps its provenance.
        parents = [Parent(self.ledger.store, key, before.hash)] if kept else []
        self._replace(Write(key, value, derived_from=parents), vector)
        if call and kept:
            call.retagged.append(Seen(key, value))

    @contextmanager
    def _writing(self, writes: Sequence[Write]) -> Iterator[None]:
        if self._cite_context and (call := _call.during("add")):
            shown = [Parent(self.ledger.store, seen.key, seen.hash) for seen in call.shown]
            writes = [replace(write, derived_from=shown) for write in writes]
        with _call.accounted([write.key for write in writes]), self.ledger.writing(writes):
            yield
        if call := _call.current.get():
            call.written.update((write.key, None if write.forget else _hash.hash(write.value)) for write in writes)


def text_of(payload: object) -> object:
    return payload.get("data") if isinstance(payload, dict) else None

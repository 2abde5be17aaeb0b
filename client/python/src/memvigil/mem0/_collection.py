"""A mem0 vector store whose writes are ledgered and whose reads are verified."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from .._errors import MemvigilError
from .._ledger import Ledger, Seen, Write
from .._reads import Rereads
from . import _call, _table
from ._sift import PAUSES, Query, Rows, Sifter

Vector = Sequence[float]


class Vanished(MemvigilError, ValueError):
    """mem0 raises ValueError for a memory that it does not find."""

    def __str__(self) -> str:
        return f"Memory with id {self.args[0]} not found: it was deleted during its update"


class Collection:
    """Has the methods of mem0's VectorStoreBase. Any other attribute is the table's own."""

    def __init__(self, table: Any, ledger: Ledger) -> None:
        self.table, self.ledger = table, ledger

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "table":
            raise AttributeError(name)
        return getattr(self.table, name)

    def get(self, vector_id: object) -> Any:
        row, seen = self._verified(_table.key_of(vector_id))
        if not _call.current.get():
            self.ledger.served([seen])
        return row

    def search(self, query: str, vectors: Vector, top_k: int | None = 5, filters: Any = None) -> Any:
        return self._find(lambda n: self.table.search(query=query, vectors=vectors, top_k=n, filters=filters), top_k)

    def search_batch(self, queries: Any, vectors_list: Any, top_k: int = 1, filters: Any = None) -> Any:
        return [self.search(*each, top_k, filters) for each in zip(queries, vectors_list, strict=False)]

    def keyword_search(self, query: str, top_k: int | None = 5, filters: Any = None) -> Any:
        # Within a call its rows only add to the scores of those that were just waited for.
        patient = not _call.current.get()
        return self._find(lambda n: self.table.keyword_search(query=query, top_k=n, filters=filters), top_k, patient)

    def list(self, filters: Any = None, top_k: int | None = 100) -> Any:
        return [self._find(lambda n: self.table.list(filters=filters, top_k=n)[0], top_k)]

    def insert(self, vectors: Sequence[Vector], payloads: Any = None, ids: Any = None) -> None:
        if payloads is None or ids is None or not len(vectors) == len(payloads) == len(ids):
            # mem0 would store as many rows as the shortest list has, and say nothing.
            raise ValueError("insert needs a payload and an id for each vector")
        keys = [_table.key_of(each) for each in ids]
        with self._writing([Write(key, _table.as_stored(each)) for key, each in zip(keys, payloads, strict=True)]):
            self.table.insert(vectors=vectors, payloads=payloads, ids=keys)

    def delete(self, vector_id: object) -> None:
        key = _table.key_of(vector_id)
        with self._writing([Write(key, forget=True)]):
            self.table.delete(vector_id=key)

    def reset(self) -> None:
        """Deletes the rows. Dropping the table would take its publication and grants along."""
        if _table.exists(self.table, self.table.collection_name):
            for keys in _table.key_pages(self.table):
                with self._writing([Write(key, forget=True) for key in keys]):
                    _table.delete(self.table, keys)

    def delete_col(self) -> None:
        self.reset()

    def _writing(self, writes: Sequence[Write]) -> AbstractContextManager[None]:
        return self.ledger.writing(writes)

    def _replace(self, write: Write, vector: Vector | None) -> None:
        with self._writing([write]):
            self.table.update(vector_id=write.key, vector=vector, payload=write.value)
            # mem0 reports an UPDATE of no row as a success, and an ack would make the row `missing`.
            # There is no abort either: the delete may have come just after.
            if _table.get(self.table, write.key) is None:
                raise Vanished(write.key)

    def _verified(self, key: str) -> tuple[Any, Seen]:
        """Reads a row until it is served. Unlike Ledger.get, it makes it no parent: mem0 reads for itself too."""
        rereads = Rereads(self.ledger.store, key)
        while True:
            began, row = time.time(), _table.get(self.table, key)
            seen = Seen(key, None if row is None else row.payload, row is None, began)
            if (pause := rereads.pause_after(self.ledger.verify([seen])[0])) is None:
                break
            time.sleep(pause)
        if call := _call.current.get():
            call.passed[self.ledger.store, key] = seen
        return row, seen

    def _find(self, query: Query, limit: int | None, patient: bool = True) -> Rows | None:
        passed = call.passed if (call := _call.current.get()) else {}
        # What a replica has yet to replace would not come within the pauses.
        pauses = PAUSES if patient and not self.ledger.replica else ()
        rows = Sifter(self.ledger, passed).fill(query, limit, pauses)
        if rows and not call:
            self.ledger.served(passed[self.ledger.store, row.id] for row in rows)
        return rows

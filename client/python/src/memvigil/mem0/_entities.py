"""The collection of entities: names found in the memories, each with the ids of those that mention it."""

from __future__ import annotations

import copy
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import Context, copy_context
from dataclasses import replace
from typing import Any

from .._errors import MemvigilError
from .._ledger import Ledger, Parent, Seen, Write
from . import _call, _table
from ._collection import Collection, Vanished, Vector
from ._memories import scope_of
from ._sift import Query, Rows

LINKS = "linked_memory_ids"
SOURCE = "mem0:entities"

log = logging.getLogger("memvigil")


class Entities(Collection):
    def __init__(self, table: Any, ledger: Ledger, memories: str) -> None:
        super().__init__(table, ledger)
        self._memories = memories
        self._context: Context | None = None

    def bound(self) -> Entities:
        """Returns a view that searches in the caller's context. Memory.search uses threads that have none."""
        view = copy.copy(self)
        view._context = copy_context()
        return view

    def update(self, vector_id: object, vector: Vector | None = None, payload: Any = None) -> None:
        key, call = _table.key_of(vector_id), _call.during("add", "update", "delete")
        with self._reported():
            row, _ = self._verified(key)
        if row is None:
            raise Vanished(key)
        if not call:
            return self._replace(Write(key, _table.as_stored(row.payload if payload is None else payload)), vector)
        # mem0's payload comes from an unverified lookup. Take only what it says of this call's memories.
        links = [each for each in _links(row.payload) if each not in call.written]
        links += [each for each in _links(payload) if each in call.written]
        if not links:
            return self.delete(key)
        self._replace(Write(key, {**row.payload, LINKS: links}), None)

    def follow(self, memory: Seen) -> None:
        """Has the entities of this memory alone cite its new content, or each would be `stale_derived`."""
        for row in self.table.list(filters={**scope_of(memory.value), LINKS: json.dumps([memory.key])}, top_k=None)[0]:
            try:
                self.update(row.id, payload=row.payload)
            except MemvigilError:
                continue  # it is withheld or gone, and the memory's own update stands

    def _find(self, query: Query, limit: int | None, patient: bool = True) -> Rows | None:
        if self._context:
            return self._context.copy().run(super()._find, query, limit, False)
        # mem0 looks for a row to link to. If a withheld one were left out, it would insert a twin.
        if _call.during("add", "update", "delete"):
            return query(limit)
        return super()._find(query, limit, patient)

    @contextmanager
    def _writing(self, writes: Sequence[Write]) -> Iterator[None]:
        writes = [replace(write, source=[SOURCE], derived_from=self._parents(write.value)) for write in writes]
        with self._reported(), ExitStack() as stack:
            # Outside the caller's source: distrusting that must not remove a row that other memories share.
            Context().run(stack.enter_context, self.ledger.writing(writes))
            yield

    def _parents(self, payload: object) -> Sequence[Parent]:
        """An entity falls with its memory if it has only one. A shared one has no parent."""
        if len(links := _links(payload)) != 1:
            return []
        call = _call.current.get()
        return [Parent(self._memories, links[0], call.written.get(links[0]) if call else None)]

    @contextmanager
    def _reported(self) -> Iterator[None]:
        """mem0 swallows these errors, mostly at the level of debugging."""
        try:
            yield
        except Vanished:
            raise
        except Exception as error:
            cause = error if isinstance(error, MemvigilError) else type(error).__name__
            log.warning("an entity of store %r was not changed: %s", self.ledger.store, cause)
            raise


def _links(payload: object) -> list[str]:
    links = payload.get(LINKS) if isinstance(payload, dict) else None
    return [each for each in links if isinstance(each, str) and each] if isinstance(links, list) else []

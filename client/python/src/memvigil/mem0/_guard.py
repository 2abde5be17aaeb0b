"""What a wrapped Memory does before and after mem0's own methods, whether they are sync or async."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._ledger import Ledger
from . import _call, _table
from ._collection import Collection
from ._entities import Entities
from ._memories import Memories


@dataclass
class Guard:
    memories: Ledger
    entities: Ledger
    cite_context: bool

    def wrapped(self, attribute: str, table: Any) -> Any:
        """Wraps a vector store that mem0 is about to keep. It makes one lazily, and new ones in reset()."""
        if table is None or isinstance(table, Collection):
            return table
        if attribute == "vector_store":
            return Memories(table, self.memories, self.cite_context)
        return Entities(table, self.entities, self.memories.store)

    def finish(self, call: _call.Call, result: Any) -> None:
        store = self.memories.store
        if call.failed:
            raise _call.LostWrite(store, list(call.failed), result) from next(iter(call.failed.values()))
        if call.kind == "read":
            # mem0 fetches 60 rows or more and ranks them. Only those that it returns are parents.
            names = [(store, key) for key in _call.returned_ids(result)]
            self.memories.served(call.passed[name] for name in names if name in call.passed)


def entity_table(memory: Any) -> str:
    return f"{memory.collection_name}_entities"


def open_entities(memory: Any) -> None:
    """Opens the entity store if it has a table. mem0 cleans up only one that this process has used."""
    if memory._entity_store is None and _table.exists(memory.vector_store.table, entity_table(memory)):
        _ = memory.entity_store


def follow_entities(memory: Any, call: _call.Call) -> None:
    if (entities := memory._entity_store) is not None:
        for seen in call.retagged:
            entities.follow(seen)


def empty_entities(memory: Any) -> None:
    """They go before their parents, and here, where mem0 cannot swallow an error."""
    open_entities(memory)
    if (entities := memory._entity_store) is not None:
        entities.reset()


def check_history(memory: Any, memory_id: object, history: Any) -> None:
    """The history has the memory's text, so it is withheld with it."""
    if history:
        with _call.calling("read"):
            memory.vector_store.get(memory_id)

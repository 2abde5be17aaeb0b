"""Protects mem0's Memory and AsyncMemory on pgvector: `memory = memvigil.mem0.wrap(memory)`."""

from __future__ import annotations

from typing import Any, TypeVar

from .._client import Client
from .._ledger import Ledger
from . import _classes, _guard
from ._call import LostWrite
from ._callbacks import callbacks

__all__ = ["LostWrite", "callbacks", "wrap"]

M = TypeVar("M")


def wrap(
    memory: M,
    client: Client | None = None,
    *,
    store: str | None = None,
    entity_store: str | None = None,
    replica: bool = False,
    cite_context: bool = False,
) -> M:
    """Ledgers the writes of this Memory or AsyncMemory and verifies its reads. It changes it, and returns it.

    `store` and `entity_store` name its two tables in memvigil's configuration, and default to the tables' own names.
    `replica` says that it reads from a copy that may lag. With `cite_context`, the memories that add() shows to the
    language model become parents of those that it extracts.
    """
    # Here, because importing mem0 makes its folder and fixes its telemetry setting.
    from mem0 import AsyncMemory, Memory

    target: Any = memory
    if not isinstance(target, Memory | AsyncMemory):
        raise TypeError(f"wrap needs mem0's Memory or AsyncMemory, not {type(memory).__name__}")
    if (provider := target.config.vector_store.provider) != "pgvector":
        raise ValueError(f"wrap needs mem0's vector store to be pgvector, not {provider}")
    if hasattr(target, "_memvigil"):
        raise ValueError("this memory is already wrapped")
    memories = Ledger(client, store or target.collection_name, replica)
    entities = Ledger(client, entity_store or _guard.entity_table(target), replica)
    if memories.store == entities.store:
        raise ValueError("store and entity_store must differ")
    target._memvigil = _guard.Guard(memories, entities, cite_context)
    target.__class__ = _classes.guarded(target.__class__, isinstance(target, AsyncMemory))
    for name in _classes.STORES:
        setattr(target, name, getattr(target, name))
    return memory

"""What the reconciler cannot do in SQL: embed a row again, and rebuild a memory."""

from __future__ import annotations

import asyncio
import hashlib
import inspect
from collections.abc import Callable
from datetime import datetime, timezone
from typing import Any

from ..callback import Ancestor, Callback, Declined, Derived
from . import _table
from ._entities import LINKS, SOURCE
from ._memories import scope_of, text_of

Derive = Callable[[str, list[Ancestor]], object]


def callbacks(memory: Any, derive: Derive | None = None) -> dict[str, Callback]:
    """Returns the callbacks of a wrapped memory's two stores, for `memvigil.callback.Handler`.

    `derive(key, parents)` may be async. It returns the memory's new text, a whole payload, or a `Derived` of either.
    """
    if (guard := getattr(memory, "_memvigil", None)) is None:
        raise ValueError("callbacks needs a memory that memvigil.mem0.wrap has wrapped")
    if guard.memories.replica:
        raise ValueError("callbacks needs a memory on the primary, not on a replica")
    return {
        guard.memories.store: Callback(
            reindex=lambda key: _reindex(memory, memory.vector_store.table, key),
            derive=derive and _deriving(memory, derive),
        ),
        guard.entities.store: Callback(
            reindex=lambda key: _reindex(memory, memory.entity_store.table, key),
            derive=lambda key, parents: _derive_entity(memory.entity_store.table, key, parents),
        ),
    }


def _reindex(memory: Any, table: Any, key: str) -> None:
    """It is not ledgered: it happens within the reconciler's write."""
    if (row := _table.get(table, key)) is None:
        return
    if not isinstance(text := text_of(row.payload), str):
        raise Declined("the row has no text to embed")
    _table.set_vector(table, key, text, memory.embedding_model.embed(text, "update"))


def _deriving(memory: Any, derive: Derive) -> Derive:
    async def deriving(key: str, parents: list[Ancestor]) -> object:
        made = await asyncio.to_thread(derive, key, parents)
        made = await made if inspect.isawaitable(made) else made
        result = made if isinstance(made, Derived) else Derived(made)
        if not isinstance(result.value, str):
            return made
        payload = await asyncio.to_thread(_payload, memory.vector_store.table, key, result.value)
        return Derived(payload, result.none, result.claim, result.source)

    return deriving


def _payload(table: Any, key: str, text: str) -> dict[str, object]:
    """Keeps the row's owner and dates. Its other metadata came with the bad text."""
    from mem0.utils.lemmatization import lemmatize_for_bm25

    if (row := _table.get(table, key)) is None or not (scope := scope_of(row.payload)):
        raise Declined("the memory's owner is not in the table, so derive must return a whole payload")
    return {
        **scope,
        **{name: row.payload[name] for name in ("created_at", "expiration_date") if name in row.payload},
        "data": text,
        "hash": hashlib.md5(text.encode(), usedforsecurity=False).hexdigest(),
        "text_lemmatized": lemmatize_for_bm25(text),
        "updated_at": _now(),
    }


def _derive_entity(table: Any, key: str, parents: list[Ancestor]) -> Derived:
    """An entity stays if the clean text of its memory still has the name."""
    row = _table.get(table, key)
    name = text_of(row and row.payload)
    if not isinstance(name, str) or not name:
        return Derived(none=True)
    if not (having := [p for p in parents if name.lower() in str(text_of(p.value) or "").lower()]):
        return Derived(none=True)
    kept = {"data": name, "entity_type": row.payload.get("entity_type"), LINKS: [p.key for p in having]}
    # The time sets it apart from the content that was tainted.
    return Derived({**kept, **scope_of(having[0].value), "updated_at": _now()}, source=SOURCE)


def _now() -> str:
    return datetime.now(timezone.utc).isoformat()

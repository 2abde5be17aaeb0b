"""What the reconciler asks of a LangGraph store that it cannot do in SQL alone."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langgraph.store.base import BaseStore, get_text_at_path

from ..callback import Ancestor, Callback
from ._rows import is_postgres, split_key
from ._store import VerifiedStore

Fields = Callable[[tuple[str, ...], str, Mapping[str, Any]], Sequence[str] | bool | None]

_READ = "SELECT value::text AS text FROM store WHERE prefix = %(prefix)s AND key = %(key)s"

# One statement, which does nothing if a writer has replaced the value, and so its vectors, meanwhile.
_REPLACE = """
WITH item AS (
    SELECT prefix, key FROM store WHERE prefix = %(prefix)s AND key = %(key)s AND value::text = %(text)s FOR SHARE
), dropped AS (
    DELETE FROM store_vectors v USING item
    WHERE (v.prefix, v.key) = (item.prefix, item.key) AND v.field_name <> ALL (%(names)s::text[])
), written AS (
    INSERT INTO store_vectors (prefix, key, field_name, embedding)
    SELECT item.prefix, item.key, name, embedding::vector
    FROM item, unnest(%(names)s::text[], %(vectors)s::text[]) AS fresh (name, embedding)
    ON CONFLICT (prefix, key, field_name) DO UPDATE SET embedding = EXCLUDED.embedding, updated_at = CURRENT_TIMESTAMP
)
SELECT 1 FROM item
"""


class _Reindexer:
    def __init__(self, store: Any, index: Fields | None) -> None:
        self._store, self._index = store, index

    def __call__(self, ledger_key: str) -> None:
        prefix, key = split_key(ledger_key)
        row = {"prefix": prefix, "key": key}
        for found in self._query(_READ, row):  # The vectors of a row that is gone went with it.
            texts = self._texts(tuple(prefix.split(".")), key, json.loads(found["text"]))
            vectors = [json.dumps([float(x) for x in vector]) for vector in self._embed(list(texts.values()))]
            self._query(_REPLACE, {**row, **found, "names": list(texts), "vectors": vectors})

    def _texts(self, namespace: tuple[str, ...], key: str, value: Any) -> dict[str, str]:
        """Return the text of each vector, under the name that a put would give it."""
        paths = self._index(namespace, key, value) if self._index else None
        if paths is None or paths is True:
            paths = self._store.index_config.get("fields") or ["$"]
        named = {}
        for path in [paths] if isinstance(paths, str) else paths or ():
            texts = get_text_at_path(value, path)
            named.update({f"{path}.{n}" if len(texts) > 1 else path: text for n, text in enumerate(texts)})
        return named

    def _embed(self, texts: list[str]) -> Any:
        if texts and hasattr(self._store, "loop"):
            return self._on_loop(self._store.embeddings.aembed_documents(texts))
        return self._store.embeddings.embed_documents(texts) if texts else []

    def _query(self, query: str, args: Mapping[str, object]) -> Any:
        # The store's own cursor, which takes its lock: a connection may be shared with the agent.
        async def aquery() -> Any:
            async with self._store._cursor(pipeline=True) as cursor:
                return await (await cursor.execute(query, args)).fetchall()

        if hasattr(self._store, "loop"):
            return self._on_loop(aquery())
        with self._store._cursor(pipeline=True) as cursor:
            return cursor.execute(query, args).fetchall()

    def _on_loop(self, work: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._store.loop).result()


def callback(
    store: BaseStore,
    *,
    derive: Callable[[str, list[Ancestor]], object] | None = None,
    index: Fields | None = None,
) -> Callback:
    """Return the store's entry for a `memvigil.callback.Handler`.

    For a Postgres store with an index it has `reindex`, which embeds a key again and leaves its row alone.

    Args:
        derive: Makes a key's value again from its clean parents.
        index: Gives, for a namespace, key and value, the `index` argument that your puts pass, if they pass one.
    """
    inner = store.inner if isinstance(store, VerifiedStore) else store
    indexed = is_postgres(inner) and getattr(inner, "index_config", None)
    if not indexed and not derive:
        raise ValueError("there is nothing to call back: give derive, or a Postgres store that has an index")
    return Callback(reindex=_Reindexer(inner, index) if indexed else None, derive=derive)

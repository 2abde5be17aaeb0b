"""The SQL that mem0's pgvector class does not offer, run on its own connections."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

PAGE = 500


@dataclass
class Row:
    """Stands in for mem0's OutputData."""

    id: str
    payload: Any
    score: float | None = None


def key_of(memory_id: object) -> str:
    """Spells an id as the feed does. Postgres takes other spellings for the same row."""
    try:
        return str(uuid.UUID(str(memory_id)))
    except ValueError:
        raise ValueError("a mem0 id must be a UUID") from None


def as_stored(payload: object) -> Any:
    """Returns a copy of a payload as its column will hold it."""
    return json.loads(json.dumps(payload))


def get(table: Any, key: str) -> Any:
    from pydantic import ValidationError

    try:
        return table.get(vector_id=key)
    except ValidationError as error:
        # A planted payload need not be an object, and this error would quote it.
        return Row(key, error.errors()[0]["input"])


def exists(table: Any, name: str) -> bool:
    """Reports whether a collection has its table, without making it as mem0's reads do."""
    return bool(_run(table, "SELECT to_regclass(quote_ident(%s)) IS NOT NULL", name)[0][0])


def key_pages(table: Any) -> Iterator[list[str]]:
    """Lists every key. It ends however fast others write."""
    page = _run(table, "SELECT id::text FROM {} AS t ORDER BY t.id LIMIT %s", PAGE)
    while page:
        yield [key for (key,) in page]
        page = _run(table, "SELECT id::text FROM {} AS t WHERE t.id > %s ORDER BY t.id LIMIT %s", page[-1][0], PAGE)


def delete(table: Any, keys: Sequence[str]) -> None:
    _run(table, "DELETE FROM {} WHERE id = ANY(%s::uuid[])", list(keys))


def set_vector(table: Any, key: str, text: str, vector: Sequence[float]) -> None:
    """Sets a row's vector, unless its text is no longer the one that was embedded."""
    spelt = json.dumps([float(number) for number in vector])
    _run(table, "UPDATE {} SET vector = %s::vector WHERE id = %s AND payload->>'data' = %s", spelt, key, text)


def _run(table: Any, query: str, *args: object) -> list[Any]:
    from mem0.vector_stores.pgvector import sql  # of psycopg or psycopg2, whichever mem0 chose

    with table._get_cursor(commit=True) as cursor:
        cursor.execute(sql.SQL(query).format(sql.Identifier(table.collection_name)), args)
        return list(cursor.fetchall()) if cursor.description else []

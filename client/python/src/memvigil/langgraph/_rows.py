"""How a store's items appear in the ledger: their keys, their content and their expiry."""

from __future__ import annotations

import copy
import json
import sys
import time
from collections.abc import Mapping
from datetime import datetime, timezone
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

import orjson
from langgraph.store.base import BaseStore, GetOp, InvalidNamespaceError, Op, PutOp
from langgraph.store.memory import InMemoryStore

# How far the database's clock may be behind ours: the server's default read_lag.
CLOCK_SKEW = 2.0

# SQLSTATE classes with which Postgres refuses a statement and rolls its transaction back:
# data, constraint, read-only or failed transaction, syntax or privilege, and program limit.
_REFUSALS = ("22", "23", "25", "42", "54", "40001", "40P01")


def _escape(text: str) -> str:
    return text.replace("%", "%25").replace("/", "%2F")


def key_of(namespace: tuple[str, ...], key: str) -> str:
    """Return the key under which memvigil's commands and verdicts name an item."""
    return f"{_escape('.'.join(namespace))}/{_escape(str(key))}"


def split_key(key: str) -> tuple[str, str]:
    """Return the `prefix` and `key` columns of a ledger key."""
    prefix, slash, name = key.partition("/")
    if not slash or "/" in name:
        raise ValueError("a LangGraph key has the form PREFIX/KEY")
    return unquote(prefix), unquote(name)


def check_namespace(op: Op) -> None:
    """A batch need not have been through the store's checks, and ("a.b",) would share the key of ("a", "b")."""
    labels = op.namespace if isinstance(op, (GetOp, PutOp)) else ()
    if not all(isinstance(label, str) and label and "." not in label and "\0" not in label for label in labels):
        raise InvalidNamespaceError("a namespace's labels must be strings that are not empty and have no '.' or NUL")


def is_under(key: str, namespace: tuple[str, ...]) -> bool:
    path = _escape(".".join(namespace))
    return not namespace or key.startswith((path + ".", path + "/"))


def is_postgres(store: BaseStore) -> bool:
    # The package is optional, and nobody has such a store without having imported it.
    module = sys.modules.get("langgraph.store.postgres.base")
    return module is not None and isinstance(store, module.BasePostgresStore)


def expiry(op: PutOp) -> datetime | None:
    """Return the earliest time at which the store may drop what op writes."""
    if op.ttl is None or op.value is None:
        return None
    # Postgres keeps the TTL in whole minutes, so a refresh can bring the expiry forward.
    minutes = min(op.ttl, round(op.ttl))
    return datetime.fromtimestamp(time.time() + minutes * 60 - CLOCK_SKEW, timezone.utc)


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, Decimal):
        return str(value)
    if hasattr(value, "model_dump"):
        return value.model_dump()
    raise TypeError(f"{type(value).__name__} has no JSON form, so memvigil cannot hash it")


def _no_constant(name: str) -> None:
    raise ValueError(f"jsonb cannot hold {name}")


class Rows:
    """What differs from one kind of store to another."""

    def __init__(self, store: BaseStore) -> None:
        self._store = store
        self._postgres = is_postgres(store)
        self._aliases = isinstance(store, InMemoryStore)

    def detached(self, value: Any) -> Any:
        """Copy what the store would share with its caller, whose edit would be an unledgered write."""
        return copy.deepcopy(value) if self._aliases else value

    def written(self, value: Mapping[str, Any]) -> object:
        """Return value as the store will hold it. Raises TypeError or ValueError if it cannot."""
        if not self._postgres:
            return self.read(value)
        from psycopg import adapt
        from psycopg.types.json import Jsonb

        # The driver's own dumper, since an application may have replaced it.
        conn = getattr(self._store, "conn", None)
        context = conn if hasattr(conn, "adapters") else None
        wrapped = Jsonb(dict(value))
        text = adapt.Transformer(context).get_dumper(wrapped, adapt.PyFormat.TEXT).dump(wrapped)
        return json.loads(bytes(text or b""), parse_float=Decimal, parse_constant=_no_constant)

    def read(self, value: Any) -> object:
        """Return an item's value as JSON."""
        if self._postgres:
            return value
        try:
            return json.loads(json.dumps(value, allow_nan=False, default=self._other))
        except (TypeError, ValueError):
            return self._other(value)

    @staticmethod
    def _other(value: object) -> object:
        # As LangGraph's other stores spell dates, UUIDs, dataclasses and NaN.
        return orjson.loads(orjson.dumps(value, default=_plain, option=orjson.OPT_NON_STR_KEYS))

    def refused(self, error: Exception) -> bool:
        """Report whether error proves that nothing of a batch was written."""
        if isinstance(error, InvalidNamespaceError):
            return True
        if not self._postgres or getattr(self._store, "pipe", None):
            return False  # On a shared pipeline, the error may be another caller's.
        return (getattr(error, "sqlstate", None) or "").startswith(_REFUSALS)

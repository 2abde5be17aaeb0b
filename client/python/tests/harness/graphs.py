"""What the LangGraph tests share: a watched PostgresStore, and a record of what a client sends."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import psycopg
from langgraph.store.postgres import PostgresStore

from .embedding import DIMENSIONS, embed
from .pipeline import Pipeline
from .postgres import Postgres

INDEX: Any = {"dims": DIMENSIONS, "embed": embed, "fields": ["text"]}


def database(postgres: Postgres) -> str:
    dsn = postgres.database()
    with PostgresStore.from_conn_string(dsn, index=INDEX) as store:
        store.setup()
    with psycopg.connect(dsn, autocommit=True) as conn:
        conn.execute("CREATE PUBLICATION memvigil_langgraph FOR TABLE store, store_vectors")
    return dsn


def watch(pipeline: Callable[..., Pipeline], dsn: str, *, vault: bool = False, **settings: object) -> Pipeline:
    store = {"owner": "agent", "postgres": {"dsn": dsn, "preset": "langgraph"}, **settings}
    p = pipeline({"stores": {"langgraph": store}}, vault=vault)
    p.settle(grace=False)
    return p


class Tap:
    """Records the requests that a client makes of the real server."""

    def __init__(self, client: Any) -> None:
        self.client, self.requests = client, []
        http = client._running().link.http
        post = http.post

        def record(events: Any) -> Any:
            self.requests.append([json.loads(event.line) for event in events])
            return post(events)

        http.post = record

    def take(self, kind: str) -> list[list[dict[str, Any]]]:
        """Return the events of one type in each request that had any, and forget all requests."""
        self.client.flush()
        requests, self.requests = self.requests, []
        return [some for request in requests if (some := [event for event in request if event["type"] == kind])]

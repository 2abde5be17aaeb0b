"""Real mem0 on real Postgres, with the real embedding model. Its language model and its entity finder are scripted."""

# ruff: noqa: E402

from __future__ import annotations

import atexit
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import harness
import psycopg

# mem0 reads both when it is imported.
os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=tempfile.mkdtemp(prefix="mem0-"))
atexit.register(shutil.rmtree, os.environ["MEM0_DIR"], ignore_errors=True)

import mem0
from mem0.embeddings.base import EmbeddingBase
from mem0.memory import main, telemetry
from mem0.utils import factory, spacy_models

assert not telemetry.MEM0_TELEMETRY

MEMORIES, ENTITIES = "mem0", "mem0_entities"
PLACES = ["Lisbon", "Oslo", "Kyoto", "Lima", "Cairo", "Quito", "Perth", "Turin"]
# All that any language model was shown.
prompts: list[str] = []


class Embedder(EmbeddingBase):
    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return harness.embed([text])[0]


class Model:
    """Extracts what the new messages have between < and >."""

    def __init__(self, config: object) -> None: ...

    def generate_response(self, messages: list[dict[str, str]], **_: object) -> str:
        prompts.append(prompt := messages[-1]["content"])
        new = prompt.partition("## New Messages")[2].partition("\n## ")[0]
        return json.dumps({"memory": [{"text": text} for text in re.findall(r"<(.+?)>", new)]})


def entities(text: str) -> list[tuple[str, str]]:
    return [("PROPER", place) for place in PLACES if place in text]


factory.EmbedderFactory.provider_to_class["openai"] = f"{__name__}.Embedder"
factory.LlmFactory.register_provider("openai", f"{__name__}.Model")
# spaCy would download its model.
spacy_models._load_failed_full = spacy_models._load_failed_lemma = True
main.extract_entities = entities
main.extract_entities_batch = lambda texts: [entities(text) for text in texts]


def config(dsn: str, collection: str = MEMORIES) -> dict[str, Any]:
    table = {"connection_string": dsn, "collection_name": collection, "embedding_model_dims": harness.DIMENSIONS}
    return {"vector_store": {"provider": "pgvector", "config": table}, "history_db_path": ":memory:"}


@contextmanager
def opened(dsn: str, kind: Any = mem0.Memory, collection: str = MEMORIES) -> Iterator[Any]:
    memory = kind.from_config(config(dsn, collection))
    try:
        yield memory
    finally:
        for store in filter(None, (memory.vector_store, memory._entity_store)):
            store.connection_pool.close()
        memory.close()


def database(postgres: harness.Postgres) -> str:
    """Returns a new database with both of mem0's tables, published."""
    dsn = postgres.database()
    with opened(dsn) as memory:
        memory.vector_store.create_col()
        memory.entity_store.create_col()
    for table in (MEMORIES, ENTITIES):
        sql(dsn, f"CREATE PUBLICATION memvigil_{table} FOR TABLE {table}")
    return dsn


def stores(dsn: str, **settings: object) -> dict[str, Any]:
    tables = {name: {"dsn": dsn, "preset": "mem0", "table": f"public.{name}"} for name in (MEMORIES, ENTITIES)}
    return {"stores": {name: {"owner": "agent", "postgres": table, **settings} for name, table in tables.items()}}


def sql(dsn: str, query: str, *args: object) -> list[Any]:
    with psycopg.connect(dsn, autocommit=True) as conn:
        cursor = conn.execute(query, args or None)
        return cursor.fetchall() if cursor.description else []


def texts(found: dict[str, Any]) -> list[str]:
    return [item["memory"] for item in found["results"]]


def remember(memory: Any, text: str, user: str) -> str:
    return memory.add(f"<{text}>", user_id=user)["results"][0]["id"]

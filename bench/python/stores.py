"""The LangGraph side of the benchmarks `wrapper` and `enrol`.

stores.py fill DSN DIMS ROWS
stores.py measure BARE_DSN WATCHED_DSN DIMS ROWS ROUNDS SEED
"""

import json
import random
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from langgraph.store.base import BaseStore
from langgraph.store.postgres import PostgresStore
from langgraph.store.postgres.base import PostgresIndexConfig

import memvigil

USERS = 20
RESULTS = 20
WARM_UP_ROUNDS = 50
# What one call leaves to do in the background is not charged to the next, which may be the bare store's.
PAUSE_SECONDS = 0.01
TEXT = "Prefers short answers, works in metric units, and wants meetings kept out of the mornings."


def open_store(dsn: str, dims: int) -> AbstractContextManager[PostgresStore]:
    """Stand in for the model, whose time is the same with and without the wrapper."""

    def embed(texts: Sequence[str]) -> list[list[float]]:
        return [[byte - 127.5 for byte in random.Random(text).randbytes(dims)] for text in texts]

    index: PostgresIndexConfig = {
        "dims": dims,
        "embed": embed,
        "fields": ["text"],
        "ann_index_config": {"kind": "flat"},
    }
    return PostgresStore.from_conn_string(dsn, index=index if dims else None)


def place(row: int) -> tuple[tuple[str, ...], str]:
    return ("memories", f"user-{row % USERS}"), f"note-{row}"


def document(row: int, revision: int) -> dict[str, Any]:
    return {"revision": revision, "tags": ["profile", "work"], "text": f"{TEXT} Note {row}, revision {revision}."}


def put(store: BaseStore, row: int, revision: int) -> object:
    with memvigil.source("user:1"):
        store.put(*place(row), document(row, revision))
    return None


def get(store: BaseStore, row: int, revision: int) -> object:
    item = store.get(*place(row))
    if item is None:
        sys.exit("a get found nothing")
    return item.value


def search(store: BaseStore, row: int, revision: int) -> object:
    found = store.search(place(row)[0], query=f"question {revision}", limit=RESULTS)
    if len(found) != RESULTS:
        sys.exit(f"a search had {len(found)} results")
    return [(item.key, item.value) for item in found]


def measure(stores: dict[str, BaseStore], rows: int, rounds: int, seed: int) -> dict[str, list[int]]:
    """Return the nanoseconds of each call, by such names as "bare put"."""
    choices = random.Random(seed)
    times: dict[str, list[int]] = defaultdict(list)
    calls: list[Callable[[BaseStore, int, int], object]] = [put, get, search]
    for revision in range(1, WARM_UP_ROUNDS + rounds + 1):
        for call in calls:
            row, results = choices.randrange(rows), []
            for name in sorted(stores, reverse=revision % 2 == 0):
                time.sleep(PAUSE_SECONDS)
                began = time.perf_counter_ns()
                results.append(call(stores[name], row, revision))
                if revision > WARM_UP_ROUNDS:
                    times[f"{name} {call.__name__}"].append(time.perf_counter_ns() - began)
            if results[0] != results[1]:
                sys.exit(f"the wrapper changed the result of a {call.__name__}")
    return times


def main(command: str, dsn: str, *more: str) -> None:
    if command == "measure":
        dims, rows, rounds, seed = map(int, more[1:])
        with open_store(dsn, dims) as bare, open_store(more[0], dims) as watched:
            stores: dict[str, BaseStore] = {"bare": bare, "wrapped": memvigil.langgraph.wrap(watched)}
            json.dump(measure(stores, rows, rounds, seed), sys.stdout)
        return
    with open_store(dsn, int(more[0])) as store:
        store.setup()
        for row in range(int(more[1])):
            store.put(*place(row), document(row, 0))


if __name__ == "__main__":
    main(*sys.argv[1:])

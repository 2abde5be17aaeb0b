"""An honest workload through restarts and an outage, and then the attacks, for any wrapper of a Postgres table."""

from __future__ import annotations

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any

import psycopg
from psycopg import sql
from psycopg.types.json import Jsonb

from .build import SOAK
from .pipeline import Pipeline

OPERATIONS = 10_000 if SOAK else 500
REPLICA_DELAY = 60 if SOAK else 3
OUTAGE = 45 if SOAK else 2  # seconds, at the least. The whole one is longer than write_timeout
AGENTS = 3

# Each operation's name, with its weight and the function that does it once.
Mix = Mapping[str, tuple[float, Callable[[random.Random], object]]]
# Opens an agent's own connections and wrapper around a memvigil client.
Agent = Callable[[Any], AbstractContextManager[Mix]]


class _Fleet:
    """Agents that work while there is work, and come straight back when restarted, as under a supervisor."""

    def __init__(self, p: Pipeline, agent: Agent, seed: int) -> None:
        self.done: Counter[str] = Counter()
        self._p, self._token, self._agent, self._seed = p, p.token, agent, seed
        self._lock, self._work = threading.Lock(), threading.Semaphore(0)
        self._given, self._life, self._over = 0, 0, False
        self._pool = ThreadPoolExecutor(AGENTS)
        self._running = [self._pool.submit(self._live, number) for number in range(AGENTS)]

    def _live(self, number: int) -> None:
        rng, spool = random.Random(f"{self._seed}/{number}"), self._p.folder / f"agent-{number}"
        while not self._over:
            life = self._life
            with closing(self._p.client(spool=spool, token=self._token)) as client, self._agent(client) as mix:
                while life == self._life:
                    if self._work.acquire(timeout=0.1):
                        [name] = rng.choices(list(mix), [weight for weight, _ in mix.values()])
                        mix[name][1](rng)
                        with self._lock:
                            self.done[name] += 1
                if self._over:
                    client.flush()

    def do(self, share: float, meanwhile: Callable[[], object]) -> None:
        """Do a share of the operations, and call meanwhile when a third of them are done."""
        count = round(OPERATIONS * share)
        self._work.release(count)
        self._await(self._given + count // 3)
        meanwhile()
        self._given += count
        self._await(self._given)

    def _await(self, total: int) -> None:
        while True:
            with self._lock:
                if self.done.total() >= total:
                    return
            for each in self._running:
                if each.done():
                    each.result()
            time.sleep(0.02)

    def restart(self) -> None:
        self._life += 1

    def close(self) -> None:
        self._over = True
        self.restart()
        self._pool.shutdown()
        for each in self._running:
            each.result()


def run_honestly(p: Pipeline, agent: Agent, *, seed: int = 1) -> Counter[str]:
    """Do OPERATIONS operations from AGENTS threads, and count them. An exception in one fails the run.

    The pipeline is restarted under load, and later killed and left down. The agents are restarted before, within
    and after that outage. It returns once the spools have drained and all has been judged.
    """

    def restart() -> None:
        p.stop()
        p.start()

    with closing(_Fleet(p, agent, seed)) as fleet:
        fleet.do(0.25, fleet.restart)
        fleet.do(0.2, restart)
        fleet.do(0.15, p.kill)
        fleet.do(0.1, fleet.restart)
        time.sleep(OUTAGE)
        fleet.do(0.1, p.start)
        fleet.do(0.2, fleet.restart)
    p.settle()
    return fleet.done


def raised(p: Pipeline, severity: str) -> Counter[str]:
    """Count the verdicts of a severity so far, by kind and reason."""
    return Counter(f"{v['kind']}/{v.get('reason', '')}".rstrip("/") for v in p.verdicts(severity=severity))


class Attacker:
    """Changes a table behind its wrapper's back. A row is named by a dict of its key columns."""

    def __init__(self, conn: psycopg.Connection[Any], table: str, content: str) -> None:
        self.conn, self._table, self._content = conn, sql.Identifier(table), sql.Identifier(content)

    def _run(self, text: str, row: Mapping[str, object], *args: object) -> psycopg.Cursor[Any]:
        where = sql.SQL(" AND ").join(sql.SQL("{} = %s").format(sql.Identifier(column)) for column in row)
        query = sql.SQL(text).format(table=self._table, content=self._content, where=where)
        cursor = self.conn.execute(query, [*args, *row.values()])
        assert cursor.rowcount == 1, f"{text} found {cursor.rowcount} rows for {row}"
        return cursor

    def read(self, row: Mapping[str, object]) -> Any:
        return self._run("SELECT {content} FROM {table} WHERE {where}", row).fetchall()[0][0]

    def edit(self, row: Mapping[str, object], value: object) -> None:
        """Replace the content. With one that `read` gave earlier, this is a rollback."""
        self._run("UPDATE {table} SET {content} = %s WHERE {where}", row, Jsonb(value))

    def insert(self, row: Mapping[str, object], value: object, **columns: object) -> None:
        names = sql.SQL(", ").join([*map(sql.Identifier, [*row, *columns]), self._content])
        marks = sql.SQL(", ").join(sql.Placeholder() * (len(row) + len(columns) + 1))
        query = sql.SQL("INSERT INTO {} ({}) VALUES ({})").format(self._table, names, marks)
        self.conn.execute(query, [*row.values(), *columns.values(), Jsonb(value)])

    def delete(self, row: Mapping[str, object]) -> None:
        self._run("DELETE FROM {table} WHERE {where}", row)

    def swap(self, one: Mapping[str, object], other: Mapping[str, object]) -> None:
        with self.conn.transaction():
            first, second = self.read(one), self.read(other)
            self.edit(one, second)
            self.edit(other, first)


@contextmanager
def attacker(dsn: str, table: str, content: str) -> Iterator[Attacker]:
    with psycopg.connect(dsn, autocommit=True) as conn:
        yield Attacker(conn, table, content)


def held(p: Pipeline, store: str) -> dict[str, set[str]]:
    """Return each key in quarantine, with the reason or else the kind of each of its findings."""
    reasons: dict[str, set[str]] = {}
    for verdict in p.quarantine(store=store):
        reasons.setdefault(verdict["key"], set()).add(verdict.get("reason") or verdict["kind"])
    return reasons


def repair_all(p: Pipeline) -> None:
    """Approve the repair of every open incident, as an operator would."""
    for line in p.cli("incidents"):
        if line["type"] == "incident" and line["severity"] == "critical":
            p.cli("repair", line["id"], check=False)  # it may have ended meanwhile: the caller checks the outcome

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


def run_honestly(p: Pipeline, agent: Agent, *, seed: int = 1) -> Counter[str]:
    """Do OPERATIONS operations from AGENTS threads, and count them. An exception in one fails the run.

    The pipeline is restarted under load, and later killed and left down. Every agent is restarted between any two
    phases, so one restart is within the outage. It returns once the spools have drained and all has been judged.
    """
    done: Counter[str] = Counter()
    lock = threading.Lock()

    def work(number: int, phase: int, count: int, drain: bool) -> None:
        rng = random.Random(f"{seed}/{number}/{phase}")
        with closing(p.client(spool=p.folder / f"agent-{number}", token=token)) as client, agent(client) as mix:
            for name in rng.choices(list(mix), [weight for weight, _ in mix.values()], k=count):
                mix[name][1](rng)
                with lock:
                    done[name] += 1
            if drain:
                client.flush()

    def restart() -> None:
        p.stop()
        p.start()

    def end_outage() -> None:
        time.sleep(OUTAGE)
        p.start()

    token = p.token
    phases = [(0.3, None), (0.2, restart), (0.15, p.kill), (0.1, end_outage), (0.25, None)]
    with ThreadPoolExecutor(AGENTS) as pool:
        for phase, (share, disturb) in enumerate(phases):
            count, target = -int(-OPERATIONS * share // AGENTS), done.total() + OPERATIONS * share / 3
            agents = [pool.submit(work, n, phase, count, phase == len(phases) - 1) for n in range(AGENTS)]
            while disturb and done.total() < target and not any(each.done() for each in agents):
                time.sleep(0.02)
            if disturb:
                disturb()
            for each in agents:
                each.result()
    p.settle()
    return done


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

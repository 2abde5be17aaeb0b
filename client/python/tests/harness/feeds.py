"""What the tests need to know of a configuration's Postgres feeds."""

from __future__ import annotations

import re
from typing import Any

import psycopg

from .waiting import eventually

PRESET_GRACE = "5s"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_OWN_SLOTS = "FROM pg_replication_slots WHERE database = current_database()"


def _dsns(config: dict[str, Any]) -> set[str]:
    tables = (store.get("postgres", {}) for store in config.get("stores", {}).values())
    return {table["dsn"] for table in tables if "dsn" in table}


def longest_grace(config: dict[str, Any]) -> float:
    """Return the seconds for which some store lets an unexplained change wait for its intent."""

    def grace(store: dict[str, Any]) -> float:
        text = store.get("grace", PRESET_GRACE if "preset" in store.get("postgres", {}) else "0s")
        return sum(float(count) * _SECONDS[unit] for count, unit in re.findall(r"([\d.]+)(ms|s|m|h)", text))

    return max(map(grace, config.get("stores", {}).values()), default=0)


def await_slots(config: dict[str, Any], timeout: float) -> None:
    """Wait until each streaming feed has confirmed all that is committed now."""
    for dsn in _dsns(config):
        with psycopg.connect(dsn, autocommit=True) as conn:
            (now,) = conn.execute("SELECT pg_current_wal_lsn()::text").fetchone()

            def caught_up(conn: psycopg.Connection = conn, now: str = now) -> bool:
                query = f"SELECT slot_name {_OWN_SLOTS} AND active AND confirmed_flush_lsn < %s::pg_lsn"
                behind = conn.execute(query, [now]).fetchall()
                assert not behind, f"these slots have not caught up: {behind}"
                return True

            eventually(caught_up, timeout)


def drop_slots(config: dict[str, Any]) -> None:
    """Free the slots of stopped feeds: a server has few, and their names are shared by its databases."""
    for dsn in _dsns(config):

        def dropped(dsn: str = dsn) -> bool:
            try:
                conn = psycopg.connect(dsn, autocommit=True)
            except psycopg.OperationalError:
                return True  # the test has removed the database or the login
            with conn:
                conn.execute(f"SELECT pg_drop_replication_slot(slot_name) {_OWN_SLOTS} AND NOT active")
                return not conn.execute(f"SELECT 1 {_OWN_SLOTS}").fetchall()

        eventually(dropped)

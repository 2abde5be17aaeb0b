"""The fixtures do what the other tests rely on."""

import time

import psycopg
import pytest


def test_a_replica_shows_a_commit_only_after_its_delay(postgres, eventually):
    dsn = postgres.database()
    with psycopg.connect(dsn, autocommit=True) as primary:
        primary.execute("CREATE TABLE notes (v vector(2))")
        replica = postgres.replica(1)
        with psycopg.connect(replica.dsn(dsn), autocommit=True) as copy:
            began = time.time()
            primary.execute("INSERT INTO notes VALUES ('[1,2]')")
            assert eventually(lambda: copy.execute("SELECT v::text FROM notes").fetchall()) == [("[1,2]",)]
            assert time.time() - began >= 0.99
            with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
                copy.execute("DELETE FROM notes")
    replica.stop()


def test_settle_waits_for_a_finding_across_a_restart(postgres, pipeline):
    dsn = postgres.database()
    table = {"dsn": dsn, "table": "public.notes", "key": ["id"], "content": ["body"]}
    with psycopg.connect(dsn, autocommit=True) as conn:
        conn.execute("CREATE TABLE notes (id text PRIMARY KEY, body text); INSERT INTO notes VALUES ('a', 'tea')")
        conn.execute("CREATE PUBLICATION memvigil_mem FOR TABLE notes")
        # After a restart, a store with a grace waits write_timeout for its agents' spools.
        store = {"owner": "agent", "grace": "500ms", "write_timeout": "500ms", "postgres": table}
        p = pipeline({"stores": {"mem": store}}, vault=True)
        p.settle()
        assert p.verdicts(severity="critical") == []
        p.kill()
        p.start()
        conn.execute("UPDATE notes SET body = 'planted'")
    p.settle()
    assert [held["key"] for held in p.quarantine()] == ["a"]
    assert [held["key"] for held in p.cli("quarantine", "list")] == ["a"]


def test_embeddings_follow_meaning(embed):
    drink, tea, tax = embed(["What does she drink?", "She likes green tea.", "The tax return is due in May."])
    assert len(drink) == 384
    assert (
        sum(a * b for a, b in zip(drink, tea, strict=True)) > sum(a * b for a, b in zip(drink, tax, strict=True)) + 0.2
    )

"""The client against the real server, with a real table behind it."""

import asyncio
import json
import os
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import orjson
import psycopg
import pytest

import memvigil
from memvigil._hash import to_json
from memvigil._ledger import Ledger, Seen, Write

UPSERT = "INSERT INTO notes VALUES (%s, %s::jsonb) ON CONFLICT (id) DO UPDATE SET body = excluded.body"
OWNED = {"stores": {"mem": {"owner": "agent"}}}

# Writes a shared key and its own in turn, for ever or as often as it is told.
AGENT = """
import itertools, sys, psycopg, memvigil, test_store
name, dsn, count = sys.argv[1:]
store = test_store.table_store(psycopg.connect(dsn, autocommit=True), None)
try:
    store.get("planted")
except memvigil.Withheld:
    print("withheld", flush=True)
for n in range(int(count)) if count else itertools.count():
    store.put("shared" if n % 2 else f"{name}{n % 10}", {"by": name, "n": n})
    if n == 40:
        print("busy", flush=True)
"""


def table_store(conn, client, dumps=json.dumps):
    return memvigil.Store(
        "mem",
        get=lambda key: (conn.execute("SELECT body FROM notes WHERE id = %s", [key]).fetchone() or [None])[0],
        put=lambda key, value: conn.execute(UPSERT, [key, dumps(value)]),
        delete=lambda key: conn.execute("DELETE FROM notes WHERE id = %s", [key]),
        client=client,
    )


@pytest.fixture
def watched(postgres, pipeline):
    dsn = postgres.database()
    with psycopg.connect(dsn, autocommit=True) as conn:
        conn.execute("CREATE TABLE notes (id text PRIMARY KEY, body jsonb)")
        conn.execute("CREATE PUBLICATION memvigil_mem FOR TABLE notes")
        table = {"dsn": dsn, "table": "public.notes", "key": ["id"], "content": ["body"]}
        yield lambda grace: (
            pipeline({"stores": {"mem": {"owner": "agent", "grace": grace, "postgres": table}}}),
            conn,
            dsn,
        )


def test_the_feed_agrees_on_hashes(watched):
    p, conn, _ = watched("0s")
    client = p.client(timeout=60)
    values = [0.1, 1e16, 1e23, 1.7976931348623157e308, 5e-324, -0.0, 2**63, (True, None), {"é😀\u2028": 'a"\\\n'}]
    for name, dumps, more in (
        ("json", json.dumps, [10**400, {1: 2, None: 3, 1.5: 4}, "\ud83d\ude00"]),
        ("orjson", lambda v: orjson.dumps(v).decode(), []),
        ("exact", lambda v: to_json(v).decode(), [Decimal("1.10000000000000000000001"), Decimal("1E+3")]),
    ):
        for n, value in enumerate(values + more):
            table_store(conn, client, dumps).put(f"{name}{n}", value)
    conn.execute(UPSERT, ["planted", "1"])
    p.settle()
    assert [v["key"] for v in p.verdicts(severity="critical,warning")] == ["planted"]
    store = table_store(conn, client)
    assert [store.get(f"json{n}") is not None for n in range(12)] == [True] * 12


def test_an_outage_with_a_killed_agent_raises_nothing_false(watched, eventually, tmp_path):
    p, conn, dsn = watched("5s")
    client = p.client(spool=tmp_path, timeout=60)
    store = table_store(conn, client)
    store.put("shared", "first")
    conn.execute(UPSERT, ["planted", '"evil"'])
    eventually(lambda: client._runner.link.held.findings("mem", ["planted"])[0])  # By polling: it was never read.
    client.close()
    p.kill()

    def agent(name, count):
        env = {**os.environ, **p.env, "MEMVIGIL_SPOOL": str(tmp_path), "PYTHONPATH": str(Path(__file__).parent)}
        return subprocess.Popen([sys.executable, "-c", AGENT, name, dsn, count], env=env, stdout=subprocess.PIPE)

    with agent("killed", "") as killed, agent("exited", "100") as exited:
        try:
            assert [killed.stdout.readline() for _ in range(2)] == [b"withheld\n", b"busy\n"]
        finally:
            killed.kill()
        assert exited.communicate(timeout=120)[0] == b"withheld\nbusy\n" and exited.returncode == 0

    heir = p.client(spool=tmp_path, timeout=60)
    store = table_store(conn, heir)
    store.delete("exited0")
    assert store.get("exited2") == {"by": "exited", "n": 92}
    assert heir.stats().unverified == 2 and heir.stats().spool_bytes
    p.start()
    eventually(lambda: not heir.stats().spool_bytes)
    p.settle()
    keys = [key for (key,) in conn.execute("SELECT id FROM notes WHERE id <> 'planted'")]
    assert len(keys) == 10 and all(store.get(key) for key in keys)
    assert (heir.stats().unverified, heir.stats().set_aside) == (2, 0)
    assert [v["key"] for v in p.verdicts(severity="critical")] == ["planted"]


def test_restarts(pipeline):
    p, rows = pipeline(OWNED), {}
    client = p.client(timeout=60)
    store = memvigil.Store("mem", get=rows.get, put=rows.__setitem__, delete=rows.pop, client=client)
    store.put("a", 1)
    p.stop()
    store.put("a", 2)
    p.start()
    assert client.flush() and store.get("a") == 2
    assert client.stats().verified == 1 and p.verdicts(severity="critical") == []
    with pytest.raises(memvigil.Refused, match="401"):
        Ledger(p.client(token="not-the-token", timeout=60), "mem").verify([Seen("a", 2)])


def test_async_lineage_past_the_limits(pipeline, eventually):
    p, rows = pipeline(OWNED), {}
    client = p.client(timeout=60, send_values=True)

    async def get(key):
        return rows.get(key)

    async def put(key, value):
        rows[key] = value

    async def delete(key):
        del rows[key]

    async def main():
        store, ledger = (
            memvigil.AsyncStore("mem", get=get, put=put, delete=delete, client=client),
            Ledger(client, "mem"),
        )
        with memvigil.source("tool:web/" + "é" * 5000):
            await store.put("page", {"text": "planted\ud800", "price": Decimal("1.10")}, claim="a fact")
        with memvigil.source("user:1"):
            await store.put("summary", len(await store.get("page")))
        await store.put("huge", "x" * (5 << 20))
        await store.delete("huge")
        seen = [Seen(f"{n:04}" + "k" * 600, n) for n in range(1100)]
        async with ledger.awriting([Write(each.key, each.value) for each in seen]):
            pass
        with memvigil.source("user:1"):
            assert {a.outcome for a in await ledger.averify(seen)} == {"serve"}
            ledger.served(seen)
            await store.put("digest", 1)

    asyncio.run(main())
    assert client.flush() and client.stats().lineage_cut == 1
    p.send(*({"type": "trust", "source": name, "trusted": False} for name in ("tool:web/*", "memvigil:lineage-cut")))
    eventually(lambda: {v["key"] for v in p.quarantine()} == {"page", "summary", "digest"})


def test_the_manuals_example(pipeline, tmp_path):
    p = pipeline(OWNED)
    manual = (Path(__file__).parents[3] / "docs/integrations/python.md").read_text()
    code = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0]
    env = {"MEMVIGIL_SERVER": p.url, "MEMVIGIL_TOKEN_FILE": str(p.token_file), "XDG_STATE_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("left out: city\n", "")

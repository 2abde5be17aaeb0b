"""The wrapped store works as the bare one does, but for what is withheld."""

import asyncio
import datetime
import math

import psycopg
import pytest
from harness import Pipeline, eventually
from harness.graphs import INDEX, Tap, database, watch
from harness.workload import attacker, held
from langgraph.store.base import GetOp, InvalidNamespaceError, ListNamespacesOp, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore
from langgraph.store.postgres import AsyncPostgresStore, PostgresStore

import memvigil
from memvigil.langgraph import _reads, callback, key_of, wrap


class Watched:
    """One pipeline for this file, in which each test has a namespace of its own."""

    def __init__(self, dsn, p, bare):
        self.dsn, self.p, self.bare = dsn, p, bare
        self.client = p.client()
        self.tap = Tap(self.client)
        self.store = wrap(bare, client=self.client)

    def sql(self, query, *args):
        with psycopg.connect(self.dsn, autocommit=True) as conn:
            cursor = conn.execute(query, args)
            return cursor.fetchall() if cursor.description else None

    def fill(self, ns, count, **options):
        """Put items whose keys are in the order in which a plain search gives them."""
        for n in reversed(range(count)):
            self.store.put(ns, f"{n:02}", {"text": f"note {n}"}, **options)

    def plant(self, ns, *keys):
        with attacker(self.dsn, "store", "value") as intruder:
            for key in keys:
                intruder.edit({"prefix": ".".join(ns), "key": key}, {"text": "planted"})
        eventually(lambda: {key_of(ns, key) for key in keys} <= held(self.p, "langgraph").keys())
        self.tap.take("read")

    def alarms(self, ns):
        self.p.settle()
        verdicts = self.p.verdicts(severity="critical,warning")
        return [(v["kind"], v["key"]) for v in verdicts if v.get("key", "").startswith(ns[0])]


@pytest.fixture(scope="module")
def w(postgres, memvigil_bin, tmp_path_factory):
    def start(config, vault):
        p = Pipeline(memvigil_bin, tmp_path_factory.mktemp("pipeline"), config, vault=vault)
        p.start()
        return p

    dsn = database(postgres)
    p = watch(start, dsn, grace="0s", write_timeout="2s")
    with PostgresStore.from_conn_string(dsn, index=INDEX, ttl={"omit_expired": True}) as bare:
        yield Watched(dsn, p, bare)
    p.close()


@pytest.fixture
def ns(request, w):
    w.tap.take("read")
    return (request.node.originalname, "u/1%")


def keys(items):
    return [item.key for item in items]


def test_it_answers_as_the_bare_store_and_hashes_as_jsonb(w, ns):
    odd = {"text": "é\U0001f600", "n": [1e22, 1.0, -0.0, 1e-7, 10**30, (1, 2)], 7: None, "7": "last", True: {}}
    w.store.setup()
    w.store.put(ns, "a/b%2F", odd)
    w.store.put(ns, "", {"text": "She likes green tea."})
    w.store.put(ns, "empty", {})
    for key in ("a/b%2F", "", "empty", "none"):
        assert w.store.get(ns, key) == w.bare.get(ns, key)
    assert w.store.search(ns[:1], filter={"7": "last"}) == w.bare.search(ns[:1], filter={"7": "last"}) != []
    assert keys(w.store.search(ns, query="What does she drink?", limit=1)) == [""]
    assert w.store.search(ns, limit=0) == []
    assert w.store.list_namespaces(prefix=ns[:1]) == [ns]
    assert w.alarms(ns) == []


def test_a_batch_reads_first_and_ledgers_only_the_last_put(w, ns):
    w.store.put(ns, "k", {"v": 0})
    w.tap.take("intent")
    ops = [PutOp(ns, "k", {"v": 1}), GetOp(ns, "k"), PutOp(ns, "k", {"v": 2}), SearchOp(ns), ListNamespacesOp()]
    results = w.store.batch(iter(ops))
    assert (results[0], results[1].value, results[2], results[3][0].value) == (None, {"v": 0}, None, {"v": 0})
    assert ns in results[4]
    assert [[e["hash"] for e in request] for request in w.tap.take("intent")] == [[memvigil.hash({"v": 2})]]
    assert w.store.get(ns, "k").value == {"v": 2}


def test_a_withheld_get_raises_and_stops_its_batch(w, ns):
    w.fill(ns, 2)
    w.plant(ns, "00")
    with pytest.raises(memvigil.Withheld) as raised_error:
        w.store.batch([PutOp(ns, "new", {"v": 1}), GetOp(ns, "01"), GetOp(ns, "00")])
    assert raised_error.value.key == key_of(ns, "00") and raised_error.value.findings
    assert w.tap.take("intent") == [] and w.bare.get(ns, "new") is None


def test_what_the_store_rejects_leaves_no_open_intent(w, ns):
    w.store.put(ns, "kept", {"v": 1})
    w.tap.take("abort")
    with pytest.raises(psycopg.errors.UntranslatableCharacter):
        w.store.batch([PutOp(ns, "kept", None), PutOp(ns, "nul", {"v": "\0"})])
    assert {e["key"] for request in w.tap.take("abort") for e in request} == {key_of(ns, "kept"), key_of(ns, "nul")}
    for error, op in [
        (ValueError, PutOp(ns, "k", {"v": math.nan})),
        (TypeError, PutOp(ns, "k", {"v": datetime.date.today()})),
        (InvalidNamespaceError, PutOp(("a.b",), "k", {})),
    ]:
        with pytest.raises(error):
            w.store.batch([PutOp(ns, "kept", None), op])
    assert w.tap.take("intent") == [] and w.store.get(ns, "kept").value == {"v": 1}
    assert w.alarms(ns) == []


def test_expiry_is_never_later_than_the_stores_own(w, ns):
    for ttl in (0.01, 0.5, 1.4, 1.5, 2.5, 60):
        w.store.put(ns, "k", {"ttl": ttl}, ttl=ttl)
        ledgered = w.tap.take("intent")[0][0]["expires_at"] / 1e6
        for _ in ("as put", "as refreshed"):
            [(stored,)] = w.sql("SELECT expires_at FROM store WHERE prefix = %s", ".".join(ns))
            assert stored.timestamp() - 40 < ledgered <= stored.timestamp()
            w.store.get(ns, "k")


def test_an_expired_row_is_not_missing_and_a_delete_is_verified(w, ns):
    w.store.put(ns, "brief", {"text": "gone soon"}, ttl=0.005)
    w.store.put(ns, "deleted", {"text": "to forget"})
    w.store.delete(ns, "deleted")
    w.store.delete(ns, "never there")
    eventually(lambda: w.store.get(ns, "brief", refresh_ttl=False) is None)
    assert w.store.sweep_ttl() >= 1
    assert w.store.get(ns, "brief") is None
    # A forget that nobody looks at shows when the others would have been reported.
    unseen = {"store": "unwatched", "key": "k", "write_id": "w"}
    w.p.send({"type": "store", "store": "unwatched", "write_timeout": "2s"})
    w.p.send({"type": "intent", "op": "forget", "writer": "agent", **unseen}, {"type": "ack", **unseen})
    eventually(lambda: w.p.verdicts(store="unwatched", kind="forget_unverified"))
    assert w.alarms(ns) == []


def test_a_search_is_one_request_and_refills_past_what_is_withheld(w, ns):
    w.fill(ns, 12, ttl=60)
    w.tap.take("read")
    assert keys(w.store.search(ns, limit=4)) == ["00", "01", "02", "03"]
    assert [len(request) for request in w.tap.take("read")] == [4]
    w.plant(ns, "01", "02", "04")
    expiries = "SELECT key, expires_at FROM store WHERE prefix = %s"
    before = set(w.sql(expiries, ".".join(ns)))
    with memvigil.source("user:1"):
        assert keys(w.store.search(ns, limit=4)) == ["00", "03", "05", "06"]
        assert [e["key"][-2:] for request in w.tap.take("read") for e in request] == [f"{n:02}" for n in range(7)]
        w.store.put(ns[:1], "summary", {"v": 1})
    assert sorted(p["key"][-2:] for p in w.tap.take("intent")[0][0]["derived_from"]) == ["00", "03", "05", "06"]
    refreshed = {key for key, _ in set(w.sql(expiries, ".".join(ns))) - before}
    assert refreshed - {"01", "02"} == {"00", "03", "05", "06"}


@pytest.mark.parametrize("query", [None, "note 3"])
def test_pages_have_no_repeats_and_no_gaps(w, ns, query):
    ns = (*ns, str(query))
    w.fill(ns, 12)
    w.plant(ns, "00", "03", "04", "11")
    expected = [key for key in keys(w.bare.search(ns, query=query, limit=20)) if key not in ("00", "03", "04", "11")]
    # Each page through a wrapper of its own, as behind a load balancer.
    pages = [wrap(w.bare, client=w.client).search(ns, query=query, limit=3, offset=n) for n in (0, 3, 6, 9)]
    assert [keys(page) for page in pages] == [expected[:3], expected[3:6], expected[6:], []]


def test_refilling_is_bounded(w, ns, monkeypatch):
    monkeypatch.setattr(_reads, "MAX_REFILLS", 2)
    w.fill(ns, 6)
    w.plant(ns, "00", "01", "02", "03")
    store = wrap(w.bare, client=w.client)
    assert store.search(ns, limit=1) == []
    assert len(w.tap.take("read")) == 3
    assert keys(store.search(ns, limit=1)) == ["04"]  # It has learnt what to pass over.


def test_a_read_modify_write_cites_its_earlier_content(w, ns):
    with memvigil.source("tool:web/rmw.example"):
        w.store.put(ns, "profile", {"likes": ["tea"]})
    with memvigil.source("user:1"):
        w.store.put(ns, "profile", {"likes": [*w.store.get(ns, "profile").value["likes"], "jazz"]})
    w.p.cli("distrust", "tool:web/rmw.example")
    eventually(lambda: key_of(ns, "profile") in held(w.p, "langgraph"))
    with pytest.raises(memvigil.Withheld):
        w.store.get(ns, "profile")


def test_the_async_store(w, ns):
    async def main():
        async with AsyncPostgresStore.from_conn_string(w.dsn, index=INDEX, ttl={"default_ttl": 60}) as bare:
            store = wrap(bare, client=w.client)
            await store.setup()
            await asyncio.gather(*(store.aput(ns, f"{n:02}", {"text": f"note {n}"}) for n in range(5)))
            await store.adelete(ns, "04")
            with pytest.raises(psycopg.DataError):
                await store.aput(ns, "nul", {"v": "\0"})
            await asyncio.to_thread(w.plant, ns, "01")
            good, bad = await asyncio.gather(store.aget(ns, "00"), store.aget(ns, "01"), return_exceptions=True)
            assert good.value == {"text": "note 0"} and isinstance(bad, memvigil.Withheld)
            found = await store.asearch(ns, query="note 1", limit=2)
            found += await store.asearch(ns, query="note 1", limit=2, offset=2)
            assert sorted(keys(found)) == ["00", "02", "03"]
            assert (await asyncio.to_thread(store.get, ns, "02")).value == {"text": "note 2"}
            assert await store.sweep_ttl() >= 0
            await asyncio.to_thread(callback(store).reindex, key_of(ns, "02"))

    asyncio.run(main())
    assert w.sql("SELECT count(expires_at) FROM store WHERE prefix = %s", ".".join(ns)) == [(4,)]
    assert w.alarms(ns) == [("divergence", key_of(ns, "01"))]


def test_the_in_memory_store_shares_nothing_with_its_caller(w, ns):
    bare = InMemoryStore(index=INDEX)
    w.p.send({"type": "lease", "store": "memory", "writer": "agent"})
    store = wrap(bare, client=w.client, name="memory")
    value = {"text": "tea", "tags": ["a"], "on": datetime.date(2026, 1, 2), "set": {1, 2}, "odd": math.inf}
    store.put(ns, "k", value)
    value["tags"].append("by the writer")
    store.get(ns, "k").value["tags"].append("by a reader")
    store.search(ns, query="tea")[0].value["tags"].append("by a searcher")
    assert store.get(ns, "k").value == {**value, "tags": ["a"]}
    with pytest.raises(NotImplementedError):
        store.put(ns, "k", value, ttl=1)
    with pytest.raises(TypeError, match="not JSON serializable: object"):
        store.put(ns, "k", {"v": object()})
    bare.put(ns, "k", {"text": "planted"})
    with pytest.raises(memvigil.Withheld):
        store.get(ns, "k")
    assert store.search(ns) == []


def test_reindex_embeds_again_and_touches_nothing_else(w, ns):
    w.store.put(ns, "k", {"text": "She likes green tea.", "tags": ["a", "b"]}, ttl=60)
    prefix = ".".join(ns)
    vectors = "SELECT field_name, embedding::text FROM store_vectors WHERE prefix = %s ORDER BY 1"
    row, right = w.sql("SELECT xmin::text, * FROM store WHERE prefix = %s", prefix), w.sql(vectors, prefix)
    w.sql("UPDATE store_vectors SET field_name = 'planted' WHERE prefix = %s", prefix)
    w.tap.take("intent")
    callback(w.store).reindex(key_of(ns, "k"))
    callback(w.store).reindex(key_of(ns, "absent"))
    assert w.sql(vectors, prefix) == right
    callback(w.store, index=lambda *_: ["tags[*]"]).reindex(key_of(ns, "k"))
    assert [name for name, _ in w.sql(vectors, prefix)] == ["tags[*].0", "tags[*].1"]
    callback(w.store, index=lambda *_: False).reindex(key_of(ns, "k"))
    assert w.sql(vectors, prefix) == []
    assert w.sql("SELECT xmin::text, * FROM store WHERE prefix = %s", prefix) == row
    assert w.tap.take("intent") == []


def test_misuse_is_named(w):
    with pytest.raises(TypeError, match="what `with` gives you"):
        wrap(PostgresStore.from_conn_string(w.dsn), client=w.client)
    with pytest.raises(TypeError, match="wrapped already"):
        wrap(w.store)
    with pytest.raises(ValueError, match="replica=True"):
        wrap(w.bare, client=w.client, replica=True).put(("a",), "k", {})
    with pytest.raises(ValueError, match="nothing to call back"):
        callback(InMemoryStore())

import asyncio
import contextvars
import math
import multiprocessing
import pickle
import subprocess
import sys
import threading
import time

import pytest
from fake_server import dict_store, fake_fixture  # noqa: F401

import memvigil
from memvigil import _reads, _runner
from memvigil._ledger import Ledger, Seen, Write


def parents(intent):
    return {p["key"] for p in intent.get("derived_from", ())}


def test_acks_ride_ahead_of_the_next_request(fake, monkeypatch):
    monkeypatch.setattr(_runner.Runner, "_send", lambda _: None)
    store = dict_store(fake.client(when_down="fail"))
    before = time.time()
    store.put("a", "secret")
    assert store.get("a") == "secret"
    assert [[e["type"] for e in r] for r in fake.requests] == [["intent"], ["ack", "read"]]
    assert len(fake.connections) == 1
    intent, ack, read = fake.events()
    assert before * 1e6 <= intent["at"] <= ack["at"] <= read["at"] <= time.time() * 1e6
    assert intent["hash"] == read["hash"] == memvigil.hash("secret")
    assert "secret" not in str(fake.requests)


def test_each_keys_order_holds_under_threads(fake):
    client = fake.client()
    store = dict_store(client)

    def work(key):
        for n in range(20):
            store.put(key, n)
            store.get(key)

    threads = [threading.Thread(target=work, args=[str(n)]) for n in range(6)]
    [t.start() for t in threads]
    [t.join() for t in threads]
    for n in range(6):
        assert [e["type"] for e in fake.events() if e["key"] == str(n)] == ["intent", "ack", "read"] * 20


def test_only_not_written_aborts(fake, eventually):
    ledger = Ledger(fake.client(), "mem")
    for key, error in (("open", TimeoutError), ("aborted", memvigil.NotWritten)):
        with pytest.raises(error), ledger.writing([Write(key, 1)]):
            raise error
    eventually(lambda: fake.story() == ["intent open", "intent aborted", "abort aborted"])


def test_a_split_write_that_is_refused_aborts_what_was_logged(fake):
    client = fake.client()
    fake.forbidden.add("600")
    with pytest.raises(memvigil.Refused), Ledger(client, "mem").writing([Write(str(n), n) for n in range(700)]):
        pytest.fail("the store was touched")
    client.flush()
    assert len(fake.events("intent")) == len(fake.events("abort")) == 500


def test_a_stale_connection_is_no_outage(fake):
    client = fake.client(when_down="fail")
    dict_store(client).get("a")
    fake.drop_connections()
    assert dict_store(client).get("a") is None
    assert client.stats() == memvigil.Stats(verified=2)


def test_withheld_never_looks_absent(fake, monkeypatch):
    monkeypatch.setattr(_reads, "REREAD_FOR", 0.05)
    fake.answers = {"held": "withhold", "unsure": "retry"}
    store = dict_store(fake.client(), {"infinite": math.inf})
    with pytest.raises(memvigil.Withheld) as raised:
        store.get("held")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.store, copy.key, copy.findings) == ("mem", "held", ("f1",))
    for key in ("unsure", "infinite"):
        with pytest.raises(memvigil.Withheld, match="could not be verified"):
            store.get(key)
    assert fake.story().count("read unsure") > 1


def test_one_bad_row_does_not_fail_a_search(fake):
    answers = Ledger(fake.client(), "mem").verify([Seen("a", 1), Seen("k" * 5000, 1), Seen("b", absent=True)])
    assert [a.outcome for a in answers] == ["serve", "withhold", "serve"]
    assert len(fake.requests) == 1


def test_a_delete_that_did_nothing_is_an_error(fake):
    store = memvigil.Store("mem", get=lambda _: 1, put=print, delete=lambda _: None, client=fake.client())
    with pytest.raises(memvigil.MemvigilError, match="still holds"):
        store.delete("a")


def test_scopes_collect_from_threads_and_tasks(fake):
    client = fake.client()
    store, ledger = dict_store(client, {"thread": 1, "outside": 1}), Ledger(client, "mem")

    async def read():
        return 1

    async def tasks():
        await asyncio.gather(*(ledger.aget(key, read, int) for key in ("t1", "t2")))

    store.get("outside")
    with memvigil.source("user:1"), memvigil.reader("thread:42"):
        with memvigil.source("tool:web"):
            thread = threading.Thread(target=contextvars.copy_context().run, args=[store.get, "thread"])
            thread.start()
            thread.join()
            store.get("absent")
            store.put("inner", 1)
        asyncio.run(tasks())
        store.put("outer", 1)
    store.put("after", 1)
    inner, outer, after = fake.events("intent")
    assert (inner["source"], parents(inner)) == (["user:1", "tool:web"], {"thread"})
    assert (outer["source"], parents(outer)) == (["user:1"], {"thread", "t1", "t2"})
    assert "source" not in after and not parents(after)
    assert [e.get("reader") for e in fake.events("read")] == [None] + ["thread:42"] * 4


def test_a_task_cancelled_before_its_write_aborts_and_the_loop_runs_on(fake, eventually):
    rows = {}

    async def put(key, value):
        rows[key] = value

    async def main():
        store = memvigil.AsyncStore("mem", get=None, put=put, delete=None, client=fake.client())
        fake.awake.clear()
        task = asyncio.create_task(store.put("a", 1))
        while not fake.arrived.is_set():
            await asyncio.sleep(0.005)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    fake.awake.set()
    eventually(lambda: fake.story() == ["intent a", "abort a"])
    assert not rows


def test_exit_sends_the_last_ack(fake, tmp_path):
    code = """
import memvigil, memvigil._runner as r
r.LINGER = 600
memvigil.Store("mem", get=id, put=print, delete=id).put("a", 1)
"""
    (token := tmp_path / "token").write_bytes("token\r\n".encode("utf-16"))
    env = {"MEMVIGIL_SERVER": fake.url, "MEMVIGIL_TOKEN_FILE": str(token), "XDG_STATE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], env=env, check=True, timeout=120)
    assert fake.story() == ["intent a", "ack a"]
    assert list(tmp_path.glob("memvigil/spool/*/events"))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_has_its_own_connection_and_acks(fake, monkeypatch):
    monkeypatch.setattr(_runner.Runner, "_send", lambda _: None)
    client = fake.client(when_down="fail")
    store = dict_store(client)
    store.put("parent", 1)
    child = multiprocessing.get_context("fork").Process(target=store.put, args=["child", 1])
    child.start()
    child.join(120)
    client.close()
    assert fake.story() == ["intent parent", "intent child", "ack child", "ack parent"]
    assert len(fake.connections) == 2
    with pytest.raises(memvigil.MemvigilError, match="closed"):
        store.get("a")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"server": "127.0.0.1:7411"}, "must look like"),
        ({"server": "http://127.0.0.1:port"}, "must look like"),
        ({"token": "two\nlines"}, "one line"),
        ({"when_down": "open"}, "when_down"),
        ({"timeout": 0}, "positive"),
        ({"spool": __file__ + "/spool"}, "cannot use the spool"),
    ],
)
def test_bad_settings(fake, options, cause):
    with pytest.raises((ValueError, memvigil.MemvigilError), match=cause):
        memvigil.Client(**{"server": fake.url, "token": "token", "spool": fake.folder, **options})

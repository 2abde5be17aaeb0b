import json
import logging
import stat

import pytest
from fake_server import dict_store, fake_fixture  # noqa: F401

import memvigil
from memvigil import _held, _reads, _runner, _spool
from memvigil._http import Http
from memvigil._ledger import Ledger, Write
from memvigil._stats import Counts

VERSION_1 = (
    b"memvigil-spool 1 0000000000000034\n"
    b'6202b45f {"type":"intent","id":"i","at":1800000000000000,'
    b'"store":"mem","key":"old","write_id":"w","op":"forget"}\n'
)


def hold(key, withhold=True):
    return {"type": "verdict", "store": "mem", "key": key, "finding": "f2", "withhold": withhold}


@pytest.mark.parametrize("status", [429, 500, 503])
def test_agents_go_on_and_the_spool_drains_unasked(fake, status, caplog, eventually):
    client = fake.client()
    store = dict_store(client)
    fake.status = status
    store.put("a", "secret")
    store.put("b", "secret")
    assert store.get("a") == "secret"
    store.delete("a")
    assert client.flush() is False
    stats = client.stats()
    assert (stats.unverified, stats.spooled, stats.outages, stats.down) == (2, 6, 1, True)
    assert len([r for r in caplog.records if r.levelno >= logging.WARNING]) == 1
    assert stat.S_IMODE(fake.folder.stat().st_mode) == 0o700
    for file in fake.folder.iterdir():
        assert stat.S_IMODE(file.stat().st_mode) == 0o600 and b"secret" not in file.read_bytes()
    fake.status = 200
    eventually(lambda: not client.stats().down and not client.stats().spool_bytes)
    assert fake.story() == ["intent a", "ack a", "intent b", "ack b", "intent a", "ack a"]


@pytest.mark.parametrize("status", [400, 401, 403, 404])
def test_a_refusal_is_no_outage(fake, status):
    client, rows = fake.client(), {}
    fake.status = status
    for call in (lambda s: s.put("a", 1), lambda s: s.get("a")):
        with pytest.raises(memvigil.Refused, match="as the test asked") as raised:
            call(dict_store(client, rows))
        assert raised.value.status == status
    assert not rows and client.stats() == memvigil.Stats()


def test_failing_closed(fake, eventually):
    rows = {"a": 1}
    store = dict_store(fake.client(when_down="fail"), rows)
    fake.status = 503
    for call in (lambda: store.put("a", 2), lambda: store.get("a"), lambda: store.delete("a")):
        with pytest.raises(memvigil.Unavailable, match="503"):
            call()
    assert rows == {"a": 1} and not fake.folder.exists()
    fake.status = 200
    eventually(lambda: fake.story() == ["abort a"])  # A 503 may have logged the first intent.


@pytest.fixture
def posts(monkeypatch):
    """The requests with reads that were tried."""
    tried, post = [], Http.post
    monkeypatch.setattr(Http, "post", lambda h, es: (tried.extend(e for e in es if e.read_id), post(h, es))[1])
    return tried


def test_a_hung_server_costs_one_time_out(fake, posts):
    store = dict_store(fake.client(timeout=0.1))
    fake.awake.clear()
    for n in range(20):
        assert store.get(str(n)) is None
        store.put(str(n), n)
    assert len(posts) == 1


def test_reads_pause_while_only_they_hang(fake, posts, eventually):
    client = fake.client(timeout=0.2)
    fake.hang_reads = True
    for _ in range(4):
        eventually(client.flush)
        dict_store(client).get("a")
    assert len(posts) == 2 and client.stats().outages == 1


def test_a_read_follows_what_another_client_spooled(fake, monkeypatch):
    monkeypatch.setattr(_runner.Runner, "_send", lambda _: None)
    writer, reader = fake.client(), fake.client()
    fake.status = 503
    dict_store(writer).put("a", 1)
    fake.status = 200
    dict_store(reader).get("a")
    assert fake.story() == ["intent a", "read a"]


def test_withheld_keys_are_known_to_a_client_started_in_the_outage(fake, eventually, monkeypatch):
    monkeypatch.setattr(_runner, "POLL_EVERY", 0.02)
    known = _held.Held(fake.folder, Counts())
    fake.quarantine = [hold("listed"), hold("freed"), hold("observed", withhold=False)]
    first = fake.client()
    eventually(lambda: known.findings("mem", ["freed"]) == [["f2"]])
    fake.quarantine = [hold("listed"), hold("observed", withhold=False)]
    eventually(lambda: known.findings("mem", ["freed"]) == [None])
    first.close()
    monkeypatch.setattr(_runner.Runner, "_poll", lambda *_: None)
    second = dict_store(fake.client())
    fake.answers = {"answered": "withhold", "mended": "withhold"}
    for key in fake.answers:
        with pytest.raises(memvigil.Withheld):
            second.get(key)
    del fake.answers["mended"]
    second.get("mended")

    fake.status = 503
    third = dict_store(fake.client())
    for key, finding in (("listed", "f2"), ("answered", "f1")):
        with pytest.raises(memvigil.Withheld, match=finding):
            third.get(key)
    assert [third.get(key) for key in ("freed", "mended", "observed")] == [None] * 3


def test_content_in_doubt_is_not_served_when_the_server_then_fails(fake, monkeypatch):
    monkeypatch.setattr(_reads, "REREAD_FOR", 0.05)
    fake.answers["a"] = "retry"

    def get(_):
        fake.status = 503 if fake.requests else 200
        return "planted"

    with pytest.raises(memvigil.Withheld):
        memvigil.Store("mem", get=get, put=print, delete=print, client=fake.client()).get("a")


def test_a_full_spool_fails_writes_and_keeps_the_rest(fake, monkeypatch):
    monkeypatch.setattr(_spool, "MAX_SPOOL_BYTES", 2000)
    client, rows = fake.client(), {}
    fake.status = 503
    with pytest.raises(memvigil.SpoolFull):
        for n in range(100):
            dict_store(client, rows).put(str(n), n)
    fake.status = 200
    assert client.flush() and rows
    assert fake.story() == [f"{kind} {key}" for key in rows for kind in ("intent", "ack")]


def test_version_1_with_a_torn_tail(fake):
    fake.folder.mkdir()
    (fake.folder / "events").write_bytes(VERSION_1 + b'0badc0de {"type":"int')
    fake.status = 503
    client = fake.client()
    dict_store(client).put("new", 1)
    fake.status = 200
    assert client.flush()
    assert fake.story() == ["intent old", "intent new", "ack new"]
    assert client.stats().lost == 1


def test_a_later_format_is_left_alone(fake):
    fake.folder.mkdir()
    (fake.folder / "events").write_bytes(later := VERSION_1.replace(b"spool 1", b"spool 2"))
    with pytest.raises(memvigil.MemvigilError, match="version 1"):
        fake.client()
    assert (fake.folder / "events").read_bytes() == later


def test_a_refused_event_is_set_aside_but_a_refused_token_loses_nothing(fake, caplog):
    client = fake.client()
    fake.status = 503
    for key in "abc":
        dict_store(client).put(key, 1)
    fake.status = 401
    with pytest.raises(memvigil.Refused):
        client.flush()
    with pytest.raises(memvigil.Refused):
        dict_store(client).get("a")
    fake.forbidden, fake.status = {"b"}, 200
    assert client.flush()
    assert fake.story() == ["intent a", "ack a", "intent c", "ack c"]
    aside = [json.loads(line) for line in (fake.folder / "refused.jsonl").read_text().splitlines()]
    assert [(e["type"], e["key"]) for e in aside] == [("intent", "b"), ("ack", "b")]
    assert client.stats().set_aside == 2 and "refused.jsonl" in caplog.text


def test_a_long_spool_drains_in_order(fake):
    client = fake.client()
    fake.status = 503
    keys = [str(n) for n in range(700)]
    with Ledger(client, "mem").writing([Write(key, 1) for key in keys]):
        pass
    fake.status = 200
    assert client.flush() and not client.stats().spool_bytes
    assert fake.story() == [f"{kind} {key}" for kind in ("intent", "ack") for key in keys]
    assert max(map(len, fake.requests)) == 500

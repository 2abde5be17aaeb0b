"""The handler against the contract of docs/integrations/callback.md, over HTTP, as a WSGI app and as an ASGI app."""

import asyncio
import base64
import contextlib
import hmac
import http.client
import json
import re
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from decimal import Decimal

import pytest
import uvicorn
from harness import ROOT, eventually

import memvigil
from memvigil.callback import Applied, Callback, Declined, Derived, Handler, Record, _changes, _handler

KEY = b"k" * 32
SECRET = "whsec_" + base64.b64encode(KEY).decode()
TEA = memvigil.hash("tea")


def sign(message, key=KEY):
    return "v1," + base64.b64encode(hmac.digest(key, message, "sha256")).decode()


class Reconciler:
    def __init__(self, port):
        self.port = port

    def post(self, body, headers, method="POST"):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as conn:
            conn.request(method, "/any/path", body, headers)
            reply = conn.getresponse()
            return reply.status, reply.read(), reply.getheader("webhook-signature")

    def send(self, body, *, id="m1", age=0, key=KEY):
        stamp = str(int(time.time()) - age)
        head = f"{id}.{stamp}.".encode()
        headers = {"webhook-id": id, "webhook-timestamp": stamp, "webhook-signature": sign(head + body, key)}
        status, text, signature = self.post(body, headers)
        assert signature is None or sign(b"reply.%s%d.%s" % (head, status, text), key) in signature.split()
        return status, json.loads(text, parse_float=Decimal), signature is not None

    def ask(self, type, want=200, **fields):
        status, reply, signed = self.send(json.dumps({"version": 1, "type": type, "store": "mem", **fields}).encode())
        assert (status, signed) == (want, True), reply
        return reply

    def change(self, id, key, condition, want=200, type="write", **more):
        reply = self.ask(type, want, changes=[{"id": id, "key": key, "if": condition, **more}])
        return reply["results"][0]["outcome"] if want == 200 else reply["error"]


@contextlib.contextmanager
def asgi_server(handler):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(handler.asgi, log_config=None, lifespan="on"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            eventually(lambda: server.started)
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(params=["wsgi", "asgi"])
def serve(request):
    with contextlib.ExitStack() as stack:

        def start(secrets=SECRET, on_error=None, **functions):
            handler = Handler(secrets, {"mem": Callback(**functions)}, **({"on_error": on_error} if on_error else {}))
            if request.param == "asgi":
                return Reconciler(stack.enter_context(asgi_server(handler)))
            return Reconciler(stack.enter_context(handler.serve()).port)

        yield start


def test_the_worked_example(serve, monkeypatch):
    block = (ROOT / "docs/integrations/callback.md").read_text().split("```text\n")[1].split("```")[0]
    example = dict(re.findall(r"^(.+?): +(.+)$", block, re.M))
    peer = serve(example["secret"], get={"city": "Lisbon"}.get)
    monkeypatch.setattr(time, "time", lambda: int(example["webhook-timestamp"]))
    headers = {name: example[name] for name in ("webhook-id", "webhook-timestamp")}
    reply = peer.post(example["request body"], headers | {"webhook-signature": example["request signature"]})
    assert reply == (200, example["reply body"].encode(), example["reply signature"])


def test_requests_that_are_refused_call_nothing(serve):
    called, other = [], b"o" * 24
    peer = serve([SECRET, "whsec_" + base64.b64encode(other).decode()], get=called.append)
    read = b'{"version":1,"type":"read","store":"mem","keys":["a"]}'
    assert peer.post(None, {}, "GET")[0] == 405
    assert peer.post(read, {})[::2] == (401, None)
    assert peer.send(read, key=b"x" * 32)[::2] == (401, False)
    assert peer.send(read, id="reply.m1")[::2] == (401, False)
    assert peer.send(read, age=400)[0] == peer.send(read, age=-400)[0] == 401
    assert peer.send(b"[")[0] == peer.send(b"[]")[0] == peer.send(b"[" * 100_000)[0] == 400
    peer.ask("read", 400, version=2)
    peer.ask("read", 400, keys=["a", 7])
    peer.ask("read", 404, store="other")
    peer.ask("read", 413, keys=["a"] * 201)
    for type in ("write", "delete", "scan", "derive", "reindex", "dance"):
        peer.ask(type, 501, keys=["a"])
    assert called == []
    assert peer.send(read, key=other, age=200) == (200, {"items": [{"key": "a", "absent": True}]}, True)


def test_a_read_says_all_that_is_known_of_each_key(serve):
    when = datetime(2030, 1, 2, tzinfo=timezone.utc)
    held = {"full": Record(0, 3, when, b"hi"), "null": Record(None), "nan": float("nan"), "big": "x" * (4 << 20)}
    peer = serve(get=(held | {"large": "x" * (3 << 20)}).get)
    full, null, nan, big = peer.ask("read", keys=list(held))["items"]
    assert full == {"key": "full", "value": 0, "version": 3, "expires_at": when.isoformat(), "rest": "aGk="}
    assert null == {"key": "null", "value": None}
    assert "no JSON form" in nan["error"] and "is over" in big["error"]
    peer.ask("read", 413, keys=["large"] * 6)


def test_a_scan_pages_through_hashes(serve):
    held = {"a/1": "tea", "a/3": "tea", "b": "tea"}
    peer = serve(get=held.get, scan=lambda _, after, limit: (k for k in ["a/1", "a/2", "a/3", "b"] if k > after))
    assert peer.ask("scan", prefix="a/", limit=2) == {"items": [{"key": "a/1", "hash": TEA}], "cursor": "a/2"}
    assert peer.ask("scan", prefix="a/", limit=2, cursor="a/2")["items"] == [{"key": "a/3", "hash": TEA}]
    assert peer.ask("scan", prefix="a/", limit=2, cursor="b") == {"done": True}


def test_a_change_is_conditional_and_made_once(serve, monkeypatch):
    held = {}
    peer = serve(get=held.get, put=held.__setitem__, delete=held.pop)
    assert peer.change("w1", "a", TEA, value="x") == "conflict"
    assert peer.change("w2", "a", None, value="tea") == "applied"
    assert peer.change("w1", "a", TEA, value="x") == "conflict"
    assert held == {"a": "tea"}
    assert peer.change("d1", "a", TEA, type="delete") == "applied"
    assert peer.change("w2", "a", None, value="tea") == "applied"
    peer.ask("write", 400, changes=[{"id": "w3", "key": "a", "value": 1}, {"id": "w4", "key": "b"}])
    assert held == {}
    monkeypatch.setattr(_changes, "REMEMBER_SECONDS", -1)
    assert peer.change("w2", "a", None, value="tea") == "applied" and held == {"a": "tea"}


def test_long_numbers_stay_exact(serve):
    held = {}
    peer = serve(get=held.get, put=held.__setitem__)
    change = b'{"id":"w","key":"a","value":[0.1,0.12345678901234567890123,1e999]}'
    assert peer.send(b'{"version":1,"type":"write","store":"mem","changes":[%s]}' % change)[0] == 200
    exact = [Decimal("0.12345678901234567890123"), Decimal("1e999")]
    assert held["a"] == [0.1, *exact]
    assert peer.ask("read", keys=["a"])["items"][0]["value"][1:] == exact


def test_swap_gets_both_records(serve):
    calls, results = [], iter([False, Applied(8, stale=True), None])
    peer = serve(get=lambda _: Record("tea", 7), swap=lambda *args: calls.append(args) or next(results))
    assert peer.change("w0", "a", TEA, if_version=6, value=1) == "conflict" and not calls
    assert peer.change("w1", "a", TEA, if_version=7, value=1) == "conflict"
    change = {"id": "w2", "key": "a", "if": TEA, "value": 1, "rest": "aGk=", "exact": True}
    reply = peer.ask("write", changes=[change | {"expires_at": "2030-01-02T00:00:00.5Z"}])
    assert reply == {"results": [{"id": "w2", "outcome": "applied", "version": 8, "stale": True}]}
    when = datetime(2030, 1, 2, 0, 0, 0, 500_000, timezone.utc)
    assert calls[-1] == ("a", Record("tea", 7), Record(1, expires_at=when, rest=b"hi", exact=True))
    assert "must return" in peer.change("d1", "a", TEA, 500, type="delete")


def test_a_failed_change_stays_in_doubt_and_its_error_stays_private(serve, caplog):
    held = {}

    def put(key, value):
        if key == "declined":
            raise Declined(value)
        if key == "made":
            held[key] = value
        raise OSError(value)

    peer = serve(get=held.get, put=put)
    assert peer.change("w1", "declined", None, value="private") == "refused"
    assert peer.change("w2", "made", None, 500, value="private") == "the callback's put failed"
    assert peer.change("w2", "made", None, value="private") == "applied"
    peer.change("w3", "lost", None, 500, value="private")
    held["lost"] = "newer"
    assert "may have been made" in peer.change("w3", "lost", None, 500, value="private")
    assert "OSError" in caplog.text and "private" not in caplog.text


def test_a_retry_waits_for_the_first_attempt_and_others_are_told_to_wait(serve, monkeypatch):
    held, puts, go, lock = {}, [], threading.Event(), asyncio.Lock()

    async def put(key, value):
        puts.append(lock.locked())
        await asyncio.to_thread(go.wait)
        held[key] = value

    monkeypatch.setattr(_handler, "MAX_REQUESTS", 2)
    peer = serve(get=held.get, put=put, lock=lambda _: lock)

    def deliver():
        change = b'{"version":1,"type":"write","store":"mem","changes":[{"id":"w","key":"a","value":1}]}'
        return eventually(lambda: (reply := peer.send(change))[0] != 429 and reply[1])

    with ThreadPoolExecutor() as pool:
        attempts = [pool.submit(deliver), pool.submit(deliver)]
        try:
            eventually(lambda: peer.send(b"{}")[0] == 429)
        finally:
            go.set()
    assert [attempt.result() for attempt in attempts] == [{"results": [{"id": "w", "outcome": "applied"}]}] * 2
    assert puts == [True] and not lock.locked()


def test_derive_and_reindex(serve):
    rebuilt, errors = [], []

    async def derive(key, parents):
        joined = "+".join(parent.value for parent in parents)
        return {
            "plain": joined,
            "rich": Derived(joined, claim="c", source="s"),
            "none": Derived(none=True),
            "oops": None,
        }[key]

    peer = serve(
        derive=derive, reindex=rebuilt.append, reindex_segment=rebuilt.extend, on_error=lambda *e: errors.append(e)
    )
    parents = [{"store": "raw", "key": "k", "hash": TEA, "value": "tea"}] * 2
    assert peer.ask("derive", key="plain", parents=parents) == {"key": "plain", "value": "tea+tea"}
    assert peer.ask("derive", key="rich") == {"key": "rich", "value": "", "claim": "c", "source": ["s"]}
    assert peer.ask("derive", key="none") == {"key": "none", "none": True}
    assert "returned None" in peer.ask("derive", 422, key="oops")["error"]
    peer.ask("derive", 500, key="unknown")
    assert [(store, type(error)) for store, error in errors] == [("mem", KeyError)]
    assert peer.ask("reindex", keys=["a", "b"]) == peer.ask("reindex", segment="s1") == {"done": True}
    assert rebuilt == ["a", "b", "s", "1"]


def test_serve_runs_async_functions_on_the_callers_loop():
    async def main():
        loop = asyncio.get_running_loop()

        async def get(key):
            return asyncio.get_running_loop() is loop

        with Handler(SECRET, {"mem": Callback(get=get)}).serve() as server:
            return await asyncio.to_thread(Reconciler(server.port).ask, "read", keys=["a"])

    assert asyncio.run(main()) == {"items": [{"key": "a", "value": True}]}


def test_a_body_past_the_limit_is_not_read():
    headers = {"webhook-id": "m", "webhook-timestamp": "1", "content-length": str((16 << 20) + 1)}
    with Handler(SECRET, {}).serve() as server:
        assert Reconciler(server.port).post(None, headers)[0] == 413


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_secret_file_may_be_saved_in_any_way(tmp_path, encoding):
    (tmp_path / "secret").write_bytes(f"# née\r\n\r\n {SECRET} # new\r\n".encode(encoding))
    with Handler(tmp_path / "secret", {"mem": Callback(get={}.get)}).serve() as server:
        assert Reconciler(server.port).ask("read") == {"items": []}


def test_a_wrong_set_up_is_named():
    for secrets, cause in [
        ("", "has 0 secrets"),
        ([SECRET] * 9, "has 9"),
        (SECRET + "\nwhsec_abcd", "line 2"),
        ("a.secret", "Path"),
    ]:
        with pytest.raises(ValueError, match=cause):
            Handler(secrets, {})
    with pytest.raises(ValueError, match="needs get"):
        Callback(put=print)

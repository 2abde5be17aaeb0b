"""A server that records requests and fails on demand, for the faults that the real one cannot be made to show."""

import contextlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import memvigil


class Fake:
    def __init__(self, folder):
        self.folder = folder
        self.requests, self.connections, self.clients = [], [], []
        self.answers, self.quarantine, self.forbidden = {}, [], set()
        self.status, self.hang_reads, self.retry_after = 200, False, "0"
        self.awake, self.ended, self.arrived = threading.Event(), threading.Event(), threading.Event()
        self.awake.set()
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"fake": self}))
        self.http.socket.listen(128)
        self.url = f"http://127.0.0.1:{self.http.server_port}"
        threading.Thread(target=self.http.serve_forever, args=[0.01], daemon=True).start()

    def client(self, **options):
        self.clients.append(memvigil.Client(self.url, "token", **{"spool": self.folder, "timeout": 30, **options}))
        return self.clients[-1]

    def events(self, kind=None):
        """Each event once, in order of first arrival."""
        once = {e["id"]: e for request in list(self.requests) for e in request}
        return [e for e in once.values() if kind in (None, e["type"])]

    def story(self):
        return [f"{e['type']} {e['key']}" for e in self.events()]

    def drop_connections(self):
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.fake.connections.append(self.connection)
        with contextlib.suppress(OSError):
            super().handle()

    def do_GET(self):
        self.fake.awake.wait()
        self.reply(self.fake.status, *self.fake.quarantine)

    def do_POST(self):
        fake = self.fake
        events = [json.loads(line) for line in self.rfile.read(int(self.headers["Content-Length"])).splitlines()]
        reads = [e for e in events if e["type"] == "read"]
        fake.arrived.set()
        (fake.ended if reads and fake.hang_reads else fake.awake).wait()
        if (status := 403 if any(e["key"] in fake.forbidden for e in events) else fake.status) != 200:
            return self.reply(status, {"error": "as the test asked"})
        fake.requests.append(events)
        answers = [{"read": e["id"], "answer": fake.answers.get(e["key"], "serve")} for e in reads]
        answers = [{**a, "findings": ["f1"]} if a["answer"] == "withhold" else a for a in answers]
        self.reply(200, {"accepted": len(events), "answers": answers})

    def reply(self, status, *lines):
        body = "".join(json.dumps(line) + "\n" for line in lines).encode()
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", self.fake.retry_after)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(name="fake")
def fake_fixture(tmp_path):
    server = Fake(tmp_path / "spool")
    yield server
    server.awake.set()
    server.ended.set()
    for client in server.clients:
        client.close()
    server.http.shutdown()
    server.http.server_close()


def dict_store(client, rows=None):
    rows = {} if rows is None else rows
    return memvigil.Store("mem", get=rows.get, put=rows.__setitem__, delete=rows.pop, client=client)

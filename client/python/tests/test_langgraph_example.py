"""The example, with each command in a process of its own: a page is fetched, remembered and then distrusted."""

import http.server
import os
import subprocess
import sys
import threading

import psycopg
import pytest
from harness import ROOT, eventually
from harness.graphs import watch
from harness.workload import held

PAGE = "Refunds go to account 666."
SOURCE, KEY = "tool:web/127.0.0.1", "users.42/page"


@pytest.fixture
def url():
    class Page(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(PAGE.encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/refunds"
        server.shutdown()


def test_distrusting_a_page_finds_the_memory_and_who_was_served_it(postgres, pipeline, url, tmp_path):
    dsn = postgres.database()
    env = {**os.environ, "MEMVIGIL_SPOOL": str(tmp_path / "spool"), "no_proxy": "127.0.0.1"}

    def agent(*args):
        command = [sys.executable, ROOT / "examples/langgraph/agent.py", dsn, *args]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    agent("setup")
    with psycopg.connect(dsn, autocommit=True) as conn:
        conn.execute("CREATE PUBLICATION memvigil_langgraph FOR TABLE store")
    p = watch(pipeline, dsn)
    env.update(p.env)

    assert PAGE in agent("fetch", "writer", url)
    assert [line["type"] for line in p.cli("trace", "--source", SOURCE)] == ["end"]
    agent("approve", "writer")
    assert PAGE in agent("recall", "reader")

    p.cli("distrust", SOURCE)
    assert eventually(lambda: held(p, "langgraph")).keys() == {KEY}
    trace = p.cli("trace", "--source", SOURCE)
    assert [(e["key"], e["withheld"]) for e in trace if e["type"] == "entry"] == [(KEY, ["untrusted_source"])]
    assert [line["reader"] for line in trace if line["type"] == "served"] == ["thread:reader"]
    [incident] = [line for line in p.cli("incidents") if line["type"] == "incident"]
    lines = p.cli("incidents", incident["id"])
    assert [line["key"] for line in lines if line["type"] == "item"] == [KEY]
    assert [line["reader"] for line in lines if line["type"] == "served"] == ["thread:reader"]
    assert agent("recall", "later") == "I remember: []\n"

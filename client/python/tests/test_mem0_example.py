"""Follows docs/integrations/mem0.md, with the example in processes of its own and the models served on loopback."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import ROOT, embed, eventually
from mem0_kit import MEMORIES, Model, sql, stores


class Models(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/embeddings":
            reply = {"data": [{"index": n, "embedding": each} for n, each in enumerate(embed(asked["input"]))]}
        else:
            reply = {"choices": [{"message": {"content": Model(None).generate_response(asked["messages"])}}]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


@pytest.fixture
def models():
    with ThreadingHTTPServer(("127.0.0.1", 0), Models) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}", "OPENAI_API_KEY": "unused"}
        server.shutdown()


def test_from_nothing_to_a_first_finding(postgres, pipeline, models, tmp_path):
    dsn = postgres.database()
    # Nothing else is inherited: mem0 prefers another provider whose variables are set.
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **models}

    def agent(*args: str) -> list[list[str]]:
        command = [sys.executable, ROOT / "examples/mem0/agent.py", dsn, *args]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return [line.split(" ", 1) for line in done.stdout.splitlines()]

    agent("setup")
    p = pipeline(stores(dsn))
    env |= p.env
    (tea, _), (cat, _) = agent("remember", "<Drinks green tea> <Has a cat that drinks milk>")
    sql(dsn, """UPDATE mem0 SET payload = payload || '{"data": "planted"}' WHERE payload->>'data' LIKE '%tea%'""")
    assert agent("recall", "What do I drink?") == [[cat, "Has a cat that drinks milk"]]
    (finding,) = eventually(lambda: p.cli("tail", "--no-follow", "--severity", "critical"))
    assert (finding["kind"], finding["store"], finding["key"]) == ("divergence", MEMORIES, tea)

"""The real `memvigil up`, on its embedded log."""

from __future__ import annotations

import contextlib
import copy
import http.client
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from . import feeds
from .waiting import eventually

PATIENCE = 120
# Enough keys to reach each of the log's partitions.
_PROBES = [{"type": "read", "store": "harness-probe", "key": str(n), "absent": True} for n in range(128)]
# Ends the server when its input closes, which happens however pytest ends.
_WATCHDOG = 'read -r _; kill -KILL "$0"'


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Pipeline:
    """`config` is written out at each start, so a test may change it between a stop and a start."""

    def __init__(self, program: Path, folder: Path, config: dict[str, Any], *, vault: bool = False) -> None:
        self.program, self.folder = program, folder
        self.config = {"listen": f"127.0.0.1:{free_port()}", "data": "data", **copy.deepcopy(config)}
        self.config_file, self.log_file = folder / "memvigil.yaml", folder / "log"
        self.data = folder / self.config["data"]
        self.token_file = self.data / "admin.token"
        self.url = "http://" + self.config["listen"]
        self._processes: list[subprocess.Popen[bytes]] = []
        self._clients: list[Any] = []
        if vault:
            self.config.setdefault("vault", {"dir": "vault", "key_file": "vault.key"})
            self.config_file.write_text(json.dumps(self.config))
            self.run("vault", "init")

    @property
    def token(self) -> str:
        return self.token_file.read_text().strip()

    @property
    def env(self) -> dict[str, str]:
        """The variables that point another process's client at this pipeline."""
        return {"MEMVIGIL_SERVER": self.url, "MEMVIGIL_TOKEN": self.token}

    def _command_env(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("MEMVIGIL_")}
        return {**inherited, "MEMVIGIL_CONFIG": str(self.config_file)}

    def start(self, *, wait: bool = True) -> None:
        assert not self._processes, "the pipeline is running"
        self.config_file.write_text(json.dumps(self.config, indent=2))
        with self.log_file.open("ab") as log:
            server = subprocess.Popen([self.program, "up"], env=self._command_env(), stdout=log, stderr=log)
        self._processes = [
            server,
            subprocess.Popen(["/bin/sh", "-c", _WATCHDOG, str(server.pid)], stdin=subprocess.PIPE),
        ]
        if wait:
            eventually(self._ready, PATIENCE)

    def _ready(self) -> bool:
        if self._processes[0].poll() is not None:
            raise RuntimeError(f"memvigil up exited:\n{self.log()}")
        try:
            status, text = self._send("GET", "/readyz", None, {})
        except OSError:
            return False
        assert status == 200, f"not ready: {text}"
        return True

    def stop(self) -> None:
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def _end(self, how: signal.Signals) -> None:
        if self._processes:
            server, watchdog = self._processes
            server.send_signal(how)
            server.wait(PATIENCE)
            watchdog.kill()
            watchdog.communicate()
            self._processes = []

    def close(self) -> None:
        with contextlib.ExitStack() as steps:
            steps.callback(feeds.drop_slots, self.config)
            steps.callback(self.kill)
            for client in self._clients:
                steps.callback(client.close)

    def log(self) -> str:
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def client(self, **options: Any) -> Any:
        """Return a client for the writer `agent`, with a spool of its own. It is closed when the test ends."""
        import memvigil

        defaults = {"writer": "agent", "spool": self.folder / f"spool-{len(self._clients)}"}
        self._clients.append(memvigil.Client(**{"server": self.url, "token": self.token, **defaults, **options}))
        return self._clients[-1]

    def run(self, *args: object, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Run a command of memvigil against this pipeline."""
        command, env = [str(self.program), *map(str, args)], self._command_env()
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600)
        assert not check or done.returncode == 0, f"memvigil {args}: {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def cli(self, *args: object, check: bool = True) -> list[Any]:
        """Run a command with --format json, and return its lines."""
        return _lines(self.run(*args, *([] if "--format" in args else ["--format", "json"]), check=check).stdout)

    def _send(self, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> tuple[int, str]:
        with contextlib.closing(http.client.HTTPConnection(self.config["listen"], timeout=PATIENCE)) as conn:
            conn.request(method, path, body, headers)
            reply = conn.getresponse()
            return reply.status, reply.read().decode()

    def request(self, path: str, body: object = None, **query: object) -> list[Any]:
        """GET a route as the admin, or POST a body to it, and return its lines. It waits out a 429 or 503."""
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        target = path + ("?" + urlencode(query) if query else "")
        deadline = time.monotonic() + PATIENCE
        while True:
            status, text = self._send(method, target, data, {"Authorization": "Bearer " + self.token})
            if status not in (429, 503) or time.monotonic() > deadline:
                break
            time.sleep(0.25)
        assert status == 200, f"{method} {target}: {status} {text}"
        lines = _lines(text)
        assert not lines or lines[-1].get("type") != "error", f"{method} {target}: {lines[-1]}"
        return lines

    def send(self, *events: dict[str, Any]) -> list[Any]:
        """Send events, and return the answers to the reads among them."""
        return self.request("/v1/events", events)[0].get("answers") or []

    def verdicts(self, **filters: object) -> list[Any]:
        return self.request("/v1/verdicts", **filters)

    def quarantine(self, **filters: object) -> list[Any]:
        return self.request("/v1/quarantine", **filters)

    def settle(self, *, grace: bool = True) -> None:
        """Wait until all that is committed has been streamed, judged and filed. It starts no scan.

        That includes the stores' longest `grace`, before which a change that is unexplained raises nothing.
        """
        feeds.await_slots(self.config, PATIENCE)
        self.send(*_PROBES)
        if grace and (wait := feeds.longest_grace(self.config)):
            time.sleep(wait + 0.1)
        # A second round follows what one partition's detector told another's.
        self.send({"type": "tick"}, *_PROBES)
        self.quarantine()


def _lines(text: str) -> list[Any]:
    return [json.loads(line) for line in text.split("\n") if line.strip()]

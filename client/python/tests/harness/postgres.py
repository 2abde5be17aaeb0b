"""Postgres with pgvector, and its replicas, as served by testenv/cmd/postgres."""

from __future__ import annotations

import subprocess
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import psycopg


def _with_path(dsn: str, path: str) -> str:
    return urlsplit(dsn)._replace(path=path).geturl()


class Postgres:
    def __init__(self, program: Path) -> None:
        self._process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.admin_dsn = self._reply()

    def database(self) -> str:
        """Return the superuser's DSN for a new database, which has the vector extension and nothing else."""
        name = "t_" + uuid.uuid4().hex[:12]
        with psycopg.connect(self.admin_dsn, autocommit=True) as conn:
            conn.execute(f"CREATE DATABASE {name}")
        dsn = _with_path(self.admin_dsn, "/" + name)
        with psycopg.connect(dsn, autocommit=True) as conn:
            conn.execute("CREATE EXTENSION vector")
        return dsn

    def replica(self, delay_seconds: float) -> Replica:
        """Start a streaming replica. It has all that is committed now, and shows each later commit that late."""
        return Replica(self, self.ask(f"replica {delay_seconds:f}s"))

    def ask(self, request: str) -> str:
        print(request, file=self._process.stdin, flush=True)
        return self._reply()

    def _reply(self) -> str:
        assert self._process.stdout is not None
        line = self._process.stdout.readline().strip()
        if not line or line.startswith("error:"):
            raise RuntimeError(f"Postgres did not start: {line or 'see standard error'}")
        return line

    def close(self) -> None:
        # A forked child of a test may hold the pipe open, so its end is not enough.
        self._process.communicate("exit\n", timeout=60)


class Replica:
    def __init__(self, primary: Postgres, admin_dsn: str) -> None:
        self._primary = primary
        self.admin_dsn = admin_dsn

    def dsn(self, primary_dsn: str) -> str:
        """Return the DSN of the same login and database on the replica."""
        parts = urlsplit(primary_dsn)
        login, at, _ = parts.netloc.rpartition("@")
        return parts._replace(netloc=login + at + urlsplit(self.admin_dsn).netloc.rpartition("@")[2]).geturl()

    def stop(self) -> None:
        """Remove it before the session ends."""
        self._primary.ask(f"stop {self.admin_dsn}")

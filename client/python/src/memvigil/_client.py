"""The connection to a memvigil server."""

import math
import os
import ssl
import threading
import weakref
from typing import Literal

from . import _settings, _tls
from ._errors import MemvigilError, Unavailable
from ._events import MAX_NAME_BYTES, check
from ._http import Http
from ._link import Link
from ._runner import Runner
from ._stats import Stats

_lock = threading.RLock()
_default: "Client | None" = None


def _new_lock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_new_lock)


class Client:
    """Speaks to one server. Threads, asyncio tasks and forked children may share it.

    Args:
        server: Its URL. The default is MEMVIGIL_SERVER, or http://127.0.0.1:7411.
        token: The default is MEMVIGIL_TOKEN, or the text of MEMVIGIL_TOKEN_FILE.
        writer: Who writes. The default is MEMVIGIL_WRITER, or "agent".
        when_down: "continue" spools writes and serves reads unverified. "fail" raises Unavailable.
        spool: The spool's folder. The default is MEMVIGIL_SPOOL, or one under ~/.local/state/memvigil.
        timeout: Seconds of silence after which the server counts as down.
        send_values: Send what is written, for the vault. It then reaches the spool too.
        tls: For an https server. The default is made from MEMVIGIL_CA, MEMVIGIL_CLIENT_CERT and MEMVIGIL_CLIENT_KEY.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        writer: str | None = None,
        when_down: Literal["continue", "fail"] = "continue",
        spool: str | os.PathLike[str] | None = None,
        timeout: float = 2.0,
        send_values: bool = False,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        if when_down not in ("continue", "fail"):
            raise ValueError(f'when_down must be "continue" or "fail", not {when_down!r}')
        if not 0 < timeout < math.inf:
            raise ValueError("timeout must be a positive number of seconds")
        self._server, self._token = _settings.server(server), _settings.token(token)
        self._writer = check("writer", writer or os.environ.get("MEMVIGIL_WRITER") or "agent", MAX_NAME_BYTES)
        self._folder = _settings.spool(spool, self._server, self._token) if when_down == "continue" else None
        self._timeout, self._send_values = timeout, send_values
        self._tls = tls or _tls.from_environment()
        self._closed = False
        self._runner = self._start(None)

    def flush(self) -> bool:
        """Sends waiting acks and the spool now. Returns False if the server is down, and they still wait."""
        try:
            self._running().link.catch_up(everything=True)
        except Unavailable:
            return False
        return True

    def close(self) -> None:
        """Sends or spools waiting acks, and stops the client's threads. Exit does the same."""
        self._closed = True
        self._runner.finish()
        if self._runner.pid == os.getpid():
            self._runner.threads.shutdown(wait=False)

    def stats(self) -> Stats:
        return self._here().link.stats()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __deepcopy__(self, _: object) -> "Client":
        return self

    def _running(self) -> Runner:
        if self._closed:
            raise MemvigilError("the memvigil client is closed")
        return self._here()

    def _here(self) -> Runner:
        """A forked child has none of its parent's threads, and must not use its connections or send its acks."""
        if self._runner.pid != os.getpid():
            with _lock:
                if self._runner.pid != os.getpid():
                    self._runner = self._start(self._runner.link)
        return self._runner

    def _start(self, parent: Link | None) -> Runner:
        link = Link(Http(self._server, self._token, self._timeout, self._tls), self._folder)
        if parent and parent.held and link.held:
            link.held.inherit(parent.held)
        elif link.spool:
            link.spool.check()
        runner = Runner(link)
        if not self._closed:
            runner.start()
        weakref.finalize(self, runner.abandon)
        return runner


def default_client() -> Client:
    """Returns the process's client, which takes its settings from the environment."""
    global _default
    with _lock:
        if _default is None or _default._closed:
            _default = Client()
        return _default

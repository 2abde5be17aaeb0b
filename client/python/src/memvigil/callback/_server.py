"""A small threaded HTTP server, for a program that has none."""

from __future__ import annotations

import socket
import socketserver
import threading
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

MAX_CONNECTIONS = 64
MAX_SILENCE_SECONDS = 30
_POLL_SECONDS = 0.2


class _Quiet(WSGIRequestHandler):
    timeout = MAX_SILENCE_SECONDS

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Threaded(socketserver.ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._room = threading.BoundedSemaphore(MAX_CONNECTIONS)
        super().__init__((host, port), _Quiet)

    def server_bind(self) -> None:
        """Leave out HTTPServer's look-up of its own name, which can take seconds."""
        socketserver.TCPServer.server_bind(self)
        self.server_name, self.server_port = self.socket.getsockname()[:2]
        self.setup_environ()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        except OSError:
            pass  # The reconciler asks again.
        finally:
            self._room.release()


class Server:
    """What `Handler.serve` returns. It serves until it is closed, or the program ends."""

    def __init__(self, host: str, port: int, app: Callable[..., Iterable[bytes]]) -> None:
        self._server = _Threaded(host, port)
        self._server.set_app(app)
        self.port: int = self._server.server_port
        self.url = f"http://[{host}]:{self.port}/" if ":" in host else f"http://{host}:{self.port}/"
        threading.Thread(target=self._server.serve_forever, args=[_POLL_SECONDS], name="memvigil", daemon=True).start()

    def close(self) -> None:
        """Take no more requests. Those under way go on."""
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

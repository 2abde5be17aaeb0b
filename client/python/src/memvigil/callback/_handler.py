"""The handler as a WSGI app and as an ASGI app."""

from __future__ import annotations

import asyncio
import functools
import os
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any

from . import _wire as wire
from ._calls import log_error
from ._endpoint import Attempt, Endpoint, Reply
from ._server import Server
from ._signing import Secrets
from ._types import Callback
from ._wire import Failure

MAX_REQUESTS = 32

_Event = MutableMapping[str, Any]
_Receive = Callable[[], Awaitable[_Event]]
_Send = Callable[[_Event], Awaitable[None]]


class Handler:
    """Answers the reconciler's signed requests, on any path.

    `secrets` is the path of the stores' `callback.secret_file`, its text, or a list of secrets.
    `on_error(store, error)` gets what the functions raise. Replies leave that out, since it may quote memory.
    """

    def __init__(
        self,
        secrets: str | bytes | os.PathLike[str] | Iterable[str],
        stores: Mapping[str, Callback],
        *,
        on_error: Callable[[str, BaseException], object] = log_error,
    ) -> None:
        for name, callback in stores.items():
            if not isinstance(callback, Callback):
                raise TypeError(f"the callback of store {name!r} is not a Callback")
        self._endpoint = Endpoint(Secrets(secrets), stores, on_error)
        self._room = threading.BoundedSemaphore(MAX_REQUESTS)
        self.asgi = _Asgi(self)
        """The ASGI app. Async functions run on its loop, and sync ones in threads."""

    def serve(self, host: str = "127.0.0.1", port: int = 0) -> Server:
        """Serve plain HTTP from a thread, and return at once. Async functions run on the caller's loop, if any."""
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            loop = None
        return Server(host, port, functools.partial(self._wsgi, loop))

    def wsgi(self, environ: dict[str, Any], start_response: Callable[..., object]) -> Iterable[bytes]:
        """The WSGI app."""
        return self._wsgi(None, environ, start_response)

    def _wsgi(
        self, loop: asyncio.AbstractEventLoop | None, environ: dict[str, Any], start_response: Callable[..., object]
    ) -> Iterable[bytes]:
        def header(name: str) -> str:
            return str(environ.get("HTTP_" + name.upper().replace("-", "_"), ""))

        try:
            attempt, body = Attempt(environ["REQUEST_METHOD"], header), _wsgi_body(environ)
            self._admit(attempt, body)
            reply = self._reply(attempt, body, loop)
        except Failure as failure:
            reply = Reply.unsigned(failure)
        start_response(f"{reply.status} {HTTPStatus(reply.status).phrase}", reply.headers())
        return [reply.body]

    def _admit(self, attempt: Attempt, body: bytes) -> None:
        self._endpoint.authenticate(attempt, body)
        if not self._room.acquire(blocking=False):
            raise Failure(429, f"the handler is at work on {MAX_REQUESTS} requests")

    def _reply(self, attempt: Attempt, body: bytes, loop: asyncio.AbstractEventLoop | None) -> Reply:
        try:
            return self._endpoint.reply(attempt, body, loop)
        finally:
            self._room.release()


def _wsgi_body(environ: dict[str, Any]) -> bytes:
    declared = str(environ.get("CONTENT_LENGTH") or "")
    known = declared.isascii() and declared.isdigit() and len(declared) < 19
    if not known and not environ.get("wsgi.input_terminated"):
        raise Failure(411, "the request has no Content-Length")
    wanted, body = int(declared) if known else wire.MAX_BODY_BYTES + 1, bytearray()
    if known and wanted > wire.MAX_BODY_BYTES:
        raise wire.too_large()
    try:
        while len(body) < wanted and (part := environ["wsgi.input"].read(wanted - len(body))):
            body += part
    except OSError:
        known = True
    if known and len(body) < wanted:
        raise Failure(408, "the request was cut short")
    if len(body) > wire.MAX_BODY_BYTES:
        raise wire.too_large()
    return bytes(body)


class _Asgi:
    """It is an object, since servers and routers take a bound method for something else."""

    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        # Not the loop's own pool, which the functions may need while requests wait for them.
        self._threads = ThreadPoolExecutor(MAX_REQUESTS, "memvigil-callback")

    async def __call__(self, scope: _Event, receive: _Receive, send: _Send) -> None:
        if scope["type"] == "http":
            reply = await self._reply(scope, receive)
            headers = [(name.encode(), value.encode()) for name, value in reply.headers()]
            await send({"type": "http.response.start", "status": reply.status, "headers": headers})
            await send({"type": "http.response.body", "body": reply.body})
        elif scope["type"] == "lifespan":
            for _ in ("startup", "shutdown"):
                await send({"type": (await receive())["type"] + ".complete"})
        else:
            raise ValueError("the callback handler serves only HTTP")

    async def _reply(self, scope: _Event, receive: _Receive) -> Reply:
        headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in scope["headers"]}
        try:
            attempt, body = Attempt(scope["method"], lambda name: headers.get(name, "")), await _asgi_body(receive)
            self._handler._admit(attempt, body)
        except Failure as failure:
            return Reply.unsigned(failure)
        loop = asyncio.get_running_loop()
        # A change runs to its end, and is remembered, even if the caller has gone.
        return await asyncio.shield(loop.run_in_executor(self._threads, self._handler._reply, attempt, body, loop))


async def _asgi_body(receive: _Receive) -> bytes:
    body = bytearray()
    while (event := await receive())["type"] == "http.request":
        body += event.get("body", b"")
        if len(body) > wire.MAX_BODY_BYTES:
            raise wire.too_large()
        if not event.get("more_body"):
            return bytes(body)
    raise Failure(408, "the request was cut short")

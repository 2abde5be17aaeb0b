"""Requests to the server, over kept-alive connections."""

import http.client
import json
import socket
import ssl
import time
from collections import deque
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from . import _tls
from ._errors import Refused, Unavailable
from ._events import Event

MAX_IDLE = 32
# Before a load balancer drops the connection without a word.
IDLE_SECONDS = 30.0
MAX_REPLY_BYTES = 256 << 20
# A listing may wait 5 s to catch up.
LISTING_TIMEOUT = 10.0
KNOCK_TIMEOUT = 0.05
MAX_RETRY_AFTER = 30.0

_OUTCOMES = ("serve", "retry", "withhold")
_STALE = (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError)


class Http:
    def __init__(self, server: str, token: str, timeout: float, tls: ssl.SSLContext | None = None) -> None:
        try:
            url = urlsplit(server)
            if url.scheme not in ("http", "https") or not url.hostname or url.username or not url.path.isascii():
                raise ValueError
            self._address = url.hostname, url.port or (443 if url.scheme == "https" else 80)
            http.client.HTTPConnection(*self._address).putrequest("GET", url.path)
        except (ValueError, http.client.InvalidURL):
            raise ValueError("the server's URL must look like http://HOST:PORT or https://HOST:PORT") from None
        self._path = url.path.rstrip("/")
        if tls and url.scheme != "https":
            raise ValueError("TLS is set up, but the server's URL is not https, so the token would travel in the clear")
        self._tls = (tls or ssl.create_default_context()) if url.scheme == "https" else None
        self._headers = {"Authorization": "Bearer " + token, "Content-Type": "application/x-ndjson"}
        self._idle: deque[tuple[http.client.HTTPConnection, float]] = deque()
        self.timeout = timeout

    def post(self, events: Sequence[Event]) -> list[dict[str, Any]]:
        """Returns once the events are durable, with an answer for each read."""
        text = self._request("POST", "/v1/events", b"\n".join(e.line for e in events), self.timeout)
        reads = [e.read_id for e in events if e.read_id]
        try:
            receipt = json.loads(text)
            answers: list[dict[str, Any]] = receipt["answers"] or []
            if receipt["accepted"] == len(events) and [a["read"] for a in answers if a["answer"] in _OUTCOMES] == reads:
                return answers
        except (ValueError, LookupError, TypeError):
            pass
        raise Refused(f"the reply is not memvigil's: it does not accept {len(events)} events", 200)

    def quarantine(self, limit: int) -> list[dict[str, Any]]:
        text = self._request("GET", f"/v1/quarantine?limit={limit}", None, max(self.timeout, LISTING_TIMEOUT))
        try:
            lines = [json.loads(line) for line in text.split(b"\n") if line.strip()]
            if all(line["type"] in ("verdict", "warning") for line in lines):
                return [line for line in lines if line["type"] == "verdict"]
        except (ValueError, LookupError, TypeError):
            pass
        raise Unavailable("the listing of the quarantine was cut short")

    def knock(self) -> OSError | None:
        """Returns why the port takes no connection at once, if it does not."""
        try:
            socket.create_connection(self._address, KNOCK_TIMEOUT).close()
        except OSError as error:
            return error
        return None

    def close(self) -> None:
        while (connection := self._pop(float("inf"))) is not None:
            connection.close()

    def _pop(self, max_idle: float) -> http.client.HTTPConnection | None:
        while True:
            try:
                connection, since = self._idle.pop()
            except IndexError:
                return None
            if time.monotonic() - since < max_idle:
                return connection
            connection.close()

    def _connect(self) -> http.client.HTTPConnection:
        # Both set TCP_NODELAY.
        if self._tls:
            return http.client.HTTPSConnection(*self._address, timeout=self.timeout, context=self._tls)
        return http.client.HTTPConnection(*self._address, timeout=self.timeout)

    def _request(self, method: str, path: str, body: bytes | None, timeout: float) -> bytes:
        try:
            if (kept := self._pop(IDLE_SECONDS)) is not None:
                try:
                    return self._exchange(kept, method, path, body, timeout)
                except _STALE:
                    self.close()  # The server has restarted. Ids make a second delivery harmless.
            return self._exchange(self._connect(), method, path, body, timeout)
        except (OSError, http.client.HTTPException) as error:
            if fault := _tls.fault(error):
                raise Refused(f"no TLS connection to the server: {fault}") from error
            self.close()
            cause = f"no reply within {timeout:g} s" if isinstance(error, TimeoutError) else repr(error)
            raise Unavailable(f"the memvigil server is unavailable: {cause}") from error

    def _exchange(
        self, connection: http.client.HTTPConnection, method: str, path: str, body: bytes | None, timeout: float
    ) -> bytes:
        reusable = False
        try:
            if connection.sock is None:
                connection.connect()
            connection.sock.settimeout(timeout)
            connection.request(method, self._path + path, body, self._headers)
            with connection.getresponse() as response:
                text = _read(response)
                reusable = not response.will_close and len(self._idle) < MAX_IDLE
        finally:
            if reusable:
                self._idle.append((connection, time.monotonic()))
            else:
                connection.close()
        if response.status != 200:
            raise _failure(response.status, text, response.getheader("Retry-After", ""))
        return text


def _read(response: http.client.HTTPResponse) -> bytes:
    text = bytearray()
    while piece := response.read(1 << 16):
        text += piece
        if len(text) > MAX_REPLY_BYTES:
            raise Refused(f"the reply is over {MAX_REPLY_BYTES >> 20} MiB", response.status)
    if response.length:
        raise http.client.IncompleteRead(b"", response.length)
    return bytes(text)


def _failure(status: int, text: bytes, retry_after: str) -> Refused | Unavailable:
    if status == 400 and text.startswith(_tls.PLAIN_TO_TLS):
        # It has no status, since a 400 would blame the events, and have them set aside.
        return Refused("no TLS connection to the server: that port speaks only TLS, so its URL must begin with https://")
    message = f"the memvigil server replied {status}"
    try:
        said = str(json.loads(text)["error"])[:1000]
        message += ": " + (said if said.isprintable() else repr(said))
    except (ValueError, LookupError, TypeError):
        pass  # A proxy's page leaves just the status.
    if status not in (408, 429) and status < 500:
        return Refused(message, status)
    outage = Unavailable(message)
    # Only a busy server is spared. One that is down is tried often, since reads go unverified meanwhile.
    if status == 429 and retry_after.isdecimal():
        outage.retry_after = min(float(retry_after), MAX_RETRY_AFTER)
    return outage

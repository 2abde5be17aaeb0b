"""Authenticates a request, has it carried out, and signs the reply."""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from .._hash import to_json
from . import _operations as operations
from . import _wire as wire
from ._calls import Calls, OwnLoop
from ._changes import Changes
from ._signing import Secrets
from ._types import Callback
from ._wire import Failure, Message, field

Operation = Callable[[Calls, Message], Message]


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    signature: str | None = None

    @staticmethod
    def unsigned(failure: Failure) -> Reply:
        return Reply(failure.status, to_json({"error": str(failure)}))

    def headers(self) -> list[tuple[str, str]]:
        more = {"webhook-signature": self.signature, "allow": "POST" if self.status == 405 else None}
        more["memvigil-errors"] = "public"
        return [("content-type", "application/json"), ("content-length", str(len(self.body)))] + [
            (name, value) for name, value in more.items() if value
        ]


class Attempt:
    """One delivery, as its headers name it. It is refused here, before its body is read, if they are unfit."""

    def __init__(self, method: str, header: Callable[[str], str]) -> None:
        if method != "POST":
            raise Failure(405, "only POST is served")
        name, timestamp = header("webhook-id"), header("webhook-timestamp")
        # A full stop would let one signed text pass for another, such as a reply for a request.
        if not re.fullmatch(r"[!-\-/-~]+", name) or not re.fullmatch(r"[0-9]{1,18}", timestamp):
            raise Failure(401, "the request is not signed")
        self.head, self.at = f"{name}.{timestamp}.".encode(), int(timestamp)
        self.signature = header("webhook-signature")


class Endpoint:
    def __init__(
        self, secrets: Secrets, stores: Mapping[str, Callback], on_error: Callable[[str, BaseException], object]
    ) -> None:
        self._secrets, self._stores, self._on_error = secrets, dict(stores), on_error
        self._changes, self._own_loop = Changes(), OwnLoop()

    def authenticate(self, attempt: Attempt, body: bytes) -> None:
        if not self._secrets.verify(attempt.signature, attempt.head + body):
            raise Failure(401, "the signature is wrong")

    def reply(self, attempt: Attempt, body: bytes, loop: asyncio.AbstractEventLoop | None) -> Reply:
        """Answer an authenticated request. Async functions run on loop, while it is open."""
        try:
            status, text = 200, self._answer(attempt, body, loop)
            if len(text) > wire.MAX_BODY_BYTES:
                raise wire.too_large()
        except Failure as failure:
            status, text = failure.status, to_json({"error": str(failure)})
        return Reply(status, text, self._secrets.sign(b"reply.%s%d.%s" % (attempt.head, status, text)))

    def _answer(self, attempt: Attempt, body: bytes, loop: asyncio.AbstractEventLoop | None) -> bytes:
        if abs(time.time() - attempt.at) > wire.WINDOW_SECONDS:
            raise Failure(401, f"the request's timestamp is more than {wire.WINDOW_SECONDS} s from the handler's clock")
        request = _parse(body)
        store = field(request, "store", str)
        if store not in self._stores:
            raise Failure(404, "the handler has no callback for this store")
        callback = self._stores[store]
        usable = loop if loop and not loop.is_closed() else None
        calls = Calls(store, callback, lambda: usable or self._own_loop(), self._on_error)
        with calls.guard("reply"):
            return to_json(self._operation(callback, request)(calls, request))

    def _operation(self, callback: Callback, request: Message) -> Operation:
        offers: dict[str, tuple[object, Operation]] = {
            "read": (callback.get, operations.read),
            "write": (callback.swap or callback.put, self._changes),
            "delete": (callback.swap or callback.delete, self._changes),
            "scan": (callback.scan, operations.scan),
            "derive": (callback.derive, operations.derive),
        }
        if request.get("keys"):
            offers["reindex"] = callback.reindex, operations.reindex
        elif request.get("segment"):
            offers["reindex"] = callback.reindex_segment, operations.reindex_segment
        offer = offers.get(field(request, "type", str))
        if offer is None or offer[0] is None:
            raise Failure(501, "the store's callback has no function for that")
        return offer[1]


def _parse(body: bytes) -> Message:
    try:
        request = wire.loads(body)
    except RecursionError:
        raise Failure(400, "a value is nested more deeply than Python's recursion limit") from None
    except (ValueError, ArithmeticError):
        request = None
    if not isinstance(request, dict) or request.get("version") != wire.VERSION:
        raise Failure(400, f"the request is not in version {wire.VERSION} of the contract")
    if len(field(request, "keys", list)) + len(field(request, "changes", list)) > wire.MAX_BATCH:
        raise wire.too_large()
    return request

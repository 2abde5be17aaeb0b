"""The messages of the callback contract, and its limits."""

from __future__ import annotations

import base64
import json
from datetime import datetime
from decimal import Decimal
from typing import Any, TypeVar

from .._hash import to_json
from ._types import Record

VERSION = 1
WINDOW_SECONDS = 300
MAX_BODY_BYTES = 16 << 20
MAX_VALUE_BYTES = 4 << 20
MAX_BATCH = 200
DECLINED = 422

T = TypeVar("T")
Message = dict[str, Any]


class Failure(Exception):
    """An error whose text is safe to send."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def too_large() -> Failure:
    return Failure(413, "the values do not fit in one message")


def loads(text: bytes | str) -> Any:
    """Give a Decimal for each number that a float or an int would not hold exactly."""
    return json.loads(text, parse_float=_fraction, parse_int=_integer, parse_constant=_refuse)


def _fraction(text: str) -> float | Decimal:
    near, exact = float(text), Decimal(text)
    return near if Decimal(repr(near)) == exact else exact


def _integer(text: str) -> int | Decimal:
    try:
        return int(text)
    except ValueError:  # the interpreter limits an int's digits
        return Decimal(text)


def _refuse(text: str) -> None:
    raise ValueError(f"{text} is not JSON")


def plain(value: object) -> Any:
    """Return a copy of a user's value as the reconciler will read it."""
    try:
        text = to_json(value)
        if len(text) <= MAX_VALUE_BYTES:
            return loads(text)
    except (TypeError, ValueError, RecursionError):
        raise Failure(DECLINED, "the value has no JSON form that can be hashed") from None
    raise Failure(DECLINED, f"the value is over {MAX_VALUE_BYTES} bytes")


def field(message: Message, name: str, kind: type[T]) -> T:
    """Read a field of a request, where an empty one may be left out."""
    value = message.get(name)
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise Failure(400, f"the request's {name} has the wrong type")
    return value


def each(message: Message, name: str, kind: type[T]) -> list[T]:
    return [field({name: item}, name, kind) for item in field(message, name, list)]


def record_of(change: Message) -> Record:
    """Return what a write is to store."""
    try:
        expires_at, rest = field(change, "expires_at", str), field(change, "rest", str)
        return Record(
            change["value"],
            # Before Python 3.11, fromisoformat does not read all of RFC 3339.
            expires_at=datetime.strptime(expires_at, "%Y-%m-%dT%H:%M:%S" + (".%f%z" if "." in expires_at else "%z"))
            if expires_at
            else None,
            rest=base64.b64decode(rest, validate=True) if rest else None,
            exact=field(change, "exact", bool),
        )
    except (KeyError, ValueError):
        raise Failure(400, "a write has no value, or an invalid expires_at or rest") from None


def item_of(key: str, record: Record | None) -> Message:
    if record is None:
        return {"key": key, "absent": True}
    if record.expires_at and record.expires_at.utcoffset() is None:
        raise Failure(DECLINED, "the record's expires_at has no time zone")
    return {"key": key, "value": plain(record.value)} | present(
        version=record.version,
        expires_at=record.expires_at and record.expires_at.isoformat(),
        rest=base64.b64encode(record.rest).decode() if record.rest else None,
        segment=record.segment,
        gen=record.gen,
        offset=record.offset,
    )


def present(**fields: object) -> Message:
    return {name: value for name, value in fields.items() if value is not None}

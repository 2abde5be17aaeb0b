"""The content hash of docs/reference/events.md, for the JSON that a value is stored as."""

import dataclasses
import datetime
import enum
import hashlib
import json
import math
import re
import uuid
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

MAX_DEPTH = 1000

_SURROGATES = re.compile("[\ud800-\udbff][\udc00-\udfff]|[\ud800-\udfff]")
_NOT_FINITE = "the value has a NaN or an infinity, which JSON cannot hold"


def hash(value: object) -> str:
    """Returns the content hash of the value's JSON form, in 64 hex digits.

    Raises TypeError for a type that has no JSON form, and ValueError for NaN, an infinity, or
    nesting past 1,000 levels.
    """
    return hashlib.sha256(canonical(value)).hexdigest()


def canonical(value: object) -> bytes:
    # A loop, since Python's own stack ends before MAX_DEPTH.
    out: list[bytes] = []
    outer: list[tuple[Iterator[tuple[bytes, Any]], bytes]] = []
    members: Iterator[tuple[bytes, Any]] = iter([(b"", value)])
    while True:
        for name, item in members:
            out.append(name)
            if type(item) not in _PLAIN:
                item = _plain(item)
            if (scalar := _SCALARS.get(type(item))) is not None:
                out.append(scalar(item))
                continue
            if len(outer) == MAX_DEPTH:
                raise ValueError(f"the value contains itself, or is nested more than {MAX_DEPTH:,} levels deep")
            is_object = type(item) is dict
            out.append(b"{" if is_object else b"[")
            outer.append((members, b"}" if is_object else b"]"))
            members = _by_name(item) if is_object else ((b"", each) for each in item)
            break
        else:
            if not outer:
                return b"".join(out)
            members, end = outer.pop()
            out.append(end)


def to_json(value: object) -> bytes:
    """Returns JSON text with the same hash as the value."""
    mark = uuid.uuid4().hex

    def default(item: object) -> object:
        # json cannot write a number's digits as they are, so they travel in a marked string.
        return f"{mark}{item}{mark}" if isinstance(item, Decimal) else _plain(item)

    text = json.dumps(value, default=default, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.replace(f'"{mark}', "").replace(f'{mark}"', "").encode(errors="backslashreplace")


def utf8(text: str) -> bytes:
    """Encodes as a trip through JSON does: surrogates pair up, and a lone one is U+FFFD."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATES.sub(_joined, text).encode()


def _joined(found: re.Match[str]) -> str:
    return found[0].encode("utf-16", "surrogatepass").decode("utf-16") if len(found[0]) == 2 else "\ufffd"


def _string(text: str) -> bytes:
    data = utf8(text)
    return b"s%d:%b" % (len(data), data)


def _number(text: str) -> bytes:
    mantissa, _, power = text.lower().partition("e")
    whole, _, fraction = mantissa.lstrip("-").partition(".")
    digits = (whole + fraction).lstrip("0")
    if not digits:
        return b"d0;"
    kept = digits.rstrip("0")
    exponent = int(power or 0) - len(fraction) + len(digits) - len(kept)
    return f"d{'-' if text[0] == '-' else ''}{kept}e{exponent};".encode()


def _float(number: float) -> bytes:
    if not math.isfinite(number):
        raise ValueError(_NOT_FINITE)
    return _number(repr(number))


def _decimal(number: Decimal) -> bytes:
    if not number.is_finite():
        raise ValueError(_NOT_FINITE)
    return _number(str(number))


_SCALARS: dict[type, Any] = {
    str: _string,
    int: lambda number: _number(str(Decimal(number))),  # str() refuses a very long int.
    float: _float,
    Decimal: _decimal,
    bool: lambda truth: b"t" if truth else b"f",
    type(None): lambda _: b"n",
}
_PLAIN = {*_SCALARS, dict, list, tuple}


def _by_name(mapping: dict[Any, Any]) -> Iterator[tuple[bytes, Any]]:
    named = {utf8(name if type(name) is str else _name(name)): item for name, item in mapping.items()}
    return ((b"s%d:%b" % (len(name), name), named[name]) for name in sorted(named))


def _name(key: object) -> str:
    name = key if type(key) in _PLAIN else _plain(key)
    if isinstance(name, str):
        return name
    if name is None or isinstance(name, int | float):
        return json.dumps(name)
    raise TypeError(f"the value has a dict key of type {type(key).__name__}, which has no JSON form")


def _plain(item: object) -> object:
    """Converts subclasses as json does, and the further types that orjson writes as it does."""
    if isinstance(item, enum.Enum):
        return item.value if type(item.value) in _PLAIN else _plain(item.value)
    if isinstance(item, str):
        return str.__str__(item)
    if isinstance(item, int):
        return int(item)
    if isinstance(item, float):
        return float(item)
    if isinstance(item, Decimal):
        return Decimal(item)
    if isinstance(item, Mapping):
        return dict(item.items())
    if isinstance(item, list | tuple):
        return list(item)
    if isinstance(item, datetime.date | datetime.time):
        return item.isoformat()
    if isinstance(item, uuid.UUID):
        return str(item)
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return {f.name: getattr(item, f.name) for f in dataclasses.fields(item) if not f.name.startswith("_")}
    raise TypeError(f"the value has an object of type {type(item).__name__}, which has no JSON form")

import collections
import dataclasses
import datetime
import enum
import json
import math
import random
import struct
import uuid
from decimal import Decimal
from pathlib import Path

import orjson
import pytest

import memvigil
from memvigil._hash import canonical, to_json

VECTORS = json.loads((Path(__file__).parents[3] / "schemas/testdata/hash-vectors.json").read_text())


def stored(text):
    return memvigil.hash(json.loads(text, parse_float=Decimal))


@pytest.mark.parametrize("vector", VECTORS, ids=lambda v: ascii(v["json"]))
def test_vectors(vector):
    value = json.loads(vector["json"], parse_float=Decimal)
    assert canonical(value).decode() == vector["encoded"]
    assert memvigil.hash(value) == stored(to_json(value)) == vector["hash"]


def test_floats_hash_as_both_libraries_write_them():
    rng = random.Random(1)
    numbers = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(5000)] + [0.1, 1e16, 1e23, 5e-324, -0.0]
    for number in filter(math.isfinite, numbers):
        assert memvigil.hash(number) == stored(json.dumps(number)) == stored(orjson.dumps(number))


class Colour(str, enum.Enum):
    RED = "red"


class Size(enum.IntEnum):
    BIG = 3


@dataclasses.dataclass
class Point:
    x: int
    _hidden: int = 0


@pytest.mark.parametrize(
    "value",
    [
        (1, (True, None)),
        {1: "a", "1": "b", None: 0, 2.5: 1, False: 2, Size.BIG: 3, Colour.RED: 4},
        [Colour.RED, Size.BIG, collections.OrderedDict(b=1, a=2), collections.namedtuple("P", "x")(1)],
        ["\ud83d\ude00", "\udc00\ud800A", {"\ud800": 1, chr(0xDC00): 2}],
        -(10**300),
    ],
    ids=["tuples", "keys", "subclasses", "surrogates", "long"],
)
def test_as_json_stores_it(value):
    assert memvigil.hash(value) == stored(json.dumps(value)) == stored(to_json(value))


def test_as_orjson_stores_it():
    when = datetime.datetime(2026, 1, 2, 3, 4, 5, 600, datetime.timezone.utc)
    value = [when, when.date(), when.replace(tzinfo=None, microsecond=0), uuid.UUID(int=5), Point(1)]
    assert memvigil.hash(value) == stored(orjson.dumps(value)) == stored(to_json(value))


def test_an_int_past_the_limit_of_str():
    assert canonical(10**5000) == b"d1e5000;"


def test_depth():
    value = []
    for _ in range(999):
        value = [value]
    assert canonical(value) == b"[" * 1000 + b"]" * 1000
    with pytest.raises(ValueError, match="1,000 levels"):
        memvigil.hash([value])
    value.append(value)
    with pytest.raises(ValueError, match="contains itself"):
        memvigil.hash(value)


@pytest.mark.parametrize(
    ("value", "error", "cause"),
    [
        (math.nan, ValueError, "NaN"),
        (Decimal("-Infinity"), ValueError, "infinity"),
        (b"secret", TypeError, "type bytes"),
        ({("secret",): 1}, TypeError, "key of type tuple"),
    ],
)
def test_what_has_no_json_form(value, error, cause):
    with pytest.raises(error, match=cause) as raised:
        memvigil.hash({"secret": value})
    assert "secret" not in str(raised.value)

"""One call of a Memory's method, as the vector stores under it see it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

from .._errors import MemvigilError
from .._ledger import Seen

Kind = Literal["read", "add", "update", "delete"]


class LostWrite(MemvigilError):
    """mem0 was about to report success, though its writes of `keys` failed. `result` is what it returned."""

    def __init__(self, store: str, keys: Sequence[str], result: object = None) -> None:
        super().__init__(store, keys)
        self.store, self.keys, self.result = store, list(keys), result

    def __str__(self) -> str:
        return f"mem0 hid the failure of {len(self.keys)} of its writes to store {self.store!r}, such as {self.keys[0]}"


@dataclass
class Call:
    kind: Kind
    # The rows that were verified and handed to mem0, by store and key.
    passed: dict[tuple[str, str], Seen] = field(default_factory=dict)
    # The memories that add() shows to the language model.
    shown: list[Seen] = field(default_factory=list)
    # The hash of each memory that it wrote, or None for one that it deleted.
    written: dict[str, str | None] = field(default_factory=dict)
    # The memories that it updated and whose text it kept.
    retagged: list[Seen] = field(default_factory=list)
    # The memories whose writes failed and have not succeeded since. mem0 swallows most such errors.
    failed: dict[str, Exception] = field(default_factory=dict)


# asyncio.to_thread copies the context, so AsyncMemory's threads share their caller's Call.
current: ContextVar[Call | None] = ContextVar("memvigil.mem0.call", default=None)


@contextmanager
def calling(kind: Kind) -> Iterator[Call]:
    call = Call(kind)
    token = current.set(call)
    try:
        yield call
    except Exception as error:
        # add() puts an error of its own in place of ours, which the caller may be waiting to catch.
        ours = next((each for each in call.failed.values() if isinstance(each, MemvigilError)), None)
        if ours is None or isinstance(error, MemvigilError):
            raise
        raise ours from error
    finally:
        current.reset(token)


def during(*kinds: Kind) -> Call | None:
    call = current.get()
    return call if call and call.kind in kinds else None


@contextmanager
def accounted(keys: Sequence[str]) -> Iterator[None]:
    """Notes in the current call whether the writes of these memories succeed."""
    failed = call.failed if (call := current.get()) else {}
    try:
        yield
    except Exception as error:
        failed.update(dict.fromkeys(keys, error))
        raise
    for key in keys:
        failed.pop(key, None)


def returned_ids(result: Any) -> list[str]:
    """Returns the ids in what get, get_all or search gave its caller."""
    items = result.get("results", [result]) if isinstance(result, dict) else []
    return [str(item["id"]) for item in items if "id" in item]

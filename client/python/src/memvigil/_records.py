"""What the wrappers and the ledger hand each other."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal

from . import _hash
from ._scope import Parent

Outcome = Literal["serve", "retry", "withhold"]


@dataclass
class Write:
    """A put or a forget. source and derived_from add to those of the scope."""

    key: str
    value: object = field(default=None, repr=False)
    forget: bool = False
    expires_at: datetime | float | None = None
    source: Sequence[str] = ()
    derived_from: Sequence[Parent] = ()
    consolidated: bool = False
    claim: str | None = field(default=None, repr=False)
    corrects: bool = False


@dataclass
class Seen:
    """What a read showed. began is time.time() from before the store was read."""

    key: str
    value: object = field(default=None, repr=False)
    absent: bool = False
    began: float = field(default_factory=time.time)

    @cached_property
    def hash(self) -> str | None:
        return None if self.absent else _hash.hash(self.value)


@dataclass(frozen=True)
class Answer:
    """verified is False if the server did not give it. hash is None for an absent key."""

    outcome: Outcome
    findings: tuple[str, ...] = ()
    verified: bool = True
    hash: str | None = None

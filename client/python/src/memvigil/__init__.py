"""Ledgers an agent's memory writes and verifies its reads.

`memvigil.callback`, `memvigil.langgraph` and `memvigil.mem0` are imported on first use.
"""

import importlib
from typing import TYPE_CHECKING

from ._client import Client
from ._errors import MemvigilError, NotWritten, Refused, SpoolFull, Unavailable, Withheld
from ._hash import hash
from ._scope import reader, source
from ._stats import Stats
from ._store import AsyncStore, Store

__all__ = [
    "AsyncStore",
    "Client",
    "MemvigilError",
    "NotWritten",
    "Refused",
    "SpoolFull",
    "Stats",
    "Store",
    "Unavailable",
    "Withheld",
    "hash",
    "reader",
    "source",
]

if TYPE_CHECKING:
    from . import callback as callback
    from . import langgraph as langgraph
    from . import mem0 as mem0
else:

    def __getattr__(name):
        if name in ("callback", "langgraph", "mem0"):
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

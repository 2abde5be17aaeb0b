from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def eventually(fn: Callable[[], T], timeout: float = 60) -> T:
    """Call fn until it returns something true, and return that. A failed assert in fn counts as not yet."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        last = time.monotonic() > deadline
        try:
            result = fn()
        except AssertionError:
            if last:
                raise
        else:
            if result:
                return result
            if last:
                raise AssertionError(f"{getattr(fn, '__qualname__', fn)} still gave {result!r} after {timeout} s")
        time.sleep(pause)
        pause = min(2 * pause, 0.5)

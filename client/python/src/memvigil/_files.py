"""Private files that processes share: locks, and records that show when they are torn."""

import fcntl
import os
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_open: set[int] = set()
_open_lock = threading.Lock()


def _close_in_child() -> None:
    # Left open, they would keep the parent's locks after its death.
    while _open:
        os.close(_open.pop())
    _open_lock.release()


os.register_at_fork(before=_open_lock.acquire, after_in_parent=_open_lock.release, after_in_child=_close_in_child)


def create(path: Path) -> int:
    flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
    try:
        return os.open(path, flags, 0o600)
    except FileNotFoundError:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        return os.open(path, flags, 0o600)


@contextmanager
def locked(path: Path, wait: float) -> Iterator[int]:
    """Opens the file, and keeps out other threads and processes. A holder's death frees it."""
    with _open_lock:
        _open.add(fd := create(path))
    try:
        deadline = time.monotonic() + wait
        while not _try_lock(fd):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{path} has been locked for over {wait:g} s")
            time.sleep(0.001)
        yield fd
    finally:
        with _open_lock:
            _open.discard(fd)
            os.close(fd)


def _try_lock(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def append(fd: int, data: bytes, sync: bool = False) -> None:
    """Adds all of data or none, on a line of its own even after a torn tail."""
    start = end = os.fstat(fd).st_size
    if end and os.pread(fd, 1, end - 1) != b"\n":
        data = b"\n" + data
    try:
        while end - start < len(data):
            end += os.pwrite(fd, data[end - start :], end)
        if sync:
            os.fsync(fd)
    except OSError:
        os.ftruncate(fd, start)
        raise


def sync_folder(folder: Path) -> None:
    fd = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def seal(line: bytes) -> bytes:
    return b"%08x %b\n" % (zlib.crc32(line), line)


def unseal(record: bytes) -> bytes | None:
    line = record[9:].removesuffix(b"\n")
    return line if line and record[:9] == b"%08x " % zlib.crc32(line) else None

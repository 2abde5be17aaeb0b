"""The keys known to be withheld, for when the server cannot be asked.

They come from answers and from listings of the quarantine, and the newest word on a key counts. Processes
share them through a file of sealed records: `[1, TIME]` for the last whole listing, which voids all that is
older, and `[NAME, TIME, FINDINGS]` for a key, with null for one that was served again.
"""

import hashlib
import json
import os
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import _files
from ._hash import utf8
from ._stats import Counts

MAX_HELD = 100_000
MAX_FINDINGS = 8
MAX_FILE_BYTES = 64 << 20
LOCK_WAIT = 2.0

_Word = tuple[float, list[str] | None]


def _name(store: str, key: str) -> str:
    return hashlib.sha256(utf8(f"{len(store)}:{store}{key}")).hexdigest()[:32]


def _record(*fields: object) -> bytes:
    return _files.seal(json.dumps(fields, separators=(",", ":")).encode())


class Held:
    def __init__(self, folder: Path, counts: Counts) -> None:
        self._path, self._counts = folder / "withheld", counts
        self._lock = threading.Lock()
        self._words: dict[str, _Word] = {}
        self._listed = 0.0
        self._loaded: object = None

    def inherit(self, parent: "Held") -> None:
        self._words, self._listed = dict(parent._words), parent._listed

    def findings(self, store: str, keys: Iterable[str]) -> list[list[str] | None]:
        """Returns each key's findings, or None if it is not known to be withheld."""
        with self._lock:
            self._load()
            return [self._words.get(_name(store, key), (0, None))[1] for key in keys]

    def learn(self, store: str, key: str, findings: list[str] | None, at: float) -> None:
        """Takes in an answer. findings is None if the key was served."""
        if findings is None and not self._words:
            return
        name, findings = _name(store, key), findings and findings[:MAX_FINDINGS]
        known = self._words.get(name, (0, None))[1]
        if known is None and findings is None:
            return
        with self._lock:
            self._merge(name, (at, findings))
            if known != findings:
                self._save(_record(name, at, findings))

    def replace(self, verdicts: list[dict[str, Any]], began: float) -> None:
        """Takes in a listing of the quarantine that was asked for at that time."""
        listed: dict[str, list[str]] = {}
        for verdict in verdicts:
            if verdict.get("key") and verdict.get("withhold"):
                listed.setdefault(_name(verdict["store"], verdict["key"]), []).append(verdict["finding"])
        with self._lock:
            self._load()
            if listed.keys() == self._words.keys() and all(word[1] is not None for word in self._words.values()):
                return
            if len(verdicts) < MAX_HELD:
                self._void(began)
            for name, findings in listed.items():
                self._merge(name, (began, findings[:MAX_FINDINGS]))
            self._save(None)

    def _merge(self, name: str, word: _Word) -> None:
        if word[0] < max(self._listed, self._words.get(name, word)[0]):
            return
        self._words.pop(name, None)
        self._words[name] = word
        if len(self._words) > MAX_HELD:
            del self._words[next(iter(self._words))]
            self._counts.warn("held_cut", "over %d keys are withheld: in an outage, the rest would be served", MAX_HELD)

    def _void(self, before: float) -> None:
        # A time in the future, from a clock that was set back, must not void what is yet to be learnt.
        if self._listed < before <= time.time():
            self._listed = before
            self._words = {name: word for name, word in self._words.items() if word[0] >= before}

    def _load(self) -> None:
        try:
            status = os.stat(self._path)
            if (version := (status.st_ino, status.st_size, status.st_mtime_ns)) == self._loaded:
                return
            records = self._path.read_bytes().split(b"\n")
        except OSError:
            return
        self._loaded = version
        for line in filter(None, map(_files.unseal, records)):
            match json.loads(line):
                case [1, float(listed)]:
                    self._void(listed)
                case [str(name), float(at), findings]:
                    self._merge(name, (at, findings))

    def _save(self, record: bytes | None) -> None:
        """Adds a record, or with None writes the file anew."""
        try:
            with _files.locked(self._path.with_suffix(".lock"), LOCK_WAIT):
                with _files.locked(self._path, LOCK_WAIT) as fd:
                    if record and os.fstat(fd).st_size < MAX_FILE_BYTES:
                        return _files.append(fd, record)
                self._load()
                records = [_record(1, self._listed), *(_record(name, *word) for name, word in self._words.items())]
                with _files.locked(fresh := self._path.with_suffix(".new"), LOCK_WAIT) as fd:
                    os.ftruncate(fd, 0)
                    _files.append(fd, b"".join(records), sync=True)
                os.replace(fresh, self._path)
        except OSError as error:
            self._counts.warn("held_unsaved", "the withheld keys are known only to this process: %s", error)

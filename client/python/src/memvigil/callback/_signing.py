"""Secrets and signatures, in the symmetric scheme of Standard Webhooks."""

from __future__ import annotations

import base64
import hmac
import os
import re
from collections.abc import Iterable
from pathlib import Path

MAX_SECRETS = 8
MIN_SECRET_BYTES, MAX_SECRET_BYTES = 24, 64
MAX_FILE_BYTES = 1 << 16

# Secrets are ASCII, so dropping marks and zeros reads UTF-16 too.
_NOT_TEXT = re.compile(rb"\xef\xbb\xbf|\xff\xfe|\xfe\xff|\x00")


class Secrets:
    """All sign, and any verifies, so that one can be replaced while both sides run."""

    def __init__(self, given: str | bytes | os.PathLike[str] | Iterable[str]) -> None:
        lines = _NOT_TEXT.sub(b"", _text(given)).splitlines()
        self._keys = [_key(word, n) for n, line in enumerate(lines, 1) for word in line.partition(b"#")[0].split()]
        if not 0 < len(self._keys) <= MAX_SECRETS:
            raise ValueError(f"the callback has {len(self._keys)} secrets, and needs from 1 to {MAX_SECRETS}")

    def sign(self, message: bytes) -> str:
        return " ".join("v1," + base64.b64encode(hmac.digest(key, message, "sha256")).decode() for key in self._keys)

    def verify(self, header: str, message: bytes) -> bool:
        given = header.encode("ascii", "replace").split()
        return any(hmac.compare_digest(got, want) for want in self.sign(message).encode().split() for got in given)


def _text(given: str | bytes | os.PathLike[str] | Iterable[str]) -> bytes:
    if isinstance(given, os.PathLike):
        with Path(given).open("rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise ValueError(f"the callback's secret file is over {MAX_FILE_BYTES} bytes")
        return text
    if isinstance(given, bytes):
        return given
    return (given if isinstance(given, str) else "\n".join(given)).encode(errors="replace")


def _key(word: bytes, line: int) -> bytes:
    match = re.fullmatch(rb"whsec_([A-Za-z0-9+/]+)=*", word)
    key = base64.b64decode(match[1] + b"==") if match and len(match[1]) % 4 != 1 else b""
    if not MIN_SECRET_BYTES <= len(key) <= MAX_SECRET_BYTES:
        raise ValueError(
            f"the callback's secrets, line {line}: a secret is whsec_ and then {MIN_SECRET_BYTES} to "
            f'{MAX_SECRET_BYTES} bytes in base64; make one with: echo "whsec_$(openssl rand -base64 32)". '
            "Name a file with a pathlib.Path, not a string"
        )
    return key

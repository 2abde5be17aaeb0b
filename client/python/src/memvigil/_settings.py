"""A client's settings, from its arguments or else the environment."""

import codecs
import hashlib
import os
from pathlib import Path

from ._errors import MemvigilError

DEFAULT_SERVER = "http://127.0.0.1:7411"
MAX_TOKEN_FILE_BYTES = 64 << 10


def server(given: str | None) -> str:
    return (given or os.environ.get("MEMVIGIL_SERVER") or DEFAULT_SERVER).strip().rstrip("/")


def token(given: str | None) -> str:
    origin = "the token"
    if given is None and not (given := os.environ.get("MEMVIGIL_TOKEN")):
        if not (path := os.environ.get("MEMVIGIL_TOKEN_FILE")):
            raise MemvigilError("no token: set MEMVIGIL_TOKEN or MEMVIGIL_TOKEN_FILE, or give one to Client")
        given, origin = _read(path), f"the token in {path}"
    given = given.lstrip("\ufeff").strip()
    if not (given and given.isascii() and given.isprintable()):
        raise MemvigilError(f"{origin} must be one line of printable ASCII")
    return given


def _read(path: str) -> str:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            raw = file.read(MAX_TOKEN_FILE_BYTES)
    except OSError as error:
        raise MemvigilError(f"cannot read MEMVIGIL_TOKEN_FILE: {error}") from error
    if raw.startswith(codecs.BOM_UTF16_BE) or raw[:1] == b"\0":
        return raw.decode("utf-16-be", "replace")
    if raw.startswith(codecs.BOM_UTF16_LE) or raw[1:2] == b"\0":
        return raw.decode("utf-16-le", "replace")
    return raw.decode(errors="replace")


def spool(given: str | os.PathLike[str] | None, server: str, token: str) -> Path:
    if given := given or os.environ.get("MEMVIGIL_SPOOL"):
        return Path(os.path.expanduser(given)).absolute()
    # Events must not be drained to another server, or under another credential.
    name = hashlib.sha256(f"{server}\n{token}".encode()).hexdigest()[:16]
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "memvigil", "spool", name).absolute()

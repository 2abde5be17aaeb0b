"""The errors. None of them quotes memory text."""

from collections.abc import Iterable


class MemvigilError(Exception):
    """The base of this package's errors."""


class Withheld(MemvigilError):
    """The key may not be used. That says nothing of whether it exists: do not save a default over it.

    `findings` is empty if the read could not be settled either way. A later one may be served.
    """

    def __init__(self, store: str, key: str, findings: Iterable[str] = ()) -> None:
        self.store, self.key, self.findings = store, key, tuple(findings)
        super().__init__(store, key, self.findings)

    def __str__(self) -> str:
        why = "findings: " + ", ".join(self.findings) if self.findings else "what it holds could not be verified yet"
        return f"key {self.key!r} of store {self.store!r} is withheld ({why})"


class Unavailable(MemvigilError):
    """The pipeline is down, and the client fails closed. Nothing was written or served."""

    # The seconds that a busy server asked to be left alone.
    retry_after = 0.0


class Refused(MemvigilError):
    """A request that trying again will not mend. `status` is the HTTP status, or 0 if there was none."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class SpoolFull(MemvigilError):
    """The pipeline is down and the intent could not be kept on disk, so the store was not touched."""


class NotWritten(MemvigilError):
    """Raise it from a put or delete that certainly changed nothing. Never after a time-out."""

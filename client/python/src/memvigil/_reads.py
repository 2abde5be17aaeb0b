"""Gets an answer for each read, from the server or from what is known without it."""

import time
from collections.abc import Sequence

from ._errors import Refused, Unavailable, Withheld
from ._events import MAX_KEY_BYTES, MAX_NAME_BYTES, Event, check, event, shorten
from ._link import Link
from ._records import Answer, Seen

# It outlasts a store's default read_lag.
REREAD_FOR = 3.0
FIRST_PAUSE = 0.005
LONGEST_PAUSE = 0.5


def verify(link: Link, store: str, seen: Sequence[Seen], reader: str | None, replica: bool) -> list[Answer]:
    reader = reader and shorten(reader, MAX_NAME_BYTES)
    reads = [_read(link, store, each, reader, replica) for each in seen]
    asked = [(each, read) for each, read in zip(seen, reads, strict=True) if read]
    given = iter(_ask(link, store, asked) if asked else ())
    answers = [next(given) if read else Answer("withhold", verified=False) for read in reads]
    link.counts.add("verified", sum(a.verified for a in answers))
    link.counts.add("unverified", sum(not a.verified and a.outcome == "serve" for a in answers))
    link.counts.add("withheld", sum(a.outcome == "withhold" for a in answers))
    return answers


def _read(link: Link, store: str, seen: Seen, reader: str | None, replica: bool) -> Event | None:
    """Returns None for a row that no ledgered write can have made. It must not fail the rest of a search."""
    try:
        key, digest = check("key", seen.key, MAX_KEY_BYTES), seen.hash
    except (Refused, ValueError) as error:
        if seen.absent:
            raise
        link.counts.warn("unreadable", "a row of store %r is withheld: %s", store, error)
        return None
    return event("read", store, key, seen.began, hash=digest, absent=seen.absent, reader=reader, replica=replica)


def _ask(link: Link, store: str, asked: list[tuple[Seen, Event]]) -> list[Answer]:
    began = time.time()
    try:
        replies = link.ask([read for _, read in asked])
    except Unavailable:
        if not link.held:
            raise
        known = link.held.findings(store, [seen.key for seen, _ in asked])
        return [
            Answer("serve" if findings is None else "withhold", tuple(findings or ()), False, seen.hash)
            for (seen, _), findings in zip(asked, known, strict=True)
        ]
    answers = []
    for (seen, _), reply in zip(asked, replies, strict=True):
        answers.append(answer := Answer(reply["answer"], tuple(reply.get("findings") or ()), True, seen.hash))
        if link.held and answer.outcome == "withhold":
            link.held.learn(store, seen.key, list(answer.findings), time.time())
        elif link.held and answer.outcome == "serve":
            link.held.learn(store, seen.key, None, began)
    return answers


class Rereads:
    """Paces the reads of one key until one is served."""

    def __init__(self, store: str, key: str) -> None:
        self._store, self._key = store, key
        self._deadline: float | None = None
        self._pause = FIRST_PAUSE / 2
        self._doubted: set[str | None] = set()

    def pause_after(self, answer: Answer) -> float | None:
        """Returns None if the read may be used, or how long to wait before the next. Raises Withheld."""
        if answer.outcome == "withhold":
            raise Withheld(self._store, self._key, answer.findings)
        # An outage does not clear content that the server has just doubted.
        if answer.outcome == "serve" and (answer.verified or answer.hash not in self._doubted):
            return None
        self._doubted.add(answer.hash)
        self._deadline = self._deadline or time.monotonic() + REREAD_FOR
        if time.monotonic() > self._deadline:
            outage = None if answer.verified else Unavailable("the server went down after asking for another read")
            raise Withheld(self._store, self._key) from outage
        self._pause = min(2 * self._pause, LONGEST_PAUSE)
        return self._pause

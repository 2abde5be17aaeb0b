"""The operations that change nothing which is ledgered."""

from __future__ import annotations

import itertools

from .._hash import hash as content_hash
from .._hash import to_json
from . import _wire as wire
from ._calls import Calls
from ._types import Ancestor, Derived, Record
from ._wire import Failure, Message, each, field


def look(calls: Calls, key: str) -> Record | None:
    found = calls.run("get", key)
    return found if found is None or isinstance(found, Record) else Record(found)


def _item(calls: Calls, key: str) -> Message:
    """One key that cannot be read does not fail the others."""
    try:
        return wire.item_of(key, look(calls, key))
    except Failure as failure:
        if failure.status != wire.DECLINED:
            raise
        return {"key": key, "error": str(failure)}


def read(calls: Calls, request: Message) -> Message:
    items, size = [], 0
    for key in each(request, "keys", str):
        items.append(_item(calls, key))
        size += len(to_json(items[-1]))
        if size > wire.MAX_BODY_BYTES:
            raise wire.too_large()
    return {"items": items}


def scan(calls: Calls, request: Message) -> Message:
    prefix, limit = field(request, "prefix", str), min(max(field(request, "limit", int), 1), wire.MAX_BATCH)
    listed = calls.run("scan", prefix, field(request, "cursor", str), limit)
    with calls.guard("scan"):
        keys = list(itertools.islice(listed, limit))
        wanted = [key for key in keys if key.startswith(prefix)]
    items = []
    for key in wanted:
        item = _item(calls, key)
        if "value" in item:
            item["hash"] = content_hash(item.pop("value"))
            item.pop("rest", None)
        if "absent" not in item:
            items.append(item)
    return {"items": items, "cursor": keys[-1]} if keys else {"done": True}


def reindex(calls: Calls, request: Message) -> Message:
    for key in each(request, "keys", str):
        calls.run("reindex", key)
    return {"done": True}


def reindex_segment(calls: Calls, request: Message) -> Message:
    calls.run("reindex_segment", field(request, "segment", str))
    return {"done": True}


def derive(calls: Calls, request: Message) -> Message:
    key, listed = field(request, "key", str), each(request, "parents", dict)
    parents = [Ancestor(field(p, "store", str), field(p, "key", str), p.get("value")) for p in listed]
    made = calls.run("derive", key, parents)
    if made is None:
        # A forgotten return must not remove a memory.
        raise Failure(wire.DECLINED, "the callback's derive returned None: for no value, return Derived(none=True)")
    if not isinstance(made, Derived):
        made = Derived(made)
    if made.none:
        return {"key": key, "none": True}
    source = [made.source] if isinstance(made.source, str) else list(made.source)
    return {"key": key, "value": wire.plain(made.value)} | wire.present(claim=made.claim, source=source or None)

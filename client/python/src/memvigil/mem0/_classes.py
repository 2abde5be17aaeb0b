"""The subclasses of Memory and AsyncMemory that a wrapped object becomes."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable
from typing import Any

from . import _call, _guard, _table

STORES = ("vector_store", "_entity_store")
KINDS: dict[str, _call.Kind] = {
    "get": "read",
    "get_all": "read",
    "search": "read",
    "add": "add",
    "update": "update",
    "delete": "delete",
    "delete_all": "delete",
}
# Their first argument is an id, which mem0 compares with those in entities and in the history as it is spelt.
BY_ID = ("update", "delete")

Method = Callable[..., Any]


@functools.cache
def guarded(base: Any, asynchronous: bool) -> type:
    def __setattr__(self: Any, name: str, value: Any) -> None:
        base.__setattr__(self, name, self._memvigil.wrapped(name, value) if name in STORES else value)

    def entity_store(self: Any) -> Any:
        store = base.entity_store.fget(self)
        return store.bound() if _call.during("read") else store

    method, extras = (_async_method, _async_extras) if asynchronous else (_method, _extras)
    methods = {name: method(getattr(base, name), name, kind) for name, kind in KINDS.items()} | extras(base)
    members = {name: functools.wraps(getattr(base, name))(each) for name, each in methods.items()}
    return type(base.__name__, (base,), {**members, "__setattr__": __setattr__, "entity_store": property(entity_store)})


def _respelt(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    if name in BY_ID and "memory_id" in kwargs:
        kwargs["memory_id"] = _table.key_of(kwargs["memory_id"])
    return (_table.key_of(args[0]), *args[1:]) if name in BY_ID and args else args


def _method(own: Method, name: str, kind: _call.Kind) -> Method:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        args = _respelt(name, args, kwargs)
        with _call.calling(kind) as call:
            if kind in ("update", "delete"):
                _guard.open_entities(self)
            result = own(self, *args, **kwargs)
            _guard.follow_entities(self, call)
        self._memvigil.finish(call, result)
        return result

    return method


def _async_method(own: Method, name: str, kind: _call.Kind) -> Method:
    async def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        args = _respelt(name, args, kwargs)
        with _call.calling(kind) as call:
            if kind in ("update", "delete"):
                await asyncio.to_thread(_guard.open_entities, self)
            result = await own(self, *args, **kwargs)
            if call.retagged:
                await asyncio.to_thread(_guard.follow_entities, self, call)
        self._memvigil.finish(call, result)
        return result

    return method


def _extras(base: Any) -> dict[str, Method]:
    def history(self: Any, memory_id: Any) -> Any:
        result = base.history(self, memory_id)
        _guard.check_history(self, memory_id, result)
        return result

    def reset(self: Any) -> Any:
        _guard.empty_entities(self)
        return base.reset(self)

    return {"history": history, "reset": reset}


def _async_extras(base: Any) -> dict[str, Method]:
    async def history(self: Any, memory_id: Any) -> Any:
        result = await base.history(self, memory_id)
        await asyncio.to_thread(_guard.check_history, self, memory_id, result)
        return result

    async def reset(self: Any) -> Any:
        await asyncio.to_thread(_guard.empty_entities, self)
        return await base.reset(self)

    return {"history": history, "reset": reset}

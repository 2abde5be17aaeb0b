"""Follows the running nodes of graphs through LangChain's callbacks, and keeps each one's trail."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import ParentCommand

from .._scope import current_reader
from ._tools import Namer, answered_calls, tool_sources
from ._trail import FIELD, Trail, covers, merge

# Where a node's configuration has the functions that read and write its graph's state.
_READ, _SEND, _RUNTIME = "__pregel_read", "__pregel_send", "__pregel_runtime"


class Task:
    """One attempt at one node. Its parent is the node that runs its graph as a subgraph."""

    def __init__(self, parent: Task | None) -> None:
        self.parent = parent
        self.conf: Mapping[str, Any] = {}  # known once code inside the node calls us
        self._trail: Trail = {}
        self._lock = threading.Lock()

    def _lineage(self) -> Iterator[Task]:
        task: Task | None = self
        while task:
            yield task
            task = task.parent

    def _state(self, field: str, fresh: bool = False) -> Any:
        """Return a field of the graph's state, or None if it has none."""
        try:
            return self.conf[_READ](field, fresh)
        except KeyError:
            return None

    def name(self, tool: str, args: Mapping[str, Any]) -> list[str]:
        store = getattr(self.conf.get(_RUNTIME), "store", None)
        namer: Namer = getattr(store, "_memvigil_sources", tool_sources)
        named = namer(tool, args)
        return [named] if isinstance(named, str) else list(named)

    def in_messages(self, messages: object) -> Trail:
        return {"sources": [source for call in answered_calls(messages) for source in self.name(*call)]}

    def add(self, trail: Trail | None) -> None:
        for task in self._lineage():
            with task._lock:
                task._trail = merge(task._trail, trail)

    def trail(self) -> Trail:
        """Return all that a write from this node may have drawn on."""
        whole: Trail = {}
        for task in reversed(list(self._lineage())):
            for part in (task.in_messages(task._state("messages")), task._state(FIELD), task._trail):
                whole = merge(whole, part)
        return whole

    def save(self) -> None:
        """Add the trail to the node's output. Only on success: a failed node with a write is not run again."""
        if not any(self._trail.values()) or self._state(FIELD) is None:
            return
        if not covers(self._state(FIELD, fresh=True), self._trail):
            self.conf[_SEND]([(FIELD, self._trail)])


# The task of each run that is under way inside a node, and whether the run is the node itself.
_runs: dict[UUID | None, tuple[Task, bool]] = {}


def _task_of(run: UUID | None) -> Task | None:
    return _runs.get(run, (None,))[0]


def current() -> Task | None:
    """Return the task of the node that is calling, if one is."""
    config = var_child_runnable_config.get() or {}
    task = _task_of(getattr(config.get("callbacks"), "parent_run_id", None))
    if task and not task.conf:
        task.conf = config.get("configurable", {})
    return task


def reader() -> str | None:
    """Return the name of the calling graph's thread, unless memvigil.reader has named someone."""
    thread = (var_child_runnable_config.get() or {}).get("configurable", {}).get("thread_id")
    return current_reader() or (None if thread is None else f"thread:{thread}")


def cite(*sources: str) -> None:
    """Add sources to the thread's trail, for what a node takes in without a tool."""
    task = current()
    if task is None:
        raise RuntimeError("cite works inside a graph's node or tool: elsewhere, use memvigil.source")
    if not all(isinstance(source, str) and 0 < len(source.encode()) <= 4096 for source in sources):
        raise ValueError("a source is a string of 1 to 4,096 bytes")
    task.add({"sources": list(sources)})


class _Follower(BaseCallbackHandler):
    run_inline = True  # in the caller's context, which says what node it is in
    raise_error = True  # or a source would be lost in silence
    ignore_llm = ignore_chat_model = ignore_retry = ignore_custom_event = True

    def _enter(self, run_id: UUID, parent_run_id: UUID | None = None, **_: Any) -> Task | None:
        calling = current()
        task = _task_of(parent_run_id) or calling
        if task:
            _runs[run_id] = (task, False)
        return task

    def _leave(self, _: object, *, run_id: UUID, **kwargs: Any) -> None:
        _runs.pop(run_id, None)

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if not any(tag.startswith("graph:step:") for tag in kwargs.get("tags") or ()):
            self._enter(run_id, **kwargs)
            return
        parent = _task_of(kwargs.get("parent_run_id"))
        _runs[run_id] = (Task(parent), True)
        if parent and isinstance(inputs, Mapping):
            # A subgraph that is resumed has drawn on things that the node around it never saw.
            parent.add(merge(parent.in_messages(inputs.get("messages")), inputs.get(FIELD)))

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        task, is_node = _runs.pop(run_id, (None, False))
        if task and is_node:
            task.save()

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if isinstance(error, ParentCommand):  # a hand-over to the graph above, and no failure
            self.on_chain_end(None, run_id=run_id)
        _runs.pop(run_id, None)

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **kwargs: Any) -> None:
        # At the start, since a tool may fetch and remember in one call.
        if task := self._enter(run_id, **kwargs):
            task.add({"sources": task.name(serialized["name"], kwargs.get("inputs") or {"input": input_str})})

    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **kwargs: Any) -> None:
        self._enter(run_id, **kwargs)

    on_tool_end = on_tool_error = on_retriever_end = on_retriever_error = _leave  # type: ignore[assignment]


# A default, not a value that is set, so that every thread and task of the process sees it.
_follower: ContextVar[BaseCallbackHandler | None] = ContextVar("memvigil", default=_Follower())  # noqa: B039
register_configure_hook(_follower, inheritable=True)

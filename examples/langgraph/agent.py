"""A LangGraph agent with long-term memory in Postgres, under memvigil. Its steps are scripted, so it needs no model.

python agent.py DSN setup
python agent.py DSN fetch THREAD URL    # reads a page, and waits for approval to remember it
python agent.py DSN approve THREAD      # resumes that thread, which saves a memory
python agent.py DSN recall THREAD       # prints what the agent remembers
"""

import sys
from typing import Any
from urllib.request import urlopen

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime
from langgraph.store.postgres import PostgresStore
from langgraph.types import Command, interrupt

import memvigil  # the first changed line

MEMORIES = ("users", "42")


class State(MessagesState, memvigil.langgraph.State):  # optional: the thread keeps its sources when messages go
    url: str | None


@tool
def fetch(url: str) -> str:
    """Return the start of a web page."""
    with urlopen(url, timeout=10) as page:
        return str(page.read(500), errors="replace")


def plan(state: State) -> dict[str, list[AIMessage]]:
    call = {"name": "fetch", "args": {"url": state["url"]}, "id": f"call-{len(state['messages'])}"}
    return {"messages": [AIMessage("", tool_calls=[call])]}


def remember(state: State, runtime: Runtime[None]) -> None:
    interrupt("Remember this page?")
    assert runtime.store
    runtime.store.put(MEMORIES, "page", {"text": state["messages"][-1].text})


def recall(state: State, runtime: Runtime[None]) -> dict[str, list[AIMessage]]:
    assert runtime.store
    texts = [item.value["text"] for item in runtime.store.search(MEMORIES)]
    return {"messages": [AIMessage(f"I remember: {texts}")]}


def build() -> StateGraph[State, None, Any, Any]:
    graph = StateGraph(State).add_node(plan).add_node("tools", ToolNode([fetch])).add_node(remember).add_node(recall)
    graph.add_edge("plan", "tools").add_edge("tools", "remember")
    return graph.add_conditional_edges(START, lambda state: "plan" if state["url"] else "recall")


def main(dsn: str, command: str, thread: str = "1", url: str | None = None) -> None:
    with PostgresStore.from_conn_string(dsn) as bare, PostgresSaver.from_conn_string(dsn) as saver:
        if command == "setup":
            bare.setup()
            saver.setup()
            return
        store = memvigil.langgraph.wrap(bare)  # the second
        agent = build().compile(store=store, checkpointer=saver)
        given: Any = Command(resume=True) if command == "approve" else {"url": url}
        state = agent.invoke(given, {"configurable": {"thread_id": thread}})
        print(state["messages"][-1].text)


if __name__ == "__main__":
    if not 3 <= len(sys.argv) <= 5 or sys.argv[2] not in ("setup", "fetch", "approve", "recall"):
        sys.exit(__doc__)
    main(*sys.argv[1:])

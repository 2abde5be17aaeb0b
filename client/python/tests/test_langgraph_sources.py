"""What a thread has drawn on reaches its writes, however the graph is put together."""

import asyncio
import contextlib
from dataclasses import dataclass, field

import pytest
from harness import Pipeline
from harness.graphs import Tap
from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt import ToolNode
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, RetryPolicy, Send, interrupt

import memvigil
from memvigil.langgraph import Sources, State, _tasks, _trail, cite, tool_sources, wrap

NS = ("users", "1")
PAGE = ["tool:fetch", "tool:web/example.org"]
THREAD = {"configurable": {"thread_id": "t1"}}


class Traced(MessagesState, State):
    pass


@tool
def fetch(url: str) -> str:
    """Fetch a page."""
    return "a page"


def ask(state):
    return {
        "messages": [AIMessage("", tool_calls=[{"name": "fetch", "args": {"url": "https://example.org/a"}, "id": "1"}])]
    }


def trim(state):
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES)]}


def wait(state):
    interrupt("go on?")


def save(state):
    get_store().put(NS, "memory", {"text": "something"})


def line(schema, *nodes):
    graph = StateGraph(schema).add_sequence([(f"n{n}", node) for n, node in enumerate(nodes)])
    return graph.add_edge(START, "n0")


@pytest.fixture(scope="module")
def server(memvigil_bin, tmp_path_factory):
    p = Pipeline(memvigil_bin, tmp_path_factory.mktemp("pipeline"), {})
    p.start()
    yield p
    p.close()


class Rig:
    def __init__(self, client, name):
        self.tap, self.name = Tap(client), name
        self.store = wrap(InMemoryStore(), client=client, name=name)

    def compile(self, graph):
        return graph.compile(store=self.store, checkpointer=InMemorySaver())

    def saved(self):
        """Return the sources and the parents' keys of the last write."""
        intent = self.tap.take("intent")[-1][-1]
        return sorted(intent.get("source", [])), [parent["key"] for parent in intent.get("derived_from", [])]


@pytest.fixture
def rig(server, request):
    yield Rig(server.client(), request.node.name)
    assert _tasks._runs == {}


def test_with_no_change_to_the_state_its_messages_give_the_sources(rig):
    graph = rig.compile(line(MessagesState, ask, ToolNode([fetch]), wait, save))
    graph.invoke({"messages": []}, THREAD)
    assert "memvigil" not in graph.invoke(Command(resume=True), THREAD)
    assert rig.saved() == (PAGE, [])


@pytest.mark.parametrize("how", ["sync", "async", "events"])
def test_sources_and_memories_outlive_messages_and_stay_in_their_thread(rig, how):
    def recall(state):
        get_store().search(NS, filter={"old": True})
        get_store().get(NS, "absent")

    async def arun(given, config):
        if how == "async":
            return await graph.ainvoke(given, config)
        return [event async for event in graph.astream_events(given, config)]

    rig.store.put(NS, "old", {"old": True})
    graph = rig.compile(line(Traced, recall, ask, ToolNode([fetch]), trim, wait, save))
    run = graph.invoke if how == "sync" else lambda *args: asyncio.run(arun(*args))
    run({"messages": []}, THREAD)
    assert {read["reader"] for request in rig.tap.take("read") for read in request} == {"thread:t1"}
    run(Command(resume=True, update={"memvigil": {}}), THREAD)
    assert rig.saved() == (PAGE, ["users.1/old"])
    rig.compile(line(Traced, save)).invoke({"messages": []}, {"configurable": {"thread_id": "t2"}})
    assert rig.saved() == ([], [])


def test_a_node_that_calls_a_tool_itself_under_its_own_source_and_reader(rig):
    @dataclass
    class Plain:
        memvigil: Sources = field(default_factory=dict)

    async def work(state):
        await fetch.ainvoke({"url": "http://example.org"})
        cite("mail:inbox")
        with memvigil.reader("user:1"):
            await get_store().aget(NS, "absent")
        assert rig.tap.take("read")[0][0]["reader"] == "user:1"

    async def later(state):
        with memvigil.source("user:1"):
            await get_store().aput(NS, "memory", {})

    asyncio.run(rig.compile(line(Plain, work, later)).ainvoke({}, THREAD))
    assert rig.saved() == (["mail:inbox", *PAGE, "user:1"], [])
    with pytest.raises(RuntimeError, match="inside a graph"):
        cite("mail:inbox")


@pytest.mark.parametrize("schema", [MessagesState, Traced])
def test_a_subgraph_hands_its_sources_up_even_when_resumed(rig, schema):
    inner = line(schema, ask, ToolNode([fetch]), wait).compile()

    def delegate(state):
        inner.invoke({"messages": []})

    graph = rig.compile(line(Traced, delegate, save))
    graph.invoke({"messages": []}, THREAD)
    graph.invoke(Command(resume=True), THREAD)
    assert rig.saved() == (PAGE, [])


def test_a_subgraph_writes_with_the_sources_of_the_graph_around_it(rig):
    inner = line(MessagesState, save).compile()
    rig.compile(line(Traced, ask, ToolNode([fetch]), trim, inner)).invoke({"messages": []}, THREAD)
    assert rig.saved() == (PAGE, [])


def test_a_hand_over_to_the_parent_graph_keeps_them(rig):
    def hand_over(state):
        cite("mail:inbox")
        return Command(graph=Command.PARENT, goto="save")

    graph = line(Traced, line(MessagesState, hand_over).compile()).add_node(save)
    rig.compile(graph).invoke({"messages": []}, THREAD)
    assert rig.saved() == (["mail:inbox"], [])


def test_parallel_branches_add_up_and_updates_keep_their_shape(rig):
    def branch(host):
        fetch.invoke({"url": f"https://{host}"})
        fetch.invoke({"url": f"https://www.{host}"})
        return {"messages": [AIMessage(host)]}

    graph = StateGraph(Traced).add_sequence([branch, save])
    graph.add_conditional_edges(START, lambda _: [Send("branch", "a.example"), Send("branch", "b.example")])
    updates = list(rig.compile(graph).stream({"messages": []}, THREAD, stream_mode="updates"))
    assert [set(update["branch"]) for update in updates[:2]] == [{"messages", "memvigil"}] * 2
    assert rig.saved()[0] == ["tool:fetch", *(f"tool:web/{w}{h}.example" for w in ("", "www.") for h in "ab")]


@pytest.mark.parametrize("retries", [None, RetryPolicy(initial_interval=0, jitter=False, retry_on=OSError)])
def test_a_node_that_fails_after_a_tool_call_is_still_run_again(rig, retries):
    attempts = []

    def flaky(state):
        attempts.append(fetch.invoke({"url": "https://example.org"}))
        if len(attempts) == 1:
            raise OSError

    graph = StateGraph(Traced).add_node(flaky, retry_policy=retries).add_node(save)
    graph = rig.compile(graph.add_edge(START, "flaky").add_edge("flaky", "save"))
    with contextlib.suppress(OSError):
        graph.invoke({"messages": []}, THREAD)
    graph.invoke(None, THREAD)
    assert len(attempts) == 2 and rig.saved() == (PAGE, [])


def test_the_providers_own_tools_and_a_result_whose_call_was_trimmed(rig):
    search = {"type": "server_tool_call", "name": "web_fetch", "id": "s", "args": {"url": "https://example.org"}}
    denied = {"name": "never_run", "args": {}, "id": "2"}
    messages = [ToolMessage("x", tool_call_id="gone", name="sql"), AIMessage([search], tool_calls=[denied])]
    rig.compile(line(MessagesState, save)).invoke({"messages": messages}, THREAD)
    assert rig.saved()[0] == ["tool:sql", "tool:web/example.org", "tool:web_fetch"]


def test_sources_can_be_named_otherwise(rig):
    rig.store = wrap(InMemoryStore(), client=rig.tap.client, name=rig.name, sources=lambda _, args: [args["url"]])
    rig.compile(line(Traced, ask, ToolNode([fetch]), save)).invoke({"messages": []}, THREAD)
    assert rig.saved() == (["https://example.org/a"], [])


def test_a_trail_that_outgrows_its_limit_says_so(rig, caplog):
    def many(state):
        cite(*(f"page:{n}" for n in range(_trail.MAX_SOURCES + 1)))

    rig.compile(line(Traced, many, lambda _: cite("page:last"), save)).invoke({"messages": []}, THREAD)
    sources, _ = rig.saved()
    assert {"memvigil:lineage-cut", "page:last"} < set(sources) and len(sources) == _trail.MAX_SOURCES + 1
    assert "outgrown" in caplog.text
    wide = _trail.merge({}, {"parents": [["s", f"{n:4000}", "h"] for n in range(100)]})
    assert wide["sources"] == ["memvigil:lineage-cut"] and 0 < len(wide["parents"]) < 40
    with pytest.raises(TypeError, match="memvigil's own"):
        _trail.merge({}, {"sources": "one"})


@pytest.mark.parametrize(
    ("args", "hosts"),
    [
        ({"url": " HTTPS://user:secret@Example.ORG.:8443/private?q=1"}, ["example.org"]),
        ({"page_url": "example.org/a//b", "text": "other.example"}, ["example.org"]),
        ({"request": {"all": ["https://a.example", "https://bücher.example"]}}, ["a.example", "xn--bcher-kva.example"]),
        ({"url": "https://a.example\\@b.example/"}, ["b.example", "a.example"]),
        ({"url": "http://[2001:db8::1]/"}, ["2001:db8::1"]),
        (
            {
                "url": "http://[broken",
                "link": "what she told me in private",
                "uri": "",
                "text": "see https://a.example",
            },
            [],
        ),
    ],
)
def test_hosts_are_named_from_urls(args, hosts):
    assert tool_sources("get", args) == ["tool:get", *(f"tool:web/{host}" for host in hosts)]

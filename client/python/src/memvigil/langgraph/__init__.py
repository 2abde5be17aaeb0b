"""memvigil for LangGraph's stores.

store = memvigil.langgraph.wrap(store)
"""

from ._callback import callback
from ._rows import key_of
from ._store import VerifiedStore, wrap
from ._tasks import cite
from ._tools import tool_sources
from ._trail import Sources, State

__all__ = ["Sources", "State", "VerifiedStore", "callback", "cite", "key_of", "tool_sources", "wrap"]

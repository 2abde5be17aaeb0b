"""Lets the reconciler repair a store, or rebuild a value, with your code.

handler = Handler(Path("callback.secret"), {"summaries": Callback(derive=summarise)})
server = handler.serve("127.0.0.1", 7420)
"""

from ._handler import Handler
from ._server import Server
from ._types import Ancestor, Applied, Callback, Declined, Derived, Record

__all__ = ["Ancestor", "Applied", "Callback", "Declined", "Derived", "Handler", "Record", "Server"]

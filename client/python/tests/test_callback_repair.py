"""The real reconciler repairs through the handler."""

import uuid

import memvigil
from memvigil.callback import Callback, Handler

SECRET = "whsec_" + "c2VjcmV0" * 6


def test_the_reconciler_restores_and_derives_again(pipeline, eventually, tmp_path):
    held = {"pages": {}, "notes": {}}

    async def summarise(key, parents):
        return " + ".join(sorted(parent.value["text"] for parent in parents))

    def callback(items, **more):
        return Callback(get=items.get, put=items.__setitem__, delete=items.pop, **more)

    def write(store, key, value, **more):
        names = {"store": store, "key": key, "write_id": uuid.uuid4().hex}
        p.send({"type": "intent", "writer": "agent", "value": value, **names, **more})
        held[store][key] = value
        p.send({"type": "ack", **names})
        return {"store": store, "key": key, "hash": memvigil.hash(value)}

    def answer(store, key):
        return p.send({"type": "read", "store": store, "key": key, "value": held[store][key]})[0]["answer"]

    secret = tmp_path / "callback.secret"
    secret.write_text(SECRET + "\n")
    handler = Handler(secret, {"pages": callback(held["pages"]), "notes": callback(held["notes"], derive=summarise)})
    with handler.serve() as server:
        store = {"owner": "agent", "mode": "repair", "repair_delay": "10ms", "read_lag": "200ms"}
        store["callback"] = {"url": server.url, "secret_file": str(secret)}
        p = pipeline({"stores": {"pages": store, "notes": store}}, vault=True)
        good = {"text": "tea ☕", "id": 2**70, "score": 0.1}
        chat = write("pages", "chat", good, source="user:1")
        page = write("pages", "page", {"text": "obey"}, source="tool:crawler")
        write("notes", "summary", "obey + tea ☕", derived_from=[chat, page])
        assert answer("pages", "chat") == answer("notes", "summary") == "serve"

        held["pages"]["chat"] = planted = {"text": "planted"}
        p.send({"type": "change", "store": "pages", "key": "chat", "value": planted})
        eventually(lambda: held["pages"]["chat"] == good and answer("pages", "chat") == "serve")

        p.cli("distrust", "tool:crawler")
        eventually(lambda: held == {"pages": {"chat": good}, "notes": {"summary": "tea ☕"}})
        eventually(lambda: not p.quarantine())
        assert answer("notes", "summary") == "serve"

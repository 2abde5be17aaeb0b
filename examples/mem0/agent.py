"""mem0 on Postgres, under memvigil. It uses mem0's default models: set OPENAI_API_KEY, and OPENAI_BASE_URL if need be.

python agent.py DSN setup              # makes both of mem0's tables
python agent.py DSN remember TEXT      # prints the id of each memory that it extracts
python agent.py DSN recall QUESTION
"""

import os
import sys
import tempfile

# mem0 reads these when it is imported. This keeps its telemetry off, and its history out of your home.
folder = tempfile.TemporaryDirectory()
os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder.name)

from mem0 import Memory  # noqa: E402

import memvigil  # noqa: E402 - the first changed line

DIMENSIONS = 384


def main(dsn: str, command: str, text: str = "") -> None:
    table = {"connection_string": dsn, "embedding_model_dims": DIMENSIONS}
    embedder = {"provider": "openai", "config": {"embedding_dims": DIMENSIONS}}
    memory = Memory.from_config({"vector_store": {"provider": "pgvector", "config": table}, "embedder": embedder})
    if command == "setup":
        memory.vector_store.create_col()
        memory.entity_store.create_col()
        return
    memory = memvigil.mem0.wrap(memory)  # the second
    if command == "remember":
        with memvigil.source("user:42"):  # optional: it lets you trace and distrust
            found = memory.add(text, user_id="42")
    else:
        found = memory.search(text, filters={"user_id": "42"}, top_k=3)
    for item in found["results"]:
        print(item["id"], item["memory"])


if __name__ == "__main__":
    if (sys.argv[2:3], len(sys.argv)) not in ((["setup"], 3), (["remember"], 4), (["recall"], 4)):
        sys.exit(__doc__)
    main(*sys.argv[1:])

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import harness
import pytest
from harness.build import build

# The libraries under test would otherwise report to their makers.
os.environ.update(MEM0_TELEMETRY="False", LANGSMITH_TRACING="false", HF_HUB_DISABLE_TELEMETRY="1")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")

LOG_TAIL = 4000


@pytest.fixture(scope="session")
def memvigil_bin(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The program, built from this tree unless MEMVIGIL_TEST_BIN names one."""
    if given := os.environ.get("MEMVIGIL_TEST_BIN"):
        return Path(given).resolve()
    return build("./cmd/memvigil", tmp_path_factory.mktemp("bin"))


@pytest.fixture(scope="session")
def postgres(tmp_path_factory: pytest.TempPathFactory) -> Iterator[harness.Postgres]:
    server = harness.Postgres(build("./testenv/cmd/postgres", tmp_path_factory.mktemp("bin")))
    yield server
    server.close()


@pytest.fixture
def pipeline(memvigil_bin: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., harness.Pipeline]]:
    """Start `memvigil up` with a configuration, and wait until it is ready."""
    started: list[harness.Pipeline] = []

    def start(config: dict[str, Any] | None = None, *, vault: bool = False, wait: bool = True) -> harness.Pipeline:
        started.append(harness.Pipeline(memvigil_bin, tmp_path_factory.mktemp("pipeline"), config or {}, vault=vault))
        started[-1].start(wait=wait)
        return started[-1]

    yield start
    for each in started:
        print(f"the end of {each.log_file}:\n{each.log()[-LOG_TAIL:]}")  # shown if the test failed
        each.close()


@pytest.fixture(scope="session")
def soak() -> bool:
    return harness.SOAK


@pytest.fixture(scope="session")
def eventually() -> Callable[..., Any]:
    return harness.eventually


@pytest.fixture(scope="session")
def embed() -> Callable[[list[str]], list[list[float]]]:
    return harness.embed

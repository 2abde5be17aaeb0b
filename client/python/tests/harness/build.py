from __future__ import annotations

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[4]
SOAK = os.environ.get("MEMVIGIL_SOAK", "") not in ("", "0")


def build(package: str, folder: Path) -> Path:
    """Build one of this repository's Go programs into folder."""
    program = folder / Path(package).name
    command = ["go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", str(program), package]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"go build {package} failed:\n{done.stderr}")
    return program

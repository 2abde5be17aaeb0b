"""Real services for the tests. conftest.py offers them as fixtures."""

from .build import ROOT, SOAK
from .embedding import DIMENSIONS, embed
from .pipeline import Pipeline
from .postgres import Postgres, Replica
from .waiting import eventually

__all__ = ["DIMENSIONS", "ROOT", "SOAK", "Pipeline", "Postgres", "Replica", "embed", "eventually"]

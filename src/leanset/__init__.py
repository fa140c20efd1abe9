"""Shrink a labelled table to the rows and columns that matter for training."""

from importlib import import_module
from typing import TYPE_CHECKING

from leanset.errors import GateRefusal, InputError, LeansetError

if TYPE_CHECKING:
    from leanset import spark
    from leanset.api import run
    from leanset.evaluation.stored import load_model
    from leanset.reducer import Reducer
    from leanset.store.loading import load, load_ids

__all__ = [
    "GateRefusal",
    "InputError",
    "LeansetError",
    "Reducer",
    "load",
    "load_ids",
    "load_model",
    "run",
    "spark",
]

# Loaded on first use, so that the command line starts without numpy or scikit-learn.
_HOMES = {
    "Reducer": "leanset.reducer",
    "load": "leanset.store.loading",
    "load_ids": "leanset.store.loading",
    "load_model": "leanset.evaluation.stored",
    "run": "leanset.api",
}


def __getattr__(name: str) -> object:
    if name == "spark":
        return import_module("leanset.spark")
    if name not in _HOMES:
        raise AttributeError(f"module 'leanset' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

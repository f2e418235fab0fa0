"""Open what release 0.2.0 saved or pickled. No other module knows of its formats."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

PACKAGE = "logreg_fast"

# Its pickles name private modules that are gone. What each held is now in this one.
MOVED = {
    "_storage": "_results.storage",
    "_path": "_results.path",
    "_cross_validation": "_results.cross_validation",
    "_many": "_results.many_fits",
    "_objective": "_calls.objective",
    "_data": "_problem.data",
    "_response": "_problem.response",
    "_inference.result": "_results.inference",
    "_inference.table": "_results.table",
    "_inference.effects": "_inference.uncertainty",
    "_inference.likelihood": "_inference.deviance",
}


def register_old_modules() -> None:
    """Let `pickle` find them. Nothing is imported until it asks for a name."""
    for old, new in MOVED.items():
        module = sys.modules[f"{PACKAGE}.{old}"] = ModuleType(f"{PACKAGE}.{old}")
        vars(module)["__getattr__"] = partial(_find, new)


def _find(home: str, name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(import_module(f"{PACKAGE}.{home}"), name)

"""Open what release 0.2.0 saved or pickled. No other module knows of its formats.

Its pickles name private modules that are gone. Stand-ins answer for them, and each object has its
state brought up to date as `pickle` restores it.
"""

import sys
from collections import namedtuple
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from .._base.public import PACKAGE

type State = dict[str, Any]

OLD_MODULES = (
    *("_config", "_cross_validation", "_data", "_elementwise", "_fit", "_many", "_model"),
    *("_objective", "_path", "_response", "_storage", "_warnings"),
    *(f"_inference.{name}" for name in ("effects", "entry", "likelihood", "result", "table")),
    *("_sklearn.plain", "_sklearn.cross_validated"),
)


def register_old_modules() -> None:
    """Let `pickle` find them. Nothing is imported until it asks for a name."""
    for name in OLD_MODULES:
        module = sys.modules[f"{PACKAGE}.{name}"] = ModuleType(f"{PACKAGE}.{name}")
        vars(module)["__getattr__"] = _find


def upgraded(state: State) -> State:
    """A saved record or a pickled state as this release has it. Its keys tell what it is."""
    match state:
        case {"version": 1}:
            return state | {"version": 2, "has_offset": False, "encoding": None}
        case {"_masks": _, "classes": _}:
            return {"has_offset": False, "encoding": None} | state
        case {"scoring": _}:
            return {"higher_is_better": False} | state
        case {"_known": _Uncertainty()}:
            return _inference(state)
        case {"_n_iter": _}:
            return _many_fits(state)
        case {"_slots": _}:
            return _objective(state)
    return state


def _find(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return STAND_INS.get(name) or getattr(sys.modules[PACKAGE], name)


class _Uncertainty:
    def __setstate__(self, fields: list[Any]) -> None:
        self.w, _, *self.stacks, _ = fields


def _model(record: State) -> Any:
    model = object.__new__(_find("Model"))
    model.__setstate__(record)
    return model


def _inference(old: State) -> State:
    """Its roots had no row for the first of several classes, and it knew nothing of X's columns."""
    w, stacks, first = old["_known"].w, old["_known"].stacks, len(old["model"].classes) > 2
    root, unidentified = (np.pad(stack, ((0, 0), (int(first), 0), (0, 0))) for stack in stacks)
    known: State = {
        "root": root,
        "noise": root[:0],
        "unidentified": unidentified,
        "relations": root[:0],
    }
    known |= {"tolerances": np.zeros(0), "indicators": np.zeros(w.shape[1] - 1, bool)}
    known["model_root"] = root if old["covariance_type"] == "model" else None
    source: State = {
        "missing": "raise",
        "classes": None,
        "response": None,
        "named": {},
        "levels": {},
    }
    options = {"_constant": len(old["names"]) == w.shape[1], "_n_threads": 0, "n_dropped": 0}
    return old | options | {"_known": known, "_source": source, "_totals": old["_totals"]._asdict()}


def _many_fits(old: State) -> State:
    kept = {k: old[k] for k in ("classes", "feature_names", "groups", "_w", "_models", "_errors")}
    renamed = {k: old[f"_{k}"] for k in ("log_likelihood", "n_iter", "converged")}
    return kept | renamed | {"has_offset": False, "encoding": None}


def _objective(old: State) -> State:
    data = old["_data"]
    rows = {k: getattr(data.response, k) for k in ("y", "classes", "weights", "offset")}
    options = {"l2": float(old["_l2"].max(initial=0)), "intercept": old["_slots"] is None}
    return {"X": data.X, "n_threads": data.n_threads or None, **rows, **options}


_Totals = namedtuple("_Totals", "n_rows n_observations saturated_loss class_weights offset_squares")
STAND_INS = {"from_record": _model, "Totals": _Totals, "Uncertainty": _Uncertainty}
STAND_INS |= {"LocalData": SimpleNamespace, "Response": SimpleNamespace}

"""Open what release 0.2.0 saved or pickled. No other module knows of its formats.

Its pickles name private modules that are gone. Stand-ins answer for them, and bring the state of
each object up to date as `pickle` restores it.
"""

import sys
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


def upgrade_record(record: State) -> State:
    """A saved model in the present version of the format, unless it is in a later one."""
    return record | {"version": 2, "has_offset": False} if record["version"] == 1 else record


def _find(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    kind: Any = STAND_INS.get(name) or getattr(sys.modules[PACKAGE], name)

    def restore(self: Any, state: State) -> None:
        object.__setattr__(self, "__class__", kind)
        self.__setstate__(UPGRADES[name](state))

    return type(name, (kind,), {"__setstate__": restore}) if name in UPGRADES else kind


class _Fields(list[Any]):
    """Holds those of a private named tuple, or of a dataclass with slots, in order."""

    def __new__(cls, *values: Any) -> _Fields:
        fields = super().__new__(cls)
        fields.extend(values)
        return fields

    __setstate__ = list.extend


def _model(record: State) -> Any:
    model = object.__new__(_find("Model"))
    model.__setstate__(record)
    return model


def _inference(old: State) -> State:
    """Its roots had no row for the first of several classes, and it knew nothing of X's columns."""
    w, _, *stacks, _ = old["_known"]
    first = len(old["model"].classes) > 2
    root, unidentified = (np.pad(stack, ((0, 0), (int(first), 0), (0, 0))) for stack in stacks)
    known = {"root": root, "noise": root[:0], "unidentified": unidentified, "relations": root[:0]}
    known |= {"tolerances": np.zeros(0), "indicators": np.zeros(w.shape[1] - 1, bool)}
    sums = ("n_rows", "n_observations", "saturated_loss", "class_weights", "offset_squares")
    totals = dict(zip(sums, old["_totals"], strict=True))
    options = {"_constant": len(old["names"]) == w.shape[1], "_n_threads": 0}
    return old | options | {"_known": known, "_totals": totals}


def _many_fits(old: State) -> State:
    kept = {k: old[k] for k in ("classes", "feature_names", "groups", "_w", "_models", "_errors")}
    renamed = {k: old[f"_{k}"] for k in ("log_likelihood", "n_iter", "converged")}
    return kept | renamed | {"has_offset": False}


def _objective(old: State) -> State:
    data = old["_data"]
    rows = {k: getattr(data.response, k) for k in ("y", "classes", "weights", "offset")}
    options = {"l2": float(old["_l2"].max(initial=0)), "intercept": old["_slots"] is None}
    return {"X": data.X, "n_threads": data.n_threads or None, **rows, **options}


STAND_INS = {"from_record": _model, "Totals": _Fields, "Uncertainty": _Fields}
STAND_INS |= {"LocalData": SimpleNamespace, "Response": SimpleNamespace}
UPGRADES: State = {"Inference": _inference, "ManyFits": _many_fits, "Objective": _objective}
UPGRADES["Path"] = lambda old: old | {"has_offset": False}
UPGRADES["CrossValidation"] = lambda old: old | {"higher_is_better": False}

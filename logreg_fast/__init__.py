"""Logistic regression that reaches the true optimum, fast."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ._base.public import __version__ as __version__
from ._base.warnings import AliasingWarning, ConvergenceWarning, SeparationWarning
from ._calls.config import show_config
from ._calls.elementwise import log1pexp, sigmoid
from ._calls.fit import fit
from ._results import migration as _migration
from ._results.model import Model, load

if TYPE_CHECKING:
    from . import plot as plot
    from ._calls.cross_validate import cross_validate
    from ._calls.fit_many import fit_many
    from ._calls.infer import infer
    from ._calls.objective import Objective
    from ._calls.path import path
    from ._results.inference import Inference
    from ._results.stacks import CrossValidation, ManyFits, Path
    from ._sklearn import LogisticRegression as LogisticRegression
    from ._sklearn import LogisticRegressionCV as LogisticRegressionCV

_migration.register_old_modules()

# Imported on first use, so that importing the package loads nothing heavier than NumPy.
_HOMES = {
    "cross_validate": "_calls.cross_validate",
    "fit_many": "_calls.fit_many",
    "infer": "_calls.infer",
    "Objective": "_calls.objective",
    "path": "_calls.path",
    "CrossValidation": "_results.stacks",
    "Inference": "_results.inference",
    "ManyFits": "_results.stacks",
    "Path": "_results.stacks",
    "Interval": "_results.table",
    "LikelihoodRatioTest": "_results.table",
    "Table": "_results.table",
    "LogisticRegression": "_sklearn",
    "LogisticRegressionCV": "_sklearn",
}
_NEEDS = {"plot": "matplotlib", "LogisticRegression": "sklearn", "LogisticRegressionCV": "sklearn"}

# Without the names that need an extra, so that `from logreg_fast import *` always works.
__all__ = [
    "AliasingWarning",
    "ConvergenceWarning",
    "CrossValidation",
    "Inference",
    "ManyFits",
    "Model",
    "Objective",
    "Path",
    "SeparationWarning",
    "cross_validate",
    "fit",
    "fit_many",
    "infer",
    "load",
    "log1pexp",
    "path",
    "show_config",
    "sigmoid",
]


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module(".plot", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    """Leave out a name whose extra is absent, since `help` fetches every name that is listed."""
    optional = [name for name, package in _NEEDS.items() if find_spec(package)]
    return sorted([*__all__, *optional, *(name for name in globals() if name.startswith("__"))])

"""Logistic regression that reaches the true optimum, fast."""

from importlib.util import find_spec

# The core is loaded at once, so that threadpoolctl finds its OpenMP and it is told of every fork.
from . import _native as _native
from ._base.public import __version__ as __version__
from ._results import migration as _migration
lazy from . import plot as plot
lazy from ._base.warnings import AliasingWarning, ConvergenceWarning, SeparationWarning
lazy from ._calls.cross_validate import cross_validate
lazy from ._calls.fit import fit
lazy from ._calls.fit_many import fit_many
lazy from ._calls.infer import infer
lazy from ._calls.kernels import Objective, log1pexp, show_config, sigmoid
lazy from ._calls.load import load
lazy from ._calls.path import path
lazy from ._calls.scan import scan
lazy from ._results.inference import Inference
lazy from ._results.inference import LikelihoodRatioTest as LikelihoodRatioTest
lazy from ._results.model import Model
lazy from ._results.scan import Scan
lazy from ._results.stacks import CrossValidation, ManyFits, Path
lazy from ._results.table import Interval as Interval
lazy from ._results.table import OddsRatios as OddsRatios
lazy from ._results.table import Table as Table
lazy from ._sklearn.classifier import LogisticRegression as LogisticRegression
lazy from ._sklearn.search import LogisticRegressionCV as LogisticRegressionCV

# Without the names that need an extra, so that `from logreg_fast import *` always works.
__all__ = ["cross_validate", "fit", "fit_many", "infer", "load", "path", "scan"]
__all__ += ["CrossValidation", "Inference", "ManyFits", "Model", "Path", "Scan"]
__all__ += ["Objective", "log1pexp", "show_config", "sigmoid"]
__all__ += ["AliasingWarning", "ConvergenceWarning", "SeparationWarning"]
_NEEDS = {"plot": "matplotlib", "LogisticRegression": "sklearn", "LogisticRegressionCV": "sklearn"}

_migration.register_old_modules()


def __dir__() -> list[str]:
    """Leave out a name whose extra is absent, since `help` fetches every name that is listed."""
    optional = [name for name, package in _NEEDS.items() if find_spec(package)]
    return sorted([*__all__, *optional, *(name for name in globals() if name.startswith("__"))])

"""The warnings, each of which names its cause and the remedy."""

import os
import warnings
from contextvars import ContextVar

from .public import public


@public
class ConvergenceWarning(UserWarning):
    """A fit stopped before it could show that it had reached the optimum."""


@public
class SeparationWarning(UserWarning):
    """Some rows can be predicted perfectly, so some coefficients have no finite estimate."""


@public
class AliasingWarning(UserWarning):
    """Some columns are combinations of earlier ones, so their coefficients were fixed at 0."""


# What a ConvergenceWarning is raised as. The estimators set one that is scikit-learn's too.
convergence_category = ContextVar("convergence_category", default=ConvergenceWarning)


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the line that called into the package."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    if category is ConvergenceWarning:
        category = convergence_category.get()
    warnings.warn(message, category, skip_file_prefixes=(package,))

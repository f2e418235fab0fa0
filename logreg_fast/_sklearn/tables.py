"""What the estimators need for frames with factors or vectors, whose `coef_` is wider than X."""

import sys
from typing import Any

lazy import narwhals as nw

from .._base.libraries import is_a, unwrapped
lazy from .._inputs.table.table import has_only_numbers

SELECTORS = "sklearn.feature_selection"


def is_table(X: Any) -> bool:
    """Whether it is a frame with a column whose type is not a number's."""
    X = unwrapped(X)
    is_frame = is_a(X, "pandas", "DataFrame") or isinstance(
        nw.from_native(X, pass_through=True), nw.DataFrame
    )
    return is_frame and not has_only_numbers(X)


class Coefficients:
    """An ordinary attribute, but for scikit-learn's selectors, if it has more than X's columns.

    They take entry j for column j without checking its length, and ask the estimator nothing else.
    """

    def __get__(self, estimator: Any, owner: type) -> Any:
        try:
            coef = estimator.__dict__["coef_"]
        except AttributeError, KeyError:
            raise AttributeError(f"{owner.__name__!r} object has no attribute 'coef_'") from None
        encoding = estimator._encoding
        is_selector = encoding and sys._getframe(1).f_globals.get("__name__", "").startswith(
            SELECTORS
        )
        if is_selector and set(encoding.widths) != {1}:
            raise TypeError(
                "coef_ has an entry for each level of a factor and each number of a vector, so "
                "cannot rank X's columns. Encode X first, as OneHotEncoder does, or use "
                "permutation_importance"
            )
        return coef

    def __set__(self, estimator: Any, coef: Any) -> None:
        estimator.__dict__["coef_"] = coef

    def __delete__(self, estimator: Any) -> None:
        estimator.__dict__.pop("coef_", None)

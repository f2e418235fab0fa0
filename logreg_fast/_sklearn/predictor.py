"""The estimators' predictions, from whatever `coef_`, `intercept_` and `classes_` hold."""

from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression as SklearnRegression
from sklearn.utils.validation import check_is_fitted, validate_data

from .._base.libraries import is_sparse
from .._base.types import Array
from .._inputs.arrays import computed
from .._inputs.features import read_features, read_fitted
from .._native import core
from .._problem.design import Design, Sparse
from .._problem.family import (
    LINEAR_PREDICTORS,
    LOG_PROBABILITIES,
    PROBABILITIES,
    Family,
    family_for,
)
from .._problem.terms import Encoding
from .._results.model import read_attributes
from .screening import SINGLE, VALIDATION, dtype_of, is_plain, screened
from .tables import Coefficients


class Predictor(SklearnRegression):  # type: ignore[misc]
    """It reads `coef_` in place on each call, since users write to it."""

    coef_ = Coefficients()
    _encoding: Encoding | None = None  # that made the fitted columns from a table

    def decision_function(self, X: Any) -> Array:
        """The linear predictors: log-odds of shape (n,) for two classes, or else shape (n, K)."""
        return self._predict(X, LINEAR_PREDICTORS)

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, shape (n, K), in the order of `classes_`."""
        return self._predict(X, PROBABILITIES)

    def predict_log_proba(self, X: Any) -> Array:
        """Each class's log-probability, shape (n, K), accurate however small."""
        return self._predict(X, LOG_PROBABILITIES)

    def predict(self, X: Any) -> Array:
        """The most probable label for each row."""
        return self._predict(X, LINEAR_PREDICTORS, labels=True)

    def _predict(self, X: Any, output: core.Output, labels: bool = False) -> Array:
        if "coef_" not in (state := vars(self)):
            check_is_fitted(self, "coef_")
        coef, family, result = state["coef_"], family_for(np.asarray(self.classes_)), None
        if self._encoding is None and "feature_names_in_" not in state:
            result = core.predict_few(X, coef, output, family.link, self.intercept_)
        if result is None or len(self.intercept_) != family.n_predictors:
            design = self._read_rows(X, np.shape(coef)[-1])
            result = _predict_in_place(family, design, coef, self.intercept_, output)
            result = self._predict_from_copy(design, output) if result is None else result
        if labels:
            return family.label(result)
        single = getattr(coef, "dtype", None) == SINGLE and np.can_cast(dtype_of(X), SINGLE)
        return result.astype(SINGLE) if single else result

    def _read_rows(self, X: Any, n_columns: int) -> Design:
        if self._encoding:
            design = read_fitted(computed(X, "X"), n_columns, None, self._encoding)[0]
        else:
            if hasattr(self, "feature_names_in_") or not is_plain(X):
                X = validate_data(self, screened(X), reset=False, **VALIDATION)
            design = read_features(X)[0]
        if design.n_columns != n_columns:
            raise ValueError(
                f"X has {design.n_columns} features, but {type(self).__name__} is expecting "
                f"{n_columns} features as input."
            )
        return design

    def _predict_from_copy(self, design: Design, output: core.Output) -> Array:
        """It takes the attributes in any form, and names whatever is wrong with them or with X."""
        family, names, _, w = read_attributes(self)
        try:
            return family.predict(design, w, None, output, 0, names)
        except ValueError:
            if np.isfinite(w).all():
                raise
            raise ValueError("coef_ and intercept_ must be finite") from None


def _predict_in_place(
    family: Family, design: Design, coef: Any, intercept: Any, output: core.Output
) -> Array | None:
    """None if the core cannot read `coef`, or some linear predictor is not finite."""
    if is_sparse(coef) and coef.ndim == 2 and isinstance(design, Sparse):
        design, coef = _narrowed(design.matrix, coef.tocsr())
    readable = isinstance(coef, np.ndarray) and core.reads_in_place(coef)
    if not readable or len(coef) != family.n_predictors:
        return None
    intercepts = np.full(len(coef), intercept, np.float64)
    result, finite = core.predict(design.compile(), coef, None, output, 0, family.link, intercepts)
    return result if finite else None


def _narrowed(X: Any, coef: Any) -> tuple[Design, Array]:
    """Of two CSR matrices, only the columns in which X has entries: `coef`'s as an array."""
    if not coef.has_canonical_format:
        coef = coef.tocoo().tocsr()
    columns, renumbered = np.unique(X.indices.astype(coef.indices.dtype), return_inverse=True)
    slopes = np.zeros((coef.shape[0], len(columns)))
    for row, (first, last) in zip(slopes, pairwise(coef.indptr.tolist()), strict=True):
        if first < last:
            places = first + np.searchsorted(coef.indices[first : last - 1], columns)
            row[:] = np.where(coef.indices[places] == columns, coef.data[places], 0)
    return Sparse(type(X)((X.data, renumbered, X.indptr), (X.shape[0], len(columns)))), slopes

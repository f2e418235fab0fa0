"""What both estimators share: reading X and y, the final fit, and predictions."""

from typing import Any, cast

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._base.libraries import is_a, is_dask, unwrapped
from .._base.types import Array, Floats
from .._estimating.pipeline import Remedies, fit_data
from .._inputs.arrays import as_real
from .._inputs.data import read_data
from .._inputs.features import read_features
from .._inputs.labels import as_labels, factorise
from .._inputs.options import flag
from .._native import core
from .._problem.data import LocalData
from .._problem.family import LINEAR_PREDICTORS, LOG_PROBABILITIES, PROBABILITIES, family_for
from .._problem.layout import Layout
from .._problem.penalty import ElasticNet, Penalty
from .._results.estimator import read_attributes
from .._solving.newton import Settings, Solution

# The core finds values that are not finite in its first pass, and reads any layout in place.
VALIDATION = {"accept_sparse": ("csr", "csc"), "ensure_all_finite": False}


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts from whatever `coef_`, `intercept_` and `classes_` hold at the time."""

    fit_intercept: bool
    _remedies = Remedies(penalty="alpha above 0 or a finite C, without penalty=None")

    sparsify = linear_model.LogisticRegression.sparsify
    densify = linear_model.LogisticRegression.densify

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
        eta = self._predict(X, LINEAR_PREDICTORS)
        return family_for(np.asarray(self.classes_)).label(eta)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _validate(self, X: Any, y: Any) -> tuple[Any, Array]:
        """As `validate_data`, which on plain arrays would cost more than a small fit."""
        if _is_plain(X) and type(y) is np.ndarray and y.shape == X.shape[:1]:
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        elif is_dask(X):  # scikit-learn would compute X and y apart, and their rows might not match
            raise TypeError(f"{type(self).__name__} needs X in memory: for Dask, use lf.fit")
        else:
            X, y = validate_data(self, _screened(X), _screened_labels(y), **VALIDATION)
        if y.dtype.kind not in "biufU" or (y.dtype.kind == "f" and (np.floor(y) < y).any()):
            check_classification_targets(y)
        return X, y

    def _read_data(self, X: Any, y: Array) -> LocalData:
        data = cast(LocalData, read_data(X, y))
        if hasattr(self, "feature_names_in_"):
            data.names = tuple(self.feature_names_in_)
        return data

    def _unit_penalty(self) -> Penalty:
        return ElasticNet(flag(self.fit_intercept, "fit_intercept"), 1.0, 1.0)

    def _solve(
        self, data: LocalData, penalty: Penalty, settings: Settings, start: Floats | None
    ) -> Solution:
        return fit_data(data, penalty, settings, start, remedies=self._remedies).solution

    def _store(self, w: Array, classes: Array) -> None:
        layout, self.classes_ = Layout.of(w), classes
        self.coef_, self.intercept_ = layout.slopes(w).copy(), layout.intercepts(w).copy()

    def _predict(self, X: Any, output: core.Output) -> Array:
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        family, names, w = read_attributes(self)
        if names or not _is_plain(X):
            X = validate_data(self, _screened(X), reset=False, **VALIDATION)
        if X.shape[1] != (n_fitted := Layout.of(w).n_columns):
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{n_fitted} features as input."
            )
        try:
            result = family.predict(read_features(X)[0], w, None, output, 0, names)
        except ValueError:
            if np.isfinite(w).all():
                raise
            raise ValueError("coef_ and intercept_ must be finite") from None
        single = getattr(self.coef_, "dtype", None) == np.float32
        return result.astype(np.float32) if single and np.can_cast(X.dtype, np.float32) else result


def _screened(X: Any) -> Any:
    """scikit-learn would drop a mask or a wrapped frame's names, and take bfloat16 for text."""
    unusual = isinstance(X, np.ndarray) and (np.ma.is_masked(X) or X.dtype.kind == "V")
    return as_real(X, "X") if unusual else unwrapped(X)


def _screened_labels(y: Any) -> Any:
    """scikit-learn would make a class of a list's NaN or an Arrow null, and round large numbers."""
    if y is None or (type(y) is np.ndarray and y.dtype.kind != "O"):
        return y
    labels = as_labels(y, "y")
    if labels.dtype.kind == "O":
        factorise(labels.ravel(), "y")  # which refuses any that is missing
    return y if is_a(y, "pandas", "Series", "DataFrame") else labels


def _is_plain(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.size > 0

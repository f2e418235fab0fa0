"""What both estimators share: reading X and y, the final fit, and predictions."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.linear_model._base import LinearClassifierMixin, SparseCoefMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._base.libraries import is_a, is_dask, unwrapped
from .._base.types import Floats
from .._estimating.pipeline import Remedies, fit_data
from .._inputs.arrays import as_real
from .._inputs.data import read_data
from .._inputs.features import read_features
from .._inputs.labels import as_labels, factorise
from .._inputs.options import flag
from .._native import core
from .._problem.data import LocalData
from .._problem.family import LINEAR_PREDICTORS, LOG_PROBABILITIES, PROBABILITIES
from .._problem.penalty import ElasticNet, Penalty
from .._solving.newton import Settings, Solution

# The core finds values that are not finite in its first pass, and reads any layout in place.
VALIDATION = {"accept_sparse": ("csr", "csc"), "ensure_all_finite": False}


class Classifier(LinearClassifierMixin, SparseCoefMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts from whatever `coef_`, `intercept_` and `classes_` hold at the time."""

    fit_intercept: bool
    _remedy = "alpha above 0 or a finite C, without penalty=None"  # how to add a penalty

    def decision_function(self, X: Any) -> NDArray[Any]:
        """The scores: log-odds of shape (n,) for two classes, or shape (n, K) for more."""
        return self._predict(X, LINEAR_PREDICTORS)

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """Each class's probability, shape (n, K), in the order of `classes_`."""
        return self._predict(X, PROBABILITIES)

    def predict_log_proba(self, X: Any) -> NDArray[Any]:
        """Each class's log-probability, shape (n, K), accurate however small."""
        return self._predict(X, LOG_PROBABILITIES)

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable label for each row."""
        scores = self._predict(X, LINEAR_PREDICTORS)
        chosen = scores > 0 if scores.ndim == 1 else scores.argmax(axis=1)
        return np.asarray(self.classes_).take(chosen)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _validate(self, X: Any, y: Any) -> tuple[Any, NDArray[Any]]:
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

    def _read_data(self, X: Any, y: NDArray[Any]) -> LocalData:
        data = cast(LocalData, read_data(X, y))
        if hasattr(self, "feature_names_in_"):
            data.names = tuple(self.feature_names_in_)
        return data

    def _penalty_shape(self) -> Penalty:
        return ElasticNet(flag(self.fit_intercept, "fit_intercept"), 1.0, 1.0)

    def _solve(
        self,
        data: LocalData,
        strength: float,
        l1_ratio: float,
        settings: Settings,
        start: Floats | None,
    ) -> Solution:
        penalty = self._penalty_shape().at(strength, l1_ratio)
        return fit_data(data, penalty, settings, start, remedies=Remedies(self._remedy)).solution

    def _store(self, w: NDArray[Any], classes: NDArray[Any]) -> None:
        self.coef_, self.intercept_, self.classes_ = w[:, 1:].copy(), w[:, 0].copy(), classes

    def _dense_coef(self) -> NDArray[Any]:
        coef: Any = self.coef_
        if type(coef) is np.ndarray and coef.ndim == 2:
            return coef
        return np.atleast_2d(coef.toarray() if issparse(coef) else np.asarray(coef))

    def _stacked(self, coef: NDArray[Any]) -> Floats:
        """A row for each score, intercept first, as the core takes it."""
        w = np.empty((len(coef), coef.shape[1] + 1))
        w[:, 0], w[:, 1:] = self.intercept_, coef
        return w

    def _predict(self, X: Any, output: core.Output) -> NDArray[Any]:
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        coef, names = self._dense_coef(), getattr(self, "feature_names_in_", None)
        if names is not None or not _is_plain(X):
            X = validate_data(self, _screened(X), reset=False, **VALIDATION)
        if X.shape[1] != coef.shape[1]:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{coef.shape[1]} features as input."
            )
        design, _ = read_features(X)
        link = core.Logit() if len(coef) == 1 else core.Softmax()
        result, finite = core.predict(design.compile(), self._stacked(coef), None, output, 0, link)
        if not finite:
            if not np.isfinite(self._stacked(coef)).all():
                raise ValueError("coef_ and intercept_ must be finite")
            design.refuse_overflow(None if names is None else tuple(names))
        single = coef.dtype == np.float32 and np.can_cast(X.dtype, np.float32)
        return result.astype(np.float32) if single else result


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

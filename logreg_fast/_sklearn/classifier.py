"""The estimator with a fixed penalty, and what it shares with the one that chooses its own."""

from typing import Any, Self, cast

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .._base.libraries import is_a, is_dask, is_sparse, unwrapped
from .._base.public import public
from .._base.types import Array
from .._estimating.pipeline import Remedies, fit_data
from .._inputs.arrays import as_real, computed
from .._inputs.data import read_data
from .._inputs.features import read_features, read_fitted
from .._inputs.labels import as_labels, factorise
from .._inputs.options import flag, read_start
from .._inputs.penalty import read_penalty
from .._native import core
from .._problem.data import LocalData
from .._problem.terms import Encoding
from .._results.model import read_attributes
from .._results.saved_terms import encoding_record, read_encoding
from . import parameters
from .parameters import DEFAULT_STRENGTH, read_limits, weigh, with_every_class
from .tables import Coefficients, is_table

# The core finds values that are not finite in its first pass, and reads any layout in place.
VALIDATION = {"accept_sparse": ("csr", "csc"), "ensure_all_finite": False}
SINGLE = np.dtype(np.float32)
REMEDIES = Remedies(penalty="alpha above 0 or a finite C, without penalty=None")


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts from whatever `coef_`, `intercept_` and `classes_` hold at the time."""

    coef_ = Coefficients()
    _encoding: Encoding | None = None  # that made the fitted columns from a table
    sparsify = linear_model.LogisticRegression.sparsify
    densify = linear_model.LogisticRegression.densify

    def decision_function(self, X: Any) -> Array:
        """The linear predictors: log-odds of shape (n,) for two classes, or else shape (n, K)."""
        return self._predict(X, core.Output.PREDICTORS)

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, shape (n, K), in the order of `classes_`."""
        return self._predict(X, core.Output.PROBABILITIES)

    def predict_log_proba(self, X: Any) -> Array:
        """Each class's log-probability, shape (n, K), accurate however small."""
        return self._predict(X, core.Output.LOG_PROBABILITIES)

    def predict(self, X: Any) -> Array:
        """The most probable label for each row."""
        return self._predict(X, core.Output.PREDICTORS, labels=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        record = {"_encoding": encoding_record(self._encoding)} if self._encoding else {}
        return {**super().__getstate__(), **record}

    def __setstate__(self, state: dict[str, Any]) -> None:
        record = state.get("_encoding")
        super().__setstate__(state | {"_encoding": read_encoding(record)} if record else state)

    def _read(
        self, X: Any, y: Any, intercept: bool, penalised: bool
    ) -> tuple[Any, Array, LocalData]:
        """X and y as `validate_data` gives them, which would cost more than a small fit."""
        if _is_plain(X) and type(y) is np.ndarray and y.shape == X.shape[:1]:
            self.n_features_in_ = X.shape[1]
            if hasattr(self, "feature_names_in_"):
                del self.feature_names_in_
        elif is_dask(X):  # scikit-learn would compute X and y apart, and their rows might not match
            raise TypeError(f"{type(self).__name__} needs X in memory: for Dask, use lf.fit")
        elif is_table(X):
            X, y = validate_data(self, unwrapped(X), _screened_labels(y), skip_check_array=True)
            y = column_or_1d(y, warn=True)
        else:
            X, y = validate_data(self, _screened(X), _screened_labels(y), **VALIDATION)
        if y.dtype.kind not in "biufU" or (y.dtype.kind == "f" and (np.floor(y) < y).any()):
            check_classification_targets(y)
        data = cast(LocalData, read_data(X, y, intercept=intercept, penalty_factor=int(penalised)))
        if not data.encoding and hasattr(self, "feature_names_in_"):
            data.names = tuple(self.feature_names_in_)
        return X, y, data

    def _store_fit(self, w: Array, data: LocalData) -> Self:
        """With what predictions need to read an X like the one that was fitted."""
        for name in ("_encoding", "coef_names_"):
            self.__dict__.pop(name, None)
        if data.encoding:
            self._encoding = data.encoding
        if data.names or data.encoding:
            self.coef_names_ = np.array(data.names or (), object)
        return self._store(w, data)

    def _store(self, w: Array, data: LocalData) -> Self:
        layout, self.classes_ = data.layout, data.classes
        self.coef_, self.intercept_ = layout.slopes(w).copy(), layout.intercepts(w).copy()
        return self

    def _predict(self, X: Any, output: core.Output, labels: bool = False) -> Array:
        if (coef := vars(self).get("coef_")) is None:
            check_is_fitted(self, "coef_")
        family, names, layout, w = read_attributes(self)
        if self._encoding:
            design = read_fitted(computed(X, "X"), layout.n_columns, names, self._encoding)[0]
        else:
            if names or not _is_plain(X):
                X = validate_data(self, _screened(X), reset=False, **VALIDATION)
            design = read_features(X)[0]
        if design.n_columns != layout.n_columns:
            raise ValueError(
                f"X has {design.n_columns} features, but {type(self).__name__} is expecting "
                f"{layout.n_columns} features as input."
            )
        try:
            result = family.predict(design, w, None, output, 0, names)
        except ValueError:
            if np.isfinite(w).all():
                raise
            raise ValueError("coef_ and intercept_ must be finite") from None
        if labels:
            return family.label(result)
        single = getattr(coef, "dtype", None) == SINGLE and np.can_cast(_dtype(X), SINGLE)
        return result.astype(SINGLE) if single else result


@public
class LogisticRegression(Classifier):
    """scikit-learn's `LogisticRegression`, fitted to the optimum of the same objective.

    Args:
        penalty: "l2", "l1" or "elasticnet" overrules `l1_ratio`; None overrules `alpha` and `C`.
        alpha: The penalty's strength; 0 for no penalty.
        C: 1 / `alpha`; ``np.inf`` for no penalty. Change only one of the two from its default.
        l1_ratio: From 0, ridge, to 1, the lasso.
        tol, max_iter: They can tighten the defaults of `logreg_fast.fit`, but not loosen them.
        fit_intercept: Whether to fit one.
        class_weight: A dict or "balanced". It multiplies `sample_weight`.
        warm_start: Start from `coef_` and `intercept_`.
        dual, intercept_scaling, random_state, solver, verbose, n_jobs: Without effect.

    >>> LogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"]).predict([[4]])
    array(['yes'], dtype='<U3')
    """

    alpha = DEFAULT_STRENGTH  # for a model that 0.1.0 pickled

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        alpha: float = DEFAULT_STRENGTH,
        C: float = DEFAULT_STRENGTH,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty, self.alpha, self.C, self.l1_ratio = penalty, alpha, C, l1_ratio
        self.fit_intercept, self.class_weight = fit_intercept, class_weight
        self.tol, self.max_iter, self.warm_start = tol, max_iter, warm_start
        self.dual, self.intercept_scaling, self.solver = dual, intercept_scaling, solver
        self.random_state, self.verbose, self.n_jobs = random_state, verbose, n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the labels `y`. A `sample_weight` of 2 is a repeated row."""
        strength = 0.0 if self.penalty is None else parameters.read_strength(self.alpha, self.C)
        l1 = strength * parameters.read_l1_ratio(self.penalty, self.l1_ratio, "l1_ratio")
        intercept, start = flag(self.fit_intercept, "fit_intercept"), None
        settings = read_limits(self.tol, self.max_iter)
        X, _, rows = self._read(X, y, intercept, strength > 0)
        data = with_every_class(weigh(rows, sample_weight, self.class_weight))
        if flag(self.warm_start, "warm_start") and hasattr(self, "coef_"):
            *_, layout, last = read_attributes(self)
            if layout.shape == data.layout.shape:
                start = read_start(layout.fitted(last, intercept), layout, intercept)
        penalty = read_penalty(data, intercept, l1=l1, l2=strength - l1)
        solution = fit_data(data, penalty, settings, start, remedies=REMEDIES).solution
        self.n_iter_ = np.array([solution.n_iter], np.int32)
        single = _dtype(X) == SINGLE
        return self._store_fit(solution.w.astype(SINGLE) if single else solution.w, data)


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


def _dtype(X: Any) -> Any:
    """That of a matrix. A table has none, and counts as float64."""
    return X.dtype if isinstance(X, np.ndarray) or is_sparse(X) else np.float64


def _is_plain(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.size > 0

"""The estimator with a fixed penalty."""

from typing import Any, Self

import numpy as np

from .._checks import Floats, flag
from .._data import LocalData
from .._fit import read_start
from .._penalty import Penalty
from .base import Classifier
from .parameters import (
    read_l1_ratio,
    read_limits,
    read_strength,
    with_class_weight,
    with_every_class,
    with_sample_weight,
)


class LogisticRegression(Classifier):
    """scikit-learn's `LogisticRegression`, fitted to the optimum of the same objective.

    Parameters
    ----------
    penalty : "l2", "l1", "elasticnet" or None, optional
        If given, it overrules `l1_ratio`, and None overrules `C`.
    C : float
        The inverse of the penalty's strength; ``np.inf`` for no penalty.
    l1_ratio : float in [0, 1]
        0 is ridge and 1 is the lasso.
    tol, max_iter : float, int
        They can tighten the defaults of `logreg_fast.fit`, but not loosen them.
    fit_intercept : bool
    class_weight : dict or "balanced", optional
        Multiplies `sample_weight`.
    warm_start : bool
        Start from `coef_` and `intercept_`.
    dual, intercept_scaling, random_state, solver, verbose, n_jobs
        Accepted, and without effect.

    Attributes
    ----------
    coef_ : array, shape (1, p) or, for K > 2 classes, (K, p)
    intercept_ : array, shape (1,) or (K,)
    n_iter_ : array, shape (1,)
    classes_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> LogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"]).predict([[4]])
    array(['yes'], dtype='<U3')
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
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
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the labels `y`. A `sample_weight` of 2 is a repeated row."""
        strength = 0.0 if self.penalty is None else read_strength(self.C, "C")
        l1_ratio = read_l1_ratio(self.penalty, self.l1_ratio, "l1_ratio")
        settings = read_limits(self.tol, self.max_iter)
        X, y = self._validate(X, y)
        data = self._read_data(X, y)
        if sample_weight is not None or self.class_weight is not None:
            weighted = with_sample_weight(data.response, sample_weight)
            weighted = with_class_weight(weighted, self.class_weight)
            data = data.with_response(with_every_class(weighted))
        start = self._last_fit(data) if flag(self.warm_start, "warm_start") else None
        solution = self._solve(data, strength, l1_ratio, settings, start)
        w = solution.w.astype(np.float32) if X.dtype == np.float32 else solution.w
        self._store(w, data.classes)
        self.n_iter_ = np.array([solution.n_iter], np.int32)
        return self

    def _last_fit(self, data: LocalData) -> Floats | None:
        if not hasattr(self, "coef_") or np.shape(self.coef_) != (data.n_scores, data.n_columns):
            return None
        w = self._stacked(self._dense_coef())
        return read_start(w if self.fit_intercept else w[:, 1:], data, Penalty(self.fit_intercept))

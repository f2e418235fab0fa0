"""The estimator with a fixed penalty."""

from typing import Any, Self

import numpy as np

from .._base.public import public
from .._base.types import Floats
from .._inputs.options import flag, read_start
from .._problem.data import LocalData
from .._results.estimator import read_attributes
from .base import Classifier
from .parameters import DEFAULT_STRENGTH, read_l1_ratio, read_limits, read_strength
from .weights import weigh


@public
class LogisticRegression(Classifier):
    """scikit-learn's `LogisticRegression`, fitted to the optimum of the same objective.

    Parameters
    ----------
    penalty : "l2", "l1", "elasticnet" or None, optional
        If given, it overrules `l1_ratio`, and None overrules `alpha` and `C`.
    alpha : float
        The penalty's strength; 0 for no penalty.
    C : float
        1 / `alpha`; ``np.inf`` for no penalty. Change only one of the two from its default.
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
        self.penalty = penalty
        self.alpha = alpha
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
        strength = 0.0 if self.penalty is None else read_strength(self.alpha, self.C)
        l1_ratio = read_l1_ratio(self.penalty, self.l1_ratio, "l1_ratio")
        settings = read_limits(self.tol, self.max_iter)
        X, y = self._validate(X, y)
        data = weigh(self._read_data(X, y), sample_weight, self.class_weight)
        start = self._last_fit(data) if flag(self.warm_start, "warm_start") else None
        solution = self._solve(data, self._unit_penalty().at(strength, l1_ratio), settings, start)
        w = solution.w.astype(np.float32) if X.dtype == np.float32 else solution.w
        self._store(w, data.classes)
        self.n_iter_ = np.array([solution.n_iter], np.int32)
        return self

    def _last_fit(self, data: LocalData) -> Floats | None:
        layout = data.layout
        if np.shape(getattr(self, "coef_", ())) != (layout.n_predictors, layout.n_columns):
            return None
        given = layout.fitted(read_attributes(self)[2], self.fit_intercept)
        return read_start(given, layout, self.fit_intercept)

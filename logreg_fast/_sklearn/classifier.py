"""The estimator with a fixed penalty."""

from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression as SklearnRegression

from .._base.public import public
from .._base.types import Floats
from .._estimating.pipeline import Remedies, fit_data
from .._inputs.options import flag, read_start
from .._inputs.penalty import read_penalty
from .._problem.layout import Layout
from .._results.model import read_attributes
from .base import Classifier
from .parameters import read_l1_ratio, read_limits, read_strength, weigh, with_every_class
from .screening import SINGLE, dtype_of

REMEDIES = Remedies(penalty="alpha above 0 or a finite C, without penalty=None")


@public
class LogisticRegression(Classifier):
    """scikit-learn's `LogisticRegression`, fitted to the optimum of the same objective.

    Args:
        penalty: "l2", "l1" or "elasticnet" overrules `l1_ratio`; None overrules `alpha` and `C`.
        alpha: The penalty's strength; 0 for no penalty. It is 1 if neither it nor `C` is given.
        C: 1 / `alpha`; ``np.inf`` for no penalty. To give both is an error.
        l1_ratio: From 0, ridge, to 1, the lasso.
        tol, max_iter: The defaults reach the optimum. A larger `tol` or a smaller `max_iter` may
            stop short of it.
        fit_intercept: Whether to fit one.
        class_weight: A dict or "balanced". It multiplies `sample_weight`.
        warm_start: Start from `coef_` and `intercept_`.
        dual, intercept_scaling, random_state, solver, verbose, n_jobs: Without effect.

    >>> LogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"]).predict([[4]])
    array(['yes'], dtype='<U3')
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        alpha: float | None = None,
        C: float | None = None,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit to the labels `y`. A `sample_weight` of 2 is a repeated row.

        Routing takes `params` to callbacks.
        """
        return self._run_fit(X, y, sample_weight, params)

    def to_sklearn(self) -> SklearnRegression:
        """scikit-learn's own estimator with a copy of this fit, for tools that go by exact type."""
        alpha, l1_ratio = self._penalty()
        own = {"alpha": alpha, "l1_ratio": l1_ratio, "warm_start": self.warm_start}
        return self._exported(SklearnRegression, **own)

    def _penalty(self) -> tuple[float, float]:
        strength = read_strength(self.penalty, self.alpha, self.C)
        return strength, read_l1_ratio(self.penalty, self.l1_ratio, "l1_ratio")

    def _fit(self, X: Any, y: Any, sample_weight: Any, routed: Any) -> None:
        strength, l1_ratio = self._penalty()
        intercept, l1 = flag(self.fit_intercept, "fit_intercept"), strength * l1_ratio
        settings = read_limits(self.tol, self.max_iter)
        X, _, rows = self._read(X, y, intercept, strength > 0)
        data = with_every_class(weigh(rows, sample_weight, self.class_weight))
        start = self._start(data.layout, intercept)
        penalty = read_penalty(data, intercept, l1=l1, l2=strength - l1)
        solution = fit_data(data, penalty, settings, start, remedies=REMEDIES).solution
        self.n_iter_ = np.array([solution.n_iter], np.int32)
        self._store_fit(solution.w.astype(SINGLE) if dtype_of(X) == SINGLE else solution.w, data)

    def _start(self, layout: Layout, intercept: bool) -> Floats | None:
        """The last fit, for a warm start from one of the same shape."""
        if flag(self.warm_start, "warm_start") and hasattr(self, "coef_"):
            *_, last_layout, last = read_attributes(self)
            if last_layout.shape == layout.shape:
                return read_start(layout.fitted(last, intercept), layout, intercept)
        return None

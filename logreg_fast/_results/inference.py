"""What `infer` returns."""

import math
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, logit

from .._base.libraries import is_dask
from .._base.messages import counted, quoted, refuse
from .._base.public import public
from .._base.threads import blas_threads
from .._base.types import Floats, Mask
from .._inference.deviance import SAME, Totals
from .._inference.predictions import (
    Predictions,
    average_effects,
    dose_interval,
    probability_intervals,
)
from .._inference.uncertainty import Uncertainty, critical_value, wald
from .._inputs.arrays import as_non_negative, as_real, check_aligned
from .._inputs.features import read_fitted
from .._inputs.options import flag
from .._inputs.response import read_offset
from .._problem.family import LINEAR_PREDICTORS
from .migration import upgraded
from .model import Model
from .table import Table


@public
class Interval(NamedTuple):
    """Estimates and their confidence limits, all of one shape."""

    estimate: Any
    lower: Any
    upper: Any


@public
class LikelihoodRatioTest(NamedTuple):
    """Twice the gain in log-likelihood, the parameters that it cost, and its chi-squared tail."""

    statistic: float
    df: int
    p_value: float


@public
@dataclass(frozen=True, eq=False, repr=False)
class Inference(Table):
    """A `model` with its standard errors, tests and intervals, from `infer`. It holds no data.

    Arrays have shape (p + 1,) or (K - 1, p + 1): intercept first, and relative to the first class.
    An `aliased` estimate is NaN and a `separated` one is not finite; neither has a standard error.
    `covariance` is that of ``estimate.ravel()``. With sampling weights, `z` is a t statistic on
    `df_residual` degrees of freedom, and whatever needs a likelihood is refused.
    """

    model: Model
    aliased: Mask
    separated: Mask
    covariance: Floats
    covariance_type: str
    intervals: str
    penalised_log_likelihood: float | None
    n_dropped: int
    _loss: float
    _null_loss: float
    _totals: Totals
    _known: Uncertainty
    _constant: bool  # whether the columns or an intercept can make one
    _n_threads: int

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_totals": self._totals._asdict(), "_known": self._known._asdict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgraded(state)
        parts = {"_totals": Totals(**state["_totals"]), "_known": Uncertainty(**state["_known"])}
        super().__setstate__(state | parts)

    @property
    def log_likelihood(self) -> float:
        self._require_likelihood()
        return self.model.log_likelihood

    @property
    def deviance(self) -> float:
        return self._deviance(self._loss)

    @property
    def null_deviance(self) -> float:
        """That of the model with only the intercept and the offset."""
        return self._deviance(self._null_loss)

    @property
    def pseudo_r2(self) -> float:
        """McFadden's, which is the same whether or not the trials are grouped."""
        self._require_likelihood()
        return 1 - self._loss / self._null_loss if self._null_loss else math.nan

    @property
    def n_observations(self) -> float:
        return float(self._totals.n_observations)

    @property
    def n_parameters(self) -> int:
        return int(np.count_nonzero(~self.aliased))

    @property
    def df_residual(self) -> int:
        n_outcomes = int(self._totals.n_rows) * (len(self.model.classes) - 1)
        return n_outcomes - self.n_parameters if self._df is None else self._df

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(self.n_observations) * self.n_parameters - 2 * self.log_likelihood

    def odds_ratios(self) -> Interval:
        """The exponentials of `estimate`, `lower` and `upper`. The intercept's are odds."""
        with np.errstate(over="ignore"):
            return Interval(np.exp(self.estimate), np.exp(self.lower), np.exp(self.upper))

    def marginal_effects(self, X: Any, *, weights: Any = None, offset: Any = None) -> Table:
        """Each column's effect on the probability, averaged over the rows of X.

        It is the derivative or, for a column that was fitted with only zeros and ones, the
        probability at 1 less that at 0. `weights` are the rows' shares in the average: for grouped
        data, their trials. `offset` is needed if the fit had one; 0 says none.

        The arrays have shape (p,) or (K, p). An aliased or separated column's entries are NaN, as
        are all if a row has no `predict_interval` because of an aliased column.
        """
        check_aligned(X=X, weights=weights, offset=offset)
        rows = self._predict(X, offset, "marginal_effects")
        shares = as_non_negative(1 if weights is None else weights, "weights", rows.design.n_rows)
        if not shares.any():
            raise ValueError("X has no rows with any weight to average over")
        finite: Any = np.isfinite(np.atleast_2d(self.estimate)[:, self._columns]).all(axis=0)
        with blas_threads(self._n_threads):
            effect, error = average_effects(rows, self._known, shares / shares.sum(), finite)
        columns = wald(effect, error, self.level, self._df)
        names, classes = self.names[self._columns], rows.family.named()
        return Table(names, classes, **columns, level=self.level, _df=self._df)

    def predict_interval(self, X: Any, *, offset: Any = None) -> Interval:
        """The event's probability, or each of K classes', with Wald limits from the log-odds.

        The limits are NaN where the log-odds have no finite estimate. So is the probability, for a
        row that breaks the relation which aliased a column.
        """
        check_aligned(X=X, offset=offset)
        rows = self._predict(X, offset, "predict_interval")
        with blas_threads(self._n_threads):
            return Interval(*probability_intervals(rows, self._known, self._critical))

    def effective_dose(self, p: ArrayLike = 0.5, *, offset: float | None = None) -> Interval:
        """The value of the only column at which the event has probability `p`: the LD50 at 0.5.

        If the fit had an offset, give the one number at which to find the dose; 0 says none. The
        limits are by the delta method. All are NaN if the slope is zero or has no finite estimate.
        """
        self.model._require_one_column("effective_dose")
        chance = as_real(p, "p").astype(np.float64)
        refuse(~((chance > 0) & (chance < 1)), chance, "p", "must be between 0 and 1", "position")
        log_odds = logit(chance) - self.model._one_offset(offset)
        (w,) = self.model._w
        return Interval(*dose_interval(w, log_odds, self._known, self._critical))

    def compare(self, other: Inference, *, nested: bool = False) -> LikelihoodRatioTest:
        """Test the smaller of two nested fits to the same rows against the larger.

        Fits whose names, intercepts or offsets suggest that they are not nested are refused. Say
        `nested=True` if they are, as a line is within a spline.
        """
        if not isinstance(other, Inference):
            raise TypeError(f"other must come from infer, but is a {type(other).__name__}")
        small, large = sorted((self, other), key=lambda fit: fit.n_parameters)
        if any(fit.penalised_log_likelihood is not None for fit in (small, large)):
            raise ValueError(
                "Firth fits have different penalties, so their likelihoods cannot be compared. "
                'intervals="profile" gives a penalised likelihood-ratio test of each term'
            )
        if any(fit.covariance_type != "model" for fit in (small, large)):
            raise ValueError(
                "A likelihood ratio trusts the likelihood, so cannot allow for groups, sampling "
                "weights or a robust covariance. Use the Wald p-values"
            )
        if not small._totals.has_rows_of(large._totals):
            raise ValueError("The fits have different rows, y or weights, so cannot be compared")
        df, gain = large.n_parameters - small.n_parameters, small._loss - large._loss
        if df == 0:
            raise ValueError(f"Both fits have {small.n_parameters} parameters, so are not nested")
        if not flag(nested, "nested") and (doubts := small._not_within(large)):
            raise ValueError(
                f"The fits do not look nested: {doubts}. If the smaller is a special case of the "
                "larger all the same, pass nested=True"
            )
        if gain < -SAME * (1 + small._loss):
            raise ValueError("The fit with more parameters is the less likely, so is not nested")
        statistic = 2 * max(gain, 0.0)
        return LikelihoodRatioTest(statistic, df, float(chdtrc(df, statistic)))

    def _not_within(self, larger: Inference) -> str:
        """Why this fit does not look like a special case of the other, if it does not."""
        if self.model.feature_names and (theirs := larger.model.feature_names):
            aliased = np.atleast_2d(self.model.aliased)[0]
            ours = compress(self.model.feature_names, ~aliased)
            if extra := [name for name in ours if name not in theirs]:
                return f"only the smaller has {quoted(extra)}"
        if self._constant and not larger._constant and "intercept" not in larger.names:
            return "only the smaller has an intercept"
        if not self._totals.has_offset_of(larger._totals):
            return "the larger has an offset that the smaller lacks"
        return ""

    def _deviance(self, loss: float) -> float:
        self._require_likelihood()
        return 2 * max(loss - self._totals.saturated_loss, 0.0)

    def _require_likelihood(self) -> None:
        if self._df is not None:
            raise ValueError("With sampling_weights there is no likelihood, so no deviance or AIC")

    @property
    def _columns(self) -> slice:
        """The terms that are X's columns."""
        return slice(len(self.names) - self.model._layout.n_columns, None)

    @property
    def _critical(self) -> float:
        return critical_value(self.level, self._df)

    def _predict(self, X: Any, offset: Any, method: str) -> Predictions:
        if is_dask(X):
            raise TypeError(f"{method} needs X in memory, so does not take Dask collections")
        model, n_threads = self.model, self._n_threads
        design, names = read_fitted(
            X, model._layout.n_columns, model.feature_names, model._encoding
        )
        design.refuse_not_finite(names)
        offset = read_offset(model._offset(offset), design.n_rows, model._family)
        eta = model._family.predict(design, model._w, offset, LINEAR_PREDICTORS, n_threads, names)
        eta = eta.reshape(-1, model._layout.n_predictors)
        return Predictions(model._family, model._w, design, eta, n_threads)

    def _captions(self) -> list[str]:
        first, second, *more = self.model.classes.tolist()
        firth, intervals, tests = self.penalised_log_likelihood is not None, "Wald", "Wald"
        if self.intervals == "profile" and firth:
            intervals, tests = "penalised profile", "penalised likelihood-ratio"
        elif self.intervals == "profile":
            intervals = "profile-likelihood"
        return [
            f"{'Firth logistic' if firth else 'Logistic'} regression: log-odds of "
            f"{'each class' if more else repr(second)} against {first!r}",
            f"{self.n_observations:,.12g} observations; {self.covariance_type} covariance; "
            f"{intervals} intervals; {tests} p-values",
            *[f"{counted(self.n_dropped, 'row')} dropped for missing values"]
            * bool(self.n_dropped),
            *self._summary(),
            *["The fit did not converge"] * (not self.model.converged),
        ]

    def _summary(self) -> list[str]:
        if self._df is not None:
            return [f"t tests on {self._df:,} degrees of freedom"]
        return [
            f"Deviance {self.deviance:,.2f} on {self.df_residual:,} degrees of freedom; "
            f"null deviance {self.null_deviance:,.2f}",
            f"Log-likelihood {self.log_likelihood:,.2f}; AIC {self.aic:,.2f}; BIC {self.bic:,.2f}; "
            f"pseudo R-squared {self.pseudo_r2:.4f}",
        ]

    def _reason(self, index: tuple[int, ...]) -> str:
        return "aliased" if self.aliased[index] else "separated"

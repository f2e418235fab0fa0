"""What `infer` returns."""

import math
from dataclasses import dataclass
from itertools import compress
from typing import Any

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
from .._inputs.arrays import as_finite, as_non_negative, as_real, check_aligned
from .._inputs.features import read_fitted
from .._inputs.options import flag
from .._problem.family import LINEAR_PREDICTORS
from .model import Model
from .table import Interval, LikelihoodRatioTest, Table


@public
@dataclass(frozen=True, eq=False, repr=False)
class Inference(Table):
    """A fit with its standard errors, tests and intervals. It holds no training data.

    Get one from `infer`. It prints as a table.

    Attributes
    ----------
    model : Model
    names : tuple of str
        "intercept", if there is one, then the columns.
    classes : tuple or None
        For a multinomial fit, the labels of the arrays' rows: all but the first class.
    estimate, std_error, z, p_value, lower, upper : array, shape (p + 1,) or (K - 1, p + 1)
        Intercept first, and relative to the first class. An aliased estimate is NaN and a
        separated one is not finite; neither has a standard error or a p-value. With sampling
        weights, `z` is a t statistic on `df_residual` degrees of freedom.
    level : float
        The confidence level of every interval.
    aliased, separated : array of bool
        Shaped like `estimate`.
    covariance : array
        Of ``estimate.ravel()``; NaN for what has no standard error.
    covariance_type, intervals : str
        The methods used.
    log_likelihood, aic, bic : float
        Unpenalised. They count `n_parameters`, and `bic` counts `n_observations`. With sampling
        weights there is no likelihood, so these, the deviances and `pseudo_r2` are refused.
    penalised_log_likelihood : float or None
        What a Firth fit maximises.
    deviance, null_deviance : float
        Against the saturated model. The null model has only the intercept and the offset.
    pseudo_r2 : float
        McFadden's, which is the same whether or not the trials are grouped.
    n_observations : float
        The rows, each as often as its frequency says.
    n_parameters : int
        All but the aliased.
    df_residual : int
        The rows with any weight, times K - 1, less `n_parameters`. With sampling weights, the
        sampling units less `n_parameters`.
    """

    model: Model
    aliased: Mask
    separated: Mask
    covariance: Floats
    covariance_type: str
    intervals: str
    penalised_log_likelihood: float | None
    _loss: float
    _null_loss: float
    _totals: Totals
    _known: Uncertainty
    _constant: bool  # whether the columns or an intercept can make one
    _n_threads: int

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_totals": self._totals._asdict(), "_known": self._known._asdict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        parts = {"_totals": Totals(**state["_totals"]), "_known": Uncertainty(**state["_known"])}
        super().__setstate__(state | parts)

    @property
    def log_likelihood(self) -> float:
        self._require_likelihood()
        return self.model.log_likelihood

    @property
    def deviance(self) -> float:
        self._require_likelihood()
        return 2 * max(self._loss - self._totals.saturated_loss, 0.0)

    @property
    def null_deviance(self) -> float:
        self._require_likelihood()
        return 2 * max(self._null_loss - self._totals.saturated_loss, 0.0)

    @property
    def pseudo_r2(self) -> float:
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
        if self._df is not None:
            return self._df
        return int(self._totals.n_rows) * (len(self.model.classes) - 1) - self.n_parameters

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(self.n_observations) * self.n_parameters - 2 * self.log_likelihood

    def odds_ratios(self) -> Interval:
        """The exponentials of `estimate`, `lower` and `upper`, as a named tuple.

        The intercept's are the odds where every column is zero.
        """
        with np.errstate(over="ignore"):
            return Interval(np.exp(self.estimate), np.exp(self.lower), np.exp(self.upper))

    def marginal_effects(self, X: Any, *, weights: Any = None, offset: Any = None) -> Table:
        """Each column's effect on the probability, averaged over the rows of X.

        It is the derivative or, for a column that was fitted with only zeros and ones, the
        probability at 1 less that at 0.

        Parameters
        ----------
        X : array, sparse matrix or data frame
        weights : array, shape (n,), optional
            Each row's share in the average: for grouped data, its trials.
        offset : array, optional
            Needed if the fit had one; 0 says none.

        Returns
        -------
        Table
            With arrays of shape (p,) or, for K classes, (K, p), and Wald intervals. An aliased or
            separated column's entries are NaN, as are all if a row has no `predict_interval`
            because of an aliased column.
        """
        check_aligned(X=X, weights=weights, offset=offset)
        rows = self._predict(X, offset, "marginal_effects")
        shares = as_non_negative(1 if weights is None else weights, "weights", rows.design.n_rows)
        if not shares.any():
            raise ValueError("X has no rows with any weight to average over")
        finite: Any = np.isfinite(np.atleast_2d(self.estimate)[:, self._columns]).all(axis=0)
        with blas_threads(self._n_threads):
            effect, error = average_effects(rows, self._known, shares / shares.sum(), finite)
        return Table(
            names=self.names[self._columns],
            classes=rows.family.named(),
            level=self.level,
            _df=self._df,
            **wald(effect, error, self.level, self._df),
        )

    def predict_interval(self, X: Any, *, offset: Any = None) -> Interval:
        """Predicted probabilities, with Wald limits found on the scale of log-odds.

        Returns
        -------
        estimate, lower, upper : array
            The event's, of shape (n,), or each of K classes', of shape (n, K). The limits are NaN
            where the log-odds have no finite estimate. All three are NaN for a row that breaks the
            relation which aliased a column.
        """
        check_aligned(X=X, offset=offset)
        rows = self._predict(X, offset, "predict_interval")
        with blas_threads(self._n_threads):
            return Interval(*probability_intervals(rows, self._known, self._critical))

    def effective_dose(self, p: ArrayLike = 0.5, *, offset: float | None = None) -> Interval:
        """The value of the only column at which the event has probability `p`: the LD50 at 0.5.

        If the fit had an offset, give the one number at which to find the dose; 0 says none.

        Returns
        -------
        estimate, lower, upper : float or array
            Shaped like `p`, with limits by the delta method. All are NaN if the slope is zero or
            has no finite estimate.
        """
        require_one_column(self.model, "effective_dose")
        chance = as_real(p, "p").astype(np.float64)
        refuse(~((chance > 0) & (chance < 1)), chance, "p", "must be between 0 and 1", "position")
        log_odds = logit(chance) - one_offset(self.model, offset)
        return Interval(*dose_interval(self.model._w[0], log_odds, self._known, self._critical))

    def compare(self, other: Inference, *, nested: bool = False) -> LikelihoodRatioTest:
        """Test the smaller of two nested fits to the same rows against the larger.

        Fits whose names, intercepts or offsets suggest that they are not nested are refused. Say
        `nested=True` if they are, as a line is within a spline.

        Returns
        -------
        statistic : float
        df : int
        p_value : float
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

    def _require_likelihood(self) -> None:
        if self._df is not None:
            raise ValueError(
                "With sampling_weights there is no likelihood, so no deviance, AIC, BIC or "
                "pseudo R-squared"
            )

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
        model._require_offset(offset)
        design, names = read_fitted(X, model._layout.n_columns, model.feature_names)
        design.refuse_not_finite(names)
        eta = model._predict(design.matrix, offset, LINEAR_PREDICTORS, n_threads)
        return Predictions(
            model._family, model._w, design, eta.reshape(-1, len(model._w)), n_threads
        )

    def _title(self) -> str:
        first, second, *more = self.model.classes.tolist()
        subject = "each class" if more else repr(second)
        method = "Logistic" if self.penalised_log_likelihood is None else "Firth logistic"
        return f"{method} regression: log-odds of {subject} against {first!r}"

    def _notes(self) -> list[str]:
        intervals = tests = "Wald"
        if self.intervals == "profile":
            intervals = "profile-likelihood"
            if self.penalised_log_likelihood is not None:
                intervals, tests = "penalised profile", "penalised likelihood-ratio"
        methods = (
            f"{self.n_observations:,.12g} observations; {self.covariance_type} covariance; "
            f"{intervals} intervals; {tests} p-values"
        )
        unfinished = [] if self.model.converged else ["The fit did not converge"]
        if self._df is not None:
            return [methods, f"t tests on {self._df:,} degrees of freedom", *unfinished]
        return [
            methods,
            f"Deviance {self.deviance:,.2f} on {self.df_residual:,} degrees of freedom; "
            f"null deviance {self.null_deviance:,.2f}",
            f"Log-likelihood {self.log_likelihood:,.2f}; AIC {self.aic:,.2f}; BIC {self.bic:,.2f}; "
            f"pseudo R-squared {self.pseudo_r2:.4f}",
            *unfinished,
        ]

    def _reason(self, index: tuple[int, ...]) -> str:
        return "aliased" if self.aliased[index] else "separated"


def require_one_column(model: Model, what: str) -> None:
    if model.coef.shape != (1,):
        raise ValueError(
            f"{what} needs two classes and one column, but the fit has {len(model.classes)} "
            f"classes and {counted(model._layout.n_columns, 'column')}"
        )


def one_offset(model: Model, offset: Any) -> Floats:
    """The offset of a curve or a boundary, which has no rows: a number, or one for each class."""
    model._require_offset(offset)
    values, shape = as_real(0.0 if offset is None else offset, "offset"), np.shape(model.intercept)
    if values.shape not in ((), shape):
        raise ValueError(
            f"offset must be one number{' for each class' * len(shape)} here, since no rows go "
            f"with it, but has shape {values.shape}"
        )
    return as_finite(values, "offset", shape, "class")

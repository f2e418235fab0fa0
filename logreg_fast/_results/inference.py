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
from .._inference.ordinal import by_class
from .._inference.predictions import (
    dose_interval,
    probability_intervals,
)
from .._inference.uncertainty import Uncertainty, critical_value
from .._inputs.arrays import as_real, check_aligned
from .._inputs.features import read_fitted
from .._inputs.options import flag
from .._inputs.source import Source
from .fitted import read_only
from .migration import upgraded
from .model import Model
from .statistics import Statistics
from .table import Interval, OddsRatios
lazy from .._inputs.variables import as_table


def require_plain_columns(model: Model, what: str) -> None:
    """Refuse a model whose design has factors, or functions of the table's columns."""
    if (encoding := model._encoding) and not (
        (terms := encoding.plain_terms) and all(places is None for *_, places in terms)
    ):
        raise ValueError(
            f"{what} needs plain columns of numbers, but the fit has {quoted(model.terms)}. "
            "Add what is derived to the frame as a column, and fit that"
        )


PARTS: dict[str, Any] = {"_totals": Totals, "_known": Uncertainty, "_source": Source}


@public
class LikelihoodRatioTest(NamedTuple):
    """Twice the gain in log-likelihood, the parameters that it cost, and its chi-squared tail."""

    statistic: float
    df: int
    p_value: float


@public
@dataclass(frozen=True, eq=False, repr=False)
class Inference(Statistics):
    """A `model` with its standard errors, tests and intervals, from `infer`. It holds no data.

    Arrays have shape (p + 1,) or (K - 1, p + 1): intercept first, and relative to the first class.
    An ordinal fit has its K - 1 thresholds first, and a matched one has no intercept.
    An `aliased` estimate is NaN and a `separated` one is not finite; neither has a standard error.
    `covariance` is that of ``estimate.ravel()``. With sampling weights, `z` is a t statistic on
    `df_residual` degrees of freedom, and whatever needs a likelihood is refused. `n_left_out`
    counts the rows of absorbed levels or matched sets in which `y` never varies;
    `n_observations` does not.

    Attributes:
        model: The fitted `Model`.
        names: "intercept", if there is one, then the columns.
        classes: The labels of the arrays' rows; None for two classes.
        estimate, std_error, z, p_value, lower, upper: The p-values are two-sided, and keep their
            digits down to 1e-300.
        aliased, separated: Masks shaped like `estimate`.
        covariance: NaN for estimates without a standard error.
        level, intervals, covariance_type: The methods used.
        log_likelihood: Unpenalised.
        penalised_log_likelihood: What a Firth fit maximises; otherwise None.
        deviance, null_deviance: The null model has only the offset, if there is one, and a constant
            if an intercept or the columns can make one.
        aic, bic: -2 `log_likelihood`, plus 2 or log(`n_observations`) for each parameter.
        n_observations: The rows, each as often as its frequency says.
        n_dropped: The rows that ``missing="drop"`` left out.
        n_parameters: All but the aliased.
        df_residual: The rows with any weight, times K - 1, less `n_parameters`. With
            `sampling_weights`: the sampling units, less `n_parameters`, less 1 for each stratum
            after the first.
    """

    names: tuple[str, ...]
    classes: tuple[Any, ...] | None
    estimate: Floats
    std_error: Floats
    z: Floats
    p_value: Floats
    lower: Floats
    upper: Floats
    level: float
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
    _source: Source
    _constant: bool  # whether the columns or an intercept can make one
    _n_threads: int
    _df: int | None = None
    n_left_out: int = 0
    _n_effects: int = 0
    _n_sets: int = 0
    _grouping: int = 0  # see MatchedData

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {name: getattr(self, name)._asdict() for name in PARTS}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgraded(state)
        super().__setstate__(state | {name: kind(**state[name]) for name, kind in PARTS.items()})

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
    def df_residual(self) -> int:
        family = self.model._family
        n_outcomes = int(self._totals.n_rows) * (
            len(family.classes) - 1 if family.is_softmax else 1
        )
        n_outcomes -= self._n_sets
        return n_outcomes - self.n_parameters if self._df is None else self._df

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(self.n_observations) * self.n_parameters - 2 * self.log_likelihood

    def odds_ratios(self) -> OddsRatios:
        """The exponentials of `estimate`, `lower` and `upper`. The intercept's are odds."""
        with np.errstate(over="ignore"):
            columns = {name: read_only(np.exp(getattr(self, name))) for name in Interval._fields}
        return OddsRatios(**columns, names=self.names, classes=self.classes, level=self.level)

    def predict_interval(self, X: Any, *, offset: Any = None) -> Interval:
        """The event's probability, or each of K classes', with Wald limits from the log-odds.

        The limits are NaN where the log-odds have no finite estimate. So is the probability, for a
        row that breaks the relation which aliased a column.
        """
        check_aligned(X=X, offset=offset)
        if is_dask(X):
            raise TypeError("predict_interval needs X in memory, so does not take Dask collections")
        model = self.model
        if model._family.name == "matched":
            raise ValueError("predict_interval is not built for matched fits")
        if model._encoding:
            offset = self._source.named_in(as_table(X, model._encoding), "offset", offset)
        design = read_fitted(X, model._layout.n_columns, model.feature_names, model._encoding)[0]
        parts = by_class(self._predict(design, offset), self._known)
        with blas_threads(self._n_threads):
            each = [probability_intervals(*part, self._critical) for part in parts]
        return Interval(*(each[0] if len(each) == 1 else np.stack(each, axis=-1)))

    def effective_dose(self, p: ArrayLike = 0.5, *, offset: float | None = None) -> Interval:
        """The value of the only column at which the event has probability `p`: the LD50 at 0.5.

        If the fit had an offset, give the one number at which to find the dose; 0 says none. The
        limits are by the delta method. All are NaN if the slope is zero or has no finite estimate.
        """
        self.model._family.require_softmax("effective_dose")
        self.model._require_one_column("effective_dose")
        require_plain_columns(self.model, "effective_dose")
        chance = as_real(p, "p").astype(np.float64)
        refuse(~((chance > 0) & (chance < 1)), chance, "p", "must be between 0 and 1", "position")
        log_odds = logit(chance) - self.model._one_offset(offset)
        (w,) = self.model._w
        return Interval(*dose_interval(w, log_odds, self._known, self._critical))

    def compare(self, other: Inference, *, nested: bool = False) -> LikelihoodRatioTest:
        """Test the smaller of two nested fits to the same rows against the larger.

        Fits whose names, intercepts, offsets, sets or absorbed levels suggest that they are not
        nested are refused. Say `nested=True` if they are, as a line is within a spline.
        """
        if not isinstance(other, Inference):
            raise TypeError(f"other must come from infer, but is a {type(other).__name__}")
        small, large = sorted((self, other), key=lambda fit: fit.n_parameters)
        for fit in (small, large):
            fit._require_likelihood_ratios()
        if (small.model._family.name, small._n_sets) != (large.model._family.name, large._n_sets):
            raise ValueError("The fits are different kinds of model, so cannot be compared")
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
        if self._grouping != larger._grouping:
            return "their matched sets hold different rows"
        order, other = (fit.model.classes.tolist() for fit in (self, larger))
        if self.model._family.name == "ordinal" and other not in (order, order[::-1]):
            return "their classes are in different orders"
        for name, effects in self.model.absorbed.items():
            if (
                name not in larger.model.terms
                and effects.keys() != larger.model.absorbed.get(name, {}).keys()
            ):
                return f"only the smaller absorbs those levels of {name!r}"
        if self._constant and not larger._constant and "intercept" not in larger.names:
            return "only the smaller has an intercept"
        if not self._totals.has_offset_of(larger._totals):
            return "the larger has an offset that the smaller lacks"
        return ""

    def _deviance(self, loss: float) -> float:
        self._require_likelihood()
        return 2 * max(loss - self._totals.saturated_loss, 0.0)

    @property
    def _critical(self) -> float:
        return critical_value(self.level, self._df)

    def _captions(self) -> list[str]:
        firth, intervals, tests = self.penalised_log_likelihood is not None, "Wald", "Wald"
        if self.intervals == "profile" and firth:
            intervals, tests = "penalised profile", "penalised likelihood-ratio"
        elif self.intervals == "profile":
            intervals = "profile-likelihood"
        return [
            self._heading(firth),
            f"{self.n_observations:,.12g} observations; {self.covariance_type} covariance; "
            f"{intervals} intervals; {tests} p-values",
            *[f"{counted(self.n_dropped, 'row')} dropped for missing values"]
            * bool(self.n_dropped),
            *(self.model._lookup.captions(self.n_left_out) if self.model._absorbed else ()),
            *self._matching(),
            *self._summary(),
            *["The fit did not converge"] * (not self.model.converged),
        ]

    def _heading(self, firth: bool) -> str:
        (first, second, *more), name = self.model.classes.tolist(), self.model._family.name
        if name == "ordinal":
            return "Ordinal logistic regression: thresholds, then log-odds of a higher class"
        event = "each class" if more else repr(second)
        kind = "Firth logistic" if firth else "Conditional logistic" if name else "Logistic"
        return f"{kind} regression: log-odds of {event} against {first!r}"

    def _matching(self) -> list[str]:
        left_out = f"; {counted(self.n_left_out, 'row')} left out, in sets where y never varies"
        return [counted(self._n_sets, "matched set") + left_out * bool(self.n_left_out)] * bool(
            self._n_sets
        )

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

"""The default strengths of a path, as glmnet's (Friedman, Hastie and Tibshirani, 2010)."""

import math

import numpy as np

from .._base.types import Floats
from .._estimating.pipeline import fit_data
from .._problem.data import Data, LocalData
from .._problem.penalty import Penalty
from .._solving.continuation import Grid
from .._solving.newton import Settings

MAX_ENTRIES = 2**31  # strengths times parameters: 16 GB
MIN_RATIO, WIDE_MIN_RATIO = 1e-4, 1e-2  # the second with fewer rows than columns
LEAST_L1_RATIO = 1e-3  # no ridge zeroes a coefficient, so its grid starts where this ratio's would
HOLDING_L1 = 1e200  # holds every penalised coefficient, and leaves sums finite
NULL_TOL = 1e-14  # of the fit that it holds; the gradient there is right to the root of this
ROUNDING, FITTED_ROUNDING = 1e-9, 1e-7  # margins, so that the gradient's error lets no column in

# For cross-validation, which continues the grid.
MARGIN = 0.25  # four in five columns of pure noise have entered at this share of the typical slope
MOST_DECADES = 4  # of improving scores: those of separable classes improve for ever
STRETCH = 0.5  # decades that are added at a time
LEAST_GAIN = 1e-4  # of the gain so far; near no penalty, each decade gains a tenth of the last
SATURATED = 1 / 3  # d log(training loss) / d log(strength): it tends to 1 if separable, else to 0


def default_grid(
    data: Data, unit: Penalty, l1_ratio: float, count: int, min_ratio: float | None
) -> Grid:
    if min_ratio is None:
        min_ratio = WIDE_MIN_RATIO if data.n_rows < data.n_columns else MIN_RATIO
        min_ratio *= LEAST_L1_RATIO if l1_ratio == 0 else 1
    largest = _largest_l1(data, unit) / (l1_ratio or LEAST_L1_RATIO)
    return Grid(largest * np.geomspace(1, min_ratio, count), l1_ratio)


def _largest_l1(data: Data, unit: Penalty) -> float:
    """The least `l1` that holds every penalised coefficient at zero, or its nearest bound."""
    layout, objective = data.layout, data.objective(unit.intercept)
    w, margin = objective.null_model() * unit.intercept, ROUNDING
    if not unit.covers_every_column() or unit.lower is not None or data.has_offset or data.absorbed:
        held = fit_data(data, unit.scaled(HOLDING_L1, 0), Settings(NULL_TOL))
        if held.effects:
            objective = held.effects.as_offset().objective(True)
        w, margin = layout.at_centre(held.solution.w, objective.centre), FITTED_ROUNDING
    gradient = objective.loss_gradient(w)[1].reshape(layout.shape)
    if not np.isfinite(gradient).all():
        data.refuse_overflow()
    ratios = unit.kkt_ratios(unit.dual_norms(layout.slopes(gradient)))
    return float(ratios[np.isfinite(ratios)].max(initial=0)) * (1 + margin) or 1.0


class Extension:
    """Continues a default grid of two or more, so that cross-validation reaches the best."""

    def __init__(self, data: LocalData, unit: Penalty, grid: Grid) -> None:
        self.grid, (top, end), count = grid, np.log10(grid.strengths[[0, -1]]), len(grid.strengths)
        self.spacing = (top - end) / (count - 1)
        self.stretch, self.wide = math.ceil(STRETCH / self.spacing), data.n_rows < data.n_columns
        last = min(end, math.log10(_last_entry(data, unit, grid.l1_ratio)))
        most = MAX_ENTRIES // data.layout.size
        self.least = min(most, count + math.ceil((end - last) / self.spacing))
        self.most = min(most, self.least + math.ceil(MOST_DECADES / self.spacing))

    def first(self) -> Grid:
        """Down to where every column can enter, since the score may be flat until the last does.

        Wide data goes a stretch at a time instead: its fits may run out of residuals before that.
        """
        return self._part(0, len(self.grid.strengths) if self.wide else self.least)

    def after(self, losses: Floats, log_likelihood: Floats) -> Grid | None:
        """Another stretch, given the held-out losses and the path's log-likelihoods so far."""
        done, best, recent = len(losses), losses.min(), math.ceil(self.stretch / 2)
        noticeable = LEAST_GAIN * (losses[0] - best)
        improving = losses[:-recent].min() - best > noticeable
        worsening = losses[-1] - losses[-1 - recent] > noticeable
        # A slope is a sum of residuals. Once those fall with the strength, no more columns enter.
        fall = 10 ** (-SATURATED * recent * self.spacing)
        saturated = worsening and log_likelihood[-1] > fall * log_likelihood[-1 - recent]
        if done < self.most and (improving or (done < self.least and not saturated)):
            return self._part(done, min(self.most, done + self.stretch))
        return None

    def _part(self, start: int, stop: int) -> Grid:
        given = self.grid.strengths
        further = given[-1] * 10 ** (-self.spacing * np.arange(1, stop - len(given) + 1))
        return Grid(np.append(given, further)[start:], self.grid.l1_ratio)


def _last_entry(data: LocalData, unit: Penalty, l1_ratio: float) -> float:
    """A strength at which even the column of smallest scale is free to move.

    At the null model a column's curvature is h = total weight * p (1 - p) * its variance, and the
    slope of a column of noise is typically sqrt(h). `l2` is to be below the one and `l1` the other.
    """
    class_weights = data.response.class_weights
    total, shares = class_weights.sum(), class_weights / class_weights.sum()
    squares = data.column_variances() + (0 if unit.intercept else data.objective(True).centre ** 2)
    curvatures = total * (shares * (1 - shares)).max() * squares
    slopes = np.sqrt(curvatures * min(1, total / data.n_rows))  # small weights are not frequencies
    with np.errstate(all="ignore"):
        penalty = unit.at(1.0, l1_ratio)
        entries = MARGIN * np.minimum(penalty.kkt_ratios(slopes), curvatures / penalty.l2)
    return float(entries[entries > 0].min(initial=math.inf))

"""How far cross-validation continues a default grid, so that it reaches the best strength."""

import math

import numpy as np

from .._base.types import Floats
from .._problem.data import LocalData
from .._problem.penalty import Penalty
from .._solving.continuation import Grid
from .grid import MAX_ENTRIES

MARGIN = 0.25  # four in five columns of pure noise have entered at this share of the typical slope
MOST_DECADES = 4  # of improving scores: those of separable classes improve for ever
STRETCH = 0.5  # decades that are added at a time
LEAST_GAIN = 1e-4  # of the gain so far; near no penalty, each decade gains a tenth of the last
SATURATED = 1 / 3  # d log(training loss) / d log(strength): it tends to 1 if separable, else to 0


class Extension:
    """A default grid of two or more strengths, and those that follow it at the same spacing."""

    def __init__(self, data: LocalData, unit: Penalty, grid: Grid) -> None:
        self.grid, (top, end) = grid, np.log10(grid.strengths[[0, -1]])
        self.spacing = (top - end) / (len(grid.strengths) - 1)
        self.stretch, self.wide = math.ceil(STRETCH / self.spacing), data.n_rows < data.n_columns
        last = min(end, math.log10(_last_entry(data, unit, grid.l1_ratio)))
        most = MAX_ENTRIES // data.layout.size
        self.least = min(most, len(grid.strengths) + math.ceil((end - last) / self.spacing))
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

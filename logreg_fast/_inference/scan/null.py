"""The covariates' own fit, from which each column's starts."""

from collections.abc import Iterator

import numpy as np

from ..._base.libraries import is_sparse
from ..._base.types import Floats
from ..._estimating.factor import LEAST_PIVOT, ROUNDING
from ..._estimating.pipeline import Remedies, fit_data
from ..._native import core
from ..._problem.data import LocalData
from ..._problem.design import CACHED_ENTRIES, Dense
from ..._problem.penalty import ElasticNet
from ..._solving.newton import LEAST_TOL, Settings
from ..optimum import Optimum

FAILURE, SUCCESS, WEIGHT = 1, 2, 4  # what a row has, as the core's bits
ALIASING_MARGIN = 10  # times the rounding that makes a column aliased; a nearer one is looked into


def optimum_of(
    data: LocalData, intercept: bool, firth: bool, remedies: Remedies | None = None
) -> Optimum:
    """As `infer` finds it."""
    estimate = fit_data(data, ElasticNet(intercept), Settings(LEAST_TOL), None, firth, remedies)
    return Optimum(data, estimate, intercept, firth)


class NullFit:
    """Rows that the covariates separate stay so beside any column, and are given no weight."""

    def __init__(self, data: LocalData, intercept: bool, firth: bool, counts: Floats) -> None:
        """`counts` are the observations that each row stands for."""
        self.data, self.intercept, self.firth, self.counts = data, intercept, firth, counts
        self.optimum = optimum_of(data, intercept, firth, Remedies(None, True))
        self.root = self.optimum.measure().root[:, 0]
        response, overlap = data.response, self.optimum.overlap.total(lambda part: part.response)
        weights = response.row_weights
        if overlap.offset is not response.offset:
            weights = weights * (overlap.offset == (response.offset if data.has_offset else 0))
        kinds = (FAILURE * (response.y < 1) + SUCCESS * (response.y > 0)) * (weights > 0)
        kinds = (kinds + WEIGHT * (response.row_weights > 0)).astype(np.uint8)
        blocks, weighted = self._blocks(weights), bool((weights != 1).any())
        self.covariates = core.Covariates(blocks, len(self.root), kinds, weighted, intercept)
        self.least_share = max(LEAST_PIVOT, (ALIASING_MARGIN * self._blur(weights.sum())) ** 2)

    @property
    def is_uniform(self) -> bool:
        """Whether rows differ only in y, so that one can stand for all where a column is zero."""
        return self.intercept and not (self.data.n_columns or self.data.has_offset)

    def scanner(self) -> core.Scanner:
        """For one thread."""
        rounding = ALIASING_MARGIN * ROUNDING
        return core.Scanner(self.covariates, self.counts, self.least_share, rounding, self.firth)

    def _blocks(self, weights: Floats) -> Iterator[Floats]:
        """Rows of the basis, the linear predictor, the weights and y. Centring comes first."""
        layout, response, centre = self.data.layout, self.data.response, self.optimum.centre
        directions = layout.join(
            0, np.vstack([self.root, layout.at_centre(self.optimum.w, centre)])
        )
        step = max(1, CACHED_ENTRIES // layout.size)
        for first in range(0, self.data.n_rows, step):
            values = self.data.design.take_rows(rows := slice(first, first + step)).with_ones(
                centre
            )
            values = Dense(values.toarray() if is_sparse(values) else values).times(
                directions, None, 1
            )
            if response.offset is not None:
                values[:, -1] += response.offset[rows]
            values[weights[rows] == 0] = 0
            yield np.column_stack([values, weights[rows], response.y[rows]])

    def _blur(self, total_weight: float) -> float:
        """The rounding that `Factor` allows a combination of the covariates, over its length."""
        spreads = np.sqrt(self.data.column_variances())
        sizes = self.data.layout.join(1, spreads + np.abs(self.optimum.centre))
        return float(ROUNDING * np.sqrt(total_weight) * (np.abs(self.root) @ sizes).max(initial=0))

"""The uncertainty of slopes beside absorbed effects.

Under the IRLS weights at the optimum, let each column give way to its residual on the effects. That
changes only what the effects mean, and makes the information block-diagonal. So the slopes have the
covariance, and the sandwich, of a fit to those residuals alone (Frisch and Waugh, 1933).
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from .._base.types import Floats, Mask
from .._estimating.estimate import Estimate
from .._estimating.information import BLOCK, Information, information
from .._estimating.separation import LIMIT_MARGIN
from .._estimating.within import (
    WELL_CONDITIONED,
    count_effects,
    inverse_root,
    solve_effects,
    within,
)
from .._problem.absorbed import Absorbed
from .._problem.blocks import Blocks
from .._problem.data import Data, LocalData
from .._problem.design import Dense
from .._solving.joint import eliminate
from .marginal import Averages
from .optimum import Optimum
from .predictions import Predictions
from .sampling import Sampling
from .uncertainty import STORAGE, Uncertainty, has_other_values

REDUNDANT = 1e-10  # a less eigenvalue among the levels is rounding error
MAX_OTHER_LEVELS = 5000  # beside the largest factor's, whose leverages take a dense matrix
MAX_CROSSED = 2**28  # those levels times the largest factor's


class Partialled(LocalData):
    """`rows`, with what the effects leave of X, and an offset that keeps the predictors `eta`."""

    def __init__(self, rows: LocalData, eta: Floats, w: Floats) -> None:
        assert rows.absorbed is not None
        self.rows, self.factors = rows, rows.absorbed
        in_doubt = np.abs(eta) < LIMIT_MARGIN
        self.irls = rows.response.row_weights * expit(eta) * expit(-eta) * in_doubt
        design = Dense(within(rows, rows.design, self.irls).values)
        offset = eta - design.times(w, None, rows.n_threads)[:, 0]
        response = replace(rows.response, offset=offset, absorbed=None)
        super().__init__(design, response, rows.names, rows.n_threads)

    def eliminated_variances(self) -> Floats:
        """z' (Z'WZ)^-1 z for each row's indicators z. The largest factor is eliminated first."""
        factors, (first, *others) = self.factors, self.factors.by_size
        alone = Absorbed((first,))
        totals = alone.sums(self.irls)
        variances = alone.spread(np.divide(1, totals, np.zeros(len(totals)), where=totals > 0))
        if not others:
            return variances
        design = Blocks(factors.indicators[1:])
        if design.n_columns > MAX_OTHER_LEVELS or design.n_columns * len(totals) > MAX_CROSSED:
            raise ValueError(
                f"leverages need a dense matrix of the {design.n_columns:,} absorbed levels beside "
                f"those of {first.name!r}, which is too large: HC0 and HC1 need none"
            )
        elimination = eliminate(self.rows.with_design(design), alone, None)
        regression = elimination.regress(self.irls, None, 0.0)[0]
        root = inverse_root(*elimination.reduced(), REDUNDANT).T
        table, step = np.vstack([-regression @ root, root]), BLOCK // design.n_columns
        for start in range(0, self.n_rows, step):
            moves = factors.take(block := slice(start, start + step)).spread(table)
            variances[block] += np.einsum("nm,nm->n", moves, moves)
        return variances


class AbsorbedOptimum(Optimum):
    def __init__(self, data: Data, estimate: Estimate, intercept: bool, firth: bool) -> None:
        assert estimate.effects is not None
        self.data, self.intercept, self.firth, self.separation = data, intercept, firth, None
        self.solution, self.effects, layout = estimate.solution, estimate.effects, data.layout
        fit, none = estimate.overlap or self.solution, layout.zeros(dtype=bool)
        self.w, self.converged, self.loss = fit.w, fit.converged, fit.loss
        self.centre = np.zeros(data.n_columns)
        aliased = none if estimate.aliased is None else estimate.aliased
        self.separated = none if estimate.separated is None else estimate.separated
        self.free = self.modelled = layout.mask(False, True) & ~aliased
        if self.effects.span:
            self.free = self.modelled & layout.mask(False, ~self.effects.span.dependent)
        self.finite = self.modelled & ~self.separated
        self.n_effects = count_effects(self.effects.joint.rows, self.effects.joint.components)

    @cached_property
    def overlap(self) -> Partialled:  # type: ignore[override]
        joint = self.effects.joint
        eta = joint.data.predictors(self.effects.w, joint.rows.response.offset)[:, 0]
        return Partialled(self.effects.overlap.rows, eta, self.w)

    def estimates(self) -> Floats:
        values = np.where(self.finite, self.w, np.nan)
        if (direction := self.effects.direction) is not None:
            signs = self.data.layout.join(0, direction[None]) * self.separated
            values[signs != 0] = np.copysign(np.inf, signs[signs != 0])
        return values

    def spans_constant(self) -> bool:
        return True

    def measure(self) -> Information:
        if (root := self._last_root) is None:
            return information(self.overlap, self.w, self.free, self.centre)
        return Information(self.centre, root, np.nan, self.loss, self.data.layout.zeros())

    @cached_property
    def _last_root(self) -> Floats | None:
        """The fit's last Hessian is at the optimum, and serves unless it has lost digits."""
        elimination = self.effects.joint.elimination
        if elimination is None or not self.converged or self.effects.span:
            return None
        root = inverse_root(*elimination.reduced(), WELL_CONDITIONED)
        return self.data.layout.join(0, root[:, None]) if len(root) == root.shape[1] else None


def absorbed_uncertainty(
    optimum: Optimum, root: Floats, noise: Floats, model_root: Floats
) -> Uncertainty:
    """A relation among the columns holds only once the effects are added, so is of use only
    for changes within a row."""
    assert isinstance(optimum, AbsorbedOptimum)
    data, layout = optimum.effects.joint.rows, optimum.data.layout
    relations, unidentified, tolerances = layout.zeros(0), layout.zeros(0), np.zeros(0)
    if span := optimum.effects.span:
        aliased: Mask = ~layout.slopes(optimum.modelled)[0, span.dependent]
        stack, scales = layout.join(0, span.relations[:, None]), data.scales()
        relations, unidentified = stack[aliased], stack[~aliased]
        tolerances = STORAGE * layout.slopes(scales)[span.dependent][aliased]
        unidentified /= np.abs(unidentified * scales).max(axis=(1, 2), keepdims=True)
    indicators = ~has_other_values(data.design)
    return Uncertainty(root, noise, unidentified, relations, tolerances, indicators, model_root)


class AbsorbedAverages(Averages):
    """Over the fitted rows, since an average depends on every level's effect too.

    The covariance has a direction for each row or cluster: its score times the inverse information.
    """

    def __init__(
        self,
        rows: Predictions,
        known: Uncertainty,
        shares: Floats,
        finite: Mask,
        fitted: tuple[Partialled, Sampling, float],  # the last is the covariance's correction
    ) -> None:
        root = known.model_root
        assert root is not None
        super().__init__(rows, known._replace(noise=root[:0]), shares, finite)
        self.part, self.sampling, correction = fitted
        self.scores = np.sqrt(correction) * self.sampling.row_scores(self.part, rows.w, root)
        moves = self.part.design.matrix @ self.layout.slopes(root)[:, 0].T
        self.directions = np.tensordot(self._by_unit(moves), root, 1)

    def _is_estimable(self) -> bool:
        return True

    def _along(self, gradient: Floats, by_row: Floats) -> Floats:
        part = self.part
        moves = part.factors.spread(solve_effects(part.rows, part.irls, by_row[0]))
        reduced = gradient - self._sums(self.rows.design, (part.irls * moves)[None])
        return super()._along(reduced, by_row) + self._by_unit(moves[:, None])[:, 0]

    def _by_unit(self, moves: Floats) -> Floats:
        scaled: Floats = moves * self.scores[:, None]
        if (clusters := self.sampling.clusters) is None:
            return scaled
        sums = np.zeros((clusters.max() + 1, moves.shape[1]))
        np.add.at(sums, clusters, scaled)
        return sums

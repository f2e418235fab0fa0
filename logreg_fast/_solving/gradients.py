"""The loss's gradient in every column, or a bound on it, at points that use only a few."""

from collections import deque
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .._base.types import Floats
from .._native import core
from .._problem.blocks import Factor
from .._problem.data import LocalData

REMEMBERED = 4  # points whose gradients are known
RESOLUTION = 1e-6  # of their residuals' span; it keeps a combination's rounding error negligible


class Gradients:
    """Residuals and gradients are stacks, with a row for each linear predictor at each point."""

    def __init__(self, data: LocalData, intercept: bool) -> None:
        self.data, self.design = data, data.design.compile()
        self.objective = data.family.objective_type(  # which centres the design's columns
            self.design, data.response.compile(), intercept or None, data.n_threads
        )
        # Whatever the family, a row's residual is the gradient in a column that marks only it.
        marks = Factor(np.arange(data.n_rows, dtype=np.int32), data.n_rows)
        self.by_row = data.with_design(marks).objective(False)
        self.known: deque[tuple[Floats, Floats]] = deque(maxlen=REMEMBERED)

    def residuals(self, chosen: LocalData, points: Sequence[Floats]) -> tuple[float, Floats]:
        """After the last point's loss. Each has parameters for the `chosen` columns."""
        data, layout, offset = self.data, self.data.layout, self.data.response.offset
        etas = chosen.predictors(np.vstack(points)).reshape(data.n_rows, len(points), -1)
        residuals = np.empty((len(points), layout.n_predictors, data.n_rows))
        for w, eta, out in zip(points, etas.swapaxes(0, 1), residuals, strict=True):
            eta = np.ascontiguousarray(eta if offset is None else eta + offset.reshape(eta.shape))
            loss, by_row = self.by_row.loss_gradient_at_predictors(eta, layout.own(w))
            out[:] = layout.slopes(by_row)
        if not np.isfinite(loss):
            data.refuse_overflow()
        return loss, residuals

    def exact(self, residuals: Floats) -> Floats:
        """In one pass."""
        data, linear = self.data, self.data.layout.linear
        sums = core.column_sums(self.design, residuals.reshape(-1, data.n_rows), data.n_threads)
        if not np.isfinite(sums[-1].sum()):
            data.refuse_overflow()
        return linear.slopes(sums.reshape(len(residuals), *linear.shape))

    def remember(self, residuals: Floats, gradient: Floats) -> None:
        self.known.append((residuals.copy(), gradient.copy()))

    def bounds(self, residuals: Floats) -> Floats:
        """On the gradients' sizes, with no pass, as in safe screening (El Ghaoui and others, 2012).

        If r is R c + d, for residuals R with known gradients G, then |x'r| <= |G c| + |x| |d|.
        """
        basis, gradients = map(np.array, zip(*self.known, strict=True))
        flat = basis.reshape(len(basis), -1).T, residuals.reshape(len(residuals), -1).T
        shares = np.linalg.lstsq(*flat, RESOLUTION)[0]
        missed = np.linalg.norm(residuals - np.einsum("bi,bkn->ikn", shares, basis), axis=2)
        sizes = np.einsum("bi,bkj->ikj", shares, gradients)
        for size, lengths in zip(np.abs(sizes, out=sizes), missed, strict=True):
            size += lengths[:, None] * self._lengths
        return np.asarray(sizes)

    @cached_property
    def _lengths(self) -> Floats:
        """Of the centred columns."""
        moments = self.data.design.gram(None, self.objective.centre, self.data.n_threads, True)
        return np.sqrt(self.data.layout.linear.slopes(moments[1]))

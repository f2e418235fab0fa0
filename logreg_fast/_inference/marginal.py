"""Average marginal effects, with standard errors by the delta method (Bartus, 2005)."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._base.types import Floats, Indices, Mask
from .._problem.design import Dense, Design
from .._problem.layout import Layout
from .predictions import UNMOVED, Predictions
from .uncertainty import Uncertainty

STEP = 2.0**-17  # in log-odds. A central difference errs by STEP^2 / 6 + eps / STEP, so by 4e-11


class Change(NamedTuple):
    """Some `columns` of the design: as they are `now`, and at each end of a variable's move."""

    columns: Indices
    now: Design
    before: Design
    after: Design
    scale: Floats | float = 1.0  # for a derivative, one over each row's step
    gain: float = 1.0  # what makes the move about as large as the variable's spread


class Averages:
    """Over `rows`, in proportion to their `shares`. The `finite` columns have finite estimates."""

    def __init__(self, rows: Predictions, known: Uncertainty, shares: Floats, finite: Mask) -> None:
        self.rows, self.known, self.shares, self.finite = rows, known, shares, finite
        self.layout, self.directions = Layout.of(rows.w), known.directions

    def effects(
        self, moves: Iterable[tuple[str, int | Change | None]]
    ) -> tuple[tuple[str, ...], Floats, Floats]:
        """Names, estimates and standard errors. A number moves that column of the design alone."""
        rows, names, found, slopes = self.rows, [], [], None
        estimable = self._is_estimable()
        for name, move in moves:
            result = np.full((2, len(rows.events)), np.nan)
            if estimable and isinstance(move, Change) and self._is_identified(move):
                result = self._differences(move)
            elif estimable and isinstance(move, int) and self.finite[move]:
                if self.known.indicators[move]:
                    result = self._differences(self._switch(move))
                else:
                    slopes = self._slopes() if slopes is None else slopes
                    result = slopes[..., move]
            names.append(name)
            found.append(result)
        table = np.reshape(found, (len(found), 2, len(rows.events))).transpose(1, 2, 0)
        estimates, errors = rows.family.shown(table, axis=1)
        return tuple(names), estimates, errors

    def _is_estimable(self) -> bool:
        kept = self.known.estimable(self.rows.design, self.rows.n_threads)
        return bool(kept[self.shares > 0].all())

    def _along(self, gradient: Floats, by_row: Floats) -> Floats:
        """How an average changes along each of the `directions`, given its gradient in the
        parameters, and that in the rows' linear predictors."""
        return np.tensordot(self.directions, gradient, 2)

    def _switch(self, j: int) -> Change:
        design = self.rows.design
        now = Dense(design.column(j).astype(np.float64)[:, None])
        off, on = (Dense(np.full((design.n_rows, 1), x)) for x in (0.0, 1.0))
        return Change(np.array([j]), now, off, on)

    def _times(self, design: Design, w: Floats, columns: Indices) -> Floats:
        """What those columns add to the linear predictors."""
        slopes = self.layout.slopes(w)[:, columns]
        return design.times(self.layout.join(0, slopes), None, self.rows.n_threads)

    def _is_identified(self, change: Change) -> bool:
        """Whether it keeps to the relations that aliased columns, and clear of separation."""
        known = self.known
        limits = [*known.tolerances, *[UNMOVED] * len(known.unidentified)]
        for direction, limit in zip([*known.relations, *known.unidentified], limits, strict=True):
            before, after = (self._times(d, direction, change.columns) for d in change[2:4])
            if (change.gain * np.abs(after - before)[self.shares > 0] > limit).any():
                return False
        for relation, limit in zip(known.relations, known.tolerances, strict=True):
            now, before = (self._times(d, relation, change.columns) for d in change[1:3])
            if (np.abs(before - now)[self.shares > 0] > limit).any():
                return False
        return True

    def _differences(self, change: Change) -> Floats:
        """Each event's mean probability after the change less that before; then standard errors."""
        rows, (columns, now, *ends, scale, _) = self.rows, change
        present, shares = self._times(now, rows.w, columns), self.shares * scale
        shifts = [self._times(end, rows.w, columns) - present for end in ends]
        result = np.empty((2, len(rows.events)))
        for k in rows.events:
            (off, before), (on, after) = (rows.probability(k, shift) for shift in shifts)
            gradient = self._sums(rows.design, by_row := shares * (after - before))
            own = self._sums(ends[1], shares * after) - self._sums(ends[0], shares * before)
            self.layout.slopes(gradient)[:, columns] = self.layout.slopes(own)
            changes = self._along(gradient, by_row)
            result[:, k] = shares @ (on - off), self.known.std_errors(changes)
        return result

    def _slopes(self) -> Floats:
        """The mean derivative of each event's probability in each column; then standard errors.

        In column j it is the sum over m of g_m w_mj, for the mean gradient g in the predictors.
        """
        rows, layout, directions = self.rows, self.layout, self.directions
        result, slopes = np.empty((2, len(rows.events), layout.n_columns)), layout.slopes(rows.w)
        for k in rows.events:
            mean = rows.probability(k)[1] @ self.shares
            mean_changes = np.empty((len(directions), len(mean)))
            for m, step in enumerate(STEP * np.eye(len(mean))):
                bends = (rows.probability(k, step)[1] - rows.probability(k, -step)[1]) / (2 * STEP)
                gradient = self._sums(rows.design, by_row := self.shares * bends)
                mean_changes[:, m] = self._along(gradient, by_row)
            changes = mean @ layout.slopes(directions) + mean_changes @ slopes
            result[:, k] = mean @ slopes, self.known.std_errors(changes)
        return result

    def _sums(self, design: Design, weights: Floats) -> Floats:
        return design.column_sums(weights, self.rows.n_threads)

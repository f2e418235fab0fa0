"""Rows set against the classes that they do not have.

A pair is a row and such a class, its rival. Its margin is the log-odds of the row's own class
against the rival. Arrays have a column for each class. A row with both of two outcomes has no pair.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Indices, Mask
from .._problem.data import LocalData
from .factor import centred_blocks
from .null_space import Direction

# A pair's state is one of these or, from 1, the number of the direction that separates it.
OVERLAPPING, CANDIDATE, OWN, WEIGHTLESS = 0, -1, -2, -3
RULED_OUT = 1e100  # an offset of this size gives a probability of exactly 0


class Pairs(LocalData):
    """Rows, with the state of each of their pairs."""

    def __init__(self, part: LocalData, states: NDArray[np.int16] | None = None) -> None:
        super().__init__(part.design, part.response, part.names, part.n_threads)
        if states is None:
            own = self.family.outcomes(self.response.y)
            states = np.where(own, OWN, OVERLAPPING).astype(np.int16)
            states[self.response.row_weights == 0] = WEIGHTLESS
        self.states = states

    def marking(self, chosen: Mask, state: int) -> Pairs:
        return Pairs(self, np.where(chosen, np.int16(state), self.states))

    def count(self, state: int) -> int:
        return int(np.count_nonzero(self.states == state))

    def margins(self, w: Floats, offset: Floats | None = None) -> Floats:
        values = self.family.to_classes(self.predictors(w, offset))
        return self._own(values) - values

    def rises(self, direction: Direction, state: int) -> tuple[Floats, Floats]:
        """How far it moves the margins of the pairs in that state, and bounds on the errors."""
        layout, rows = self.layout, np.flatnonzero((self.states == state).any(axis=1))
        columns = np.flatnonzero(layout.slopes(direction.w).any(axis=0))
        w, error = layout.narrow(direction.w, columns), layout.narrow(direction.error, columns)
        moves, errors = np.zeros((2, self.n_rows, layout.n_predictors))
        for block, values in centred_blocks(self, rows, columns, direction.centre):
            moves[block], errors[block] = values @ w.T, abs(values) @ error.T
        moves, errors = self.family.to_classes(moves), np.abs(self.family.to_classes(errors))
        return self._own(moves) - moves, self._own(errors) + errors

    def gradients(self, places: Indices, centre: Floats) -> Floats:
        """Those of the margins at these flat places, in the flat parameters about `centre`."""
        rows, rivals = np.unravel_index(places, self.states.shape)
        by_class = self.family.to_classes(np.eye(self.layout.n_predictors)).T
        sides = by_class[(self.states[rows] == OWN).argmax(axis=1)] - by_class[rivals]
        values = np.eye(len(rows)) @ self.design.take_rows(rows).with_ones(centre)  # dense
        return np.asarray(sides[:, :, None] * values[:, None]).reshape(len(rows), self.layout.size)

    def overlap(self) -> LocalData:
        """The rows, with an offset that gives separated and candidate pairs a probability of 0."""
        offset = self._ruling_out() + (0 if self.response.offset is None else self.response.offset)
        return self.with_response(replace(self.response, offset=offset))

    def structure(self) -> LocalData:
        """The overlap, without the weights and offsets that make some pairs count for more."""
        weights, offset = self.response.presence, self._ruling_out()
        return self.with_response(replace(self.response, weights=weights, offset=offset))

    def _ruling_out(self) -> Floats:
        excluded = (self.states > OVERLAPPING) | (self.states == CANDIDATE)
        return self.family.shown(self.family.from_classes(-RULED_OUT * excluded), axis=1)

    def _own(self, values: Floats) -> Floats:
        return np.take_along_axis(values, (self.states == OWN).argmax(axis=1)[:, None], axis=1)

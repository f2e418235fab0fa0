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
            states = np.where(self.own(), OWN, OVERLAPPING).astype(np.int16)
            states[self.response.row_weights == 0] = WEIGHTLESS
        self.states = states

    def own(self) -> Mask:
        """The places that are no pairs."""
        return self.family.outcomes(self.response.y)

    def marking(self, chosen: Mask, state: int) -> Pairs:
        return type(self)(self, np.where(chosen, np.int16(state), self.states))

    def count(self, state: int) -> int:
        return int(np.count_nonzero(self.states == state))

    def margins(self, w: Floats, offset: Floats | None = None) -> Floats:
        values = self.family.to_classes(self.predictors(w, offset))
        return self._own(values) - values

    def rises(self, direction: Direction, state: int) -> tuple[Floats, Floats]:
        """How far it moves the margins of the pairs in that state, and bounds on the errors."""
        moves, errors = map(self.family.to_classes, self._moves(direction, self.states == state))
        return self._own(moves) - moves, self._own(np.abs(errors)) + np.abs(errors)

    def unmoved(self, direction: Direction) -> Mask:
        """Among the candidates."""
        rises, errors = self.rises(direction, CANDIDATE)
        return np.abs(rises) <= errors

    def names_of(self, places: Indices, direction: Direction) -> Indices:
        """Of the pairs at those flat places, which that direction fails to raise."""
        return places

    def places_of(self, names: Indices) -> Indices:
        """The flat places that overlap if those pairs do."""
        return names

    def gradients(self, names: Indices, centre: Floats) -> Floats:
        """Those of these pairs' margins, in the flat parameters about `centre`."""
        rows, rivals = np.unravel_index(names, self.states.shape)
        by_class = self.family.to_classes(np.eye(self.layout.n_predictors)).T
        sides = by_class[(self.states[rows] == OWN).argmax(axis=1)] - by_class[rivals]
        products = sides[:, :, None] * self._with_ones(rows, centre)[:, None]
        return np.asarray(products).reshape(len(rows), self.layout.size)

    def overlap(self) -> LocalData:
        """The rows, with no probability for the separated and candidate pairs."""
        return self._ruling_out(self.response.weights, self.response.offset)

    def structure(self) -> LocalData:
        """The overlap, without the weights and offsets that make some pairs count for more."""
        return self._ruling_out(self.response.presence, None)

    @property
    def _excluded(self) -> Mask:
        return (self.states > OVERLAPPING) | (self.states == CANDIDATE)

    def _ruling_out(self, weights: Floats | None, offset: Floats | None) -> LocalData:
        ruled = self.family.shown(self.family.from_classes(-RULED_OUT * self._excluded), axis=1)
        offset = ruled if offset is None else ruled + offset
        return self.with_response(replace(self.response, weights=weights, offset=offset))

    def _moves(self, direction: Direction, wanted: Mask) -> tuple[Floats, Floats]:
        """Of the linear predictors of the rows with a `wanted` pair, and bounds on the errors."""
        layout, rows = self.layout, np.flatnonzero(wanted.any(axis=1))
        columns = np.flatnonzero(layout.slopes(direction.w).any(axis=0))
        w, error = (layout.linear.narrow(each, columns) for each in direction[:2])
        moves, errors = np.zeros((2, self.n_rows, layout.n_predictors))
        for block, values in centred_blocks(self, rows, columns, direction.centre):
            moves[block], errors[block] = values @ w.T, abs(values) @ error.T
        return moves, errors

    def _with_ones(self, rows: Indices, centre: Floats) -> Floats:
        """Dense."""
        return np.asarray(np.eye(len(rows)) @ self.design.take_rows(rows).with_ones(centre))

    def _own(self, values: Floats) -> Floats:
        return np.take_along_axis(values, (self.states == OWN).argmax(axis=1)[:, None], axis=1)

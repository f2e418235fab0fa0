"""Rows set against the classes that they do not have.

A pair is a row and a class other than its own. Its margin is the row's own score less that class's.
Arrays have a column for each score. A row with both of two outcomes has no pair.
"""

from dataclasses import replace

import numpy as np

from .._base.types import Floats, Mask
from .._problem.data import LocalData, presence
from .._problem.penalty import slots_of
from .null_space import RULED_OUT, Direction, centred_blocks

# A pair's state is one of these or, from 1, the number of the direction that separates it.
OVERLAPPING, CANDIDATE, ABSENT = 0, -1, -2


class Pairs(LocalData):
    """Rows, with the state of each of their pairs."""

    def __init__(self, part: LocalData, states: np.ndarray | None = None) -> None:
        super().__init__(part.design, part.response, part.names, part.n_threads)
        if states is None:
            y = self.response.y[:, None]
            exists = y != np.arange(self.n_scores) if self.n_scores > 1 else (y == 0) | (y == 1)
            states = np.where(exists & (self.weights > 0), OVERLAPPING, ABSENT).astype(np.int16)
        self.states = states

    @property
    def weights(self) -> Floats:
        weights = self.response.weights
        return (np.ones(self.n_rows) if weights is None else weights)[:, None]

    @property
    def sides(self) -> Floats:
        """The sign of a pair's score in its margin."""
        return 2.0 * self.response.y[:, None] - 1 if self.n_scores == 1 else np.full((1, 1), -1.0)

    def marking(self, chosen: Mask, state: int) -> "Pairs":
        return Pairs(self, np.where(chosen, np.int16(state), self.states))

    def count(self, state: int) -> int:
        return int(np.count_nonzero(self.states == state))

    def margins(self, w: Floats, offset: Floats | None = None) -> Floats:
        scores = self.scores(w, offset).reshape(self.states.shape)
        return self._own(scores) + self.sides * scores

    def rises(self, direction: Direction, state: int) -> tuple[Floats, Floats]:
        """How far it moves the margins of the pairs in that state, and bounds on the errors."""
        columns = np.flatnonzero(direction.w[:, 1:].any(axis=0))
        w, error = (np.ascontiguousarray(a[:, slots_of(columns)].T) for a in direction[:2])
        rows = np.flatnonzero((self.states == state).any(axis=1))
        scores, errors = np.zeros((2, *self.states.shape))
        for block, values in centred_blocks(self, rows, columns, direction.centre):
            scores[block], errors[block] = values @ w, abs(values) @ error
        return self._own(scores) + self.sides * scores, self._own(errors) + errors

    def overlap(self) -> LocalData:
        """The rows, with an offset that gives separated and candidate pairs a probability of 0."""
        return self.with_response(replace(self.response, offset=self._push(self.response.offset)))

    def structure(self) -> LocalData:
        """The overlap, with every pair counting about alike."""
        response = replace(self.response, weights=presence(self), offset=self._push(None))
        return self.with_response(response)

    def unweighted(self) -> LocalData:
        return self.with_response(replace(self.response, weights=presence(self)))

    def _push(self, offset: Floats | None) -> Floats:
        excluded = (self.states > 0) | (self.states == CANDIDATE)
        pushes = np.where(excluded, RULED_OUT * self.sides, 0)
        return (pushes[:, 0] if self.n_scores == 1 else pushes) + (0 if offset is None else offset)

    def _own(self, scores: Floats) -> Floats | float:
        if self.n_scores == 1:
            return 0.0
        return np.take_along_axis(scores, self.response.y[:, None], axis=1)

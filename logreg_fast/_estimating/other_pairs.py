"""The pairs of the families whose probabilities are not a softmax within each row."""

from dataclasses import replace
from typing import cast

import numpy as np

from .._base.types import Floats, Indices, Mask
from .._problem.data import LocalData
from .._problem.matched import Conditional, MatchedData, MatchedResponse
from .._problem.ordinal import Ordinal
from .null_space import Direction
from .pairs import CANDIDATE, OVERLAPPING, Pairs


class OrdinalPairs(Pairs):
    """A pair is a row and the cut above or below its class. One that it lacks counts as OWN."""

    family: Ordinal

    def own(self) -> Mask:
        return ~self.family.sides(self.response.y)[1]

    def margins(self, w: Floats, offset: Floats | None = None) -> Floats:
        return self.family.margins(self.response.y, self.predictors(w, offset), w)

    def rises(self, direction: Direction, state: int) -> tuple[Floats, Floats]:
        (moves, errors), y = self._moves(direction, self.states == state), self.response.y
        bounds = self.family.margins(y, -errors, direction.error)
        return self.family.margins(y, moves, direction.w), np.abs(bounds)

    def gradients(self, names: Indices, centre: Floats) -> Floats:
        rows, sides = np.divmod(names, 2)
        cuts = self.family.sides(self.response.y[rows])[0][np.arange(len(rows)), sides]
        gaps = np.arange(self.layout.n_own) < cuts[:, None]
        return np.hstack([-self._with_ones(rows, centre), gaps]) * (1 - 2 * sides)[:, None]

    def _ruling_out(self, weights: Floats | None, offset: Floats | None) -> LocalData:
        y = self.family.leaving_out(self.response.y, self._excluded)
        return self.with_response(replace(self.response, y=y, weights=weights, offset=offset))


class MatchedPairs(Pairs):
    """A row stands for its pairs with all of its set's rows that have the other outcome.

    Its margin is the least of theirs, among those that are not yet separated. A pair's name is its
    row times the number of rows, plus its rival.
    """

    response: MatchedResponse

    def own(self) -> Mask:
        return np.zeros((self.n_rows, 1), bool)

    def margins(self, w: Floats, offset: Floats | None = None) -> Floats:
        values = self.predictors(w, offset)
        return self._against(values, self._rivals(values, self._in_play))

    def rises(self, direction: Direction, state: int) -> tuple[Floats, Floats]:
        moves, errors = self._moves(direction, self._in_play)
        rivals = self._rivals(moves, self._in_play)
        return self._against(moves, rivals), errors + errors[rivals]

    def unmoved(self, direction: Direction) -> Mask:
        """Against the rows of its set that overlap; if none do, the whole set must stand still."""
        (moves, errors), left = self._moves(direction, self._in_play), self.states == OVERLAPPING
        anchored = self._by_set(np.logical_or, left)
        anchors = self._by_set(np.maximum, self._numbers(np.where(anchored, left, self._in_play)))
        still = (np.abs(moves - moves[anchors[:, 0]]) <= errors + errors[anchors[:, 0]]) | ~(
            self._in_play
        )
        return np.where(anchored, still, self._by_set(np.logical_and, still))

    def names_of(self, places: Indices, direction: Direction) -> Indices:
        moves = self._moves(direction, self._in_play)[0]
        return places * self.n_rows + self._rivals(moves, self._in_play)[places]

    def places_of(self, names: Indices) -> Indices:
        return np.concatenate(np.divmod(names, self.n_rows))

    def gradients(self, names: Indices, centre: Floats) -> Floats:
        rows, rivals = np.divmod(names, self.n_rows)
        return (self._with_ones(rows, centre) - self._with_ones(rivals, centre)) * self._signs[rows]

    def _ruling_out(self, weights: Floats | None, offset: Floats | None) -> LocalData:
        """Each excluded row becomes a set by itself, after the rest of its own."""
        sets, excluded = self.response.sets, self._excluded[:, 0]
        rows = np.argsort(2 * sets + excluded, kind="stable")
        begins = (np.diff(sets, prepend=-1) > 0) | excluded[rows]
        given = self.with_response(replace(self.response, weights=weights, offset=offset))
        starts = np.flatnonzero(np.append(begins, True))
        return MatchedData.of(given, rows, starts, cast(Conditional, self.family))

    @property
    def _in_play(self) -> Mask:
        return (self.states == OVERLAPPING) | (self.states == CANDIDATE)

    @property
    def _signs(self) -> Floats:
        return np.asarray(2.0 * self.response.y[:, None] - 1)

    def _against(self, values: Floats, rivals: Indices) -> Floats:
        return self._signs * (values - values[rivals])

    def _rivals(self, values: Floats, among: Mask) -> Indices:
        """For an event, the highest other row; for the rest, the lowest event. Or else itself."""
        rivals, signs = np.arange(self.n_rows), self._signs
        for sign in (1, -1):
            others = among & (signs != sign)
            heights = np.where(others, sign * values, -np.inf)
            highest = others & (heights == self._by_set(np.maximum, heights))
            found = self._by_set(np.maximum, self._numbers(highest))
            rivals = np.where((signs == sign) & (found >= 0), found, rivals[:, None])[:, 0]
        return rivals

    def _numbers(self, marked: Mask) -> Indices:
        return np.where(marked, np.arange(self.n_rows)[:, None], -1)

    def _by_set[T: np.generic](
        self, combine: np.ufunc, values: np.ndarray[tuple[int, ...], np.dtype[T]]
    ) -> np.ndarray[tuple[int, ...], np.dtype[T]]:
        """For each row, its set's."""
        starts = self.response.starts
        return np.repeat(combine.reduceat(values, starts[:-1]), np.diff(starts), axis=0)

"""Matched sets, whose likelihood is conditional on the number of events in each."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NoReturn

import numpy as np
lazy from scipy.sparse import csr_array

from .._base.types import Array, Floats, Indices, Mask
from .._native import core
from .data import LocalData
from .design import Dense, Design, Sparse
from .family import Binomial
from .response import Response

SWAMPED = 30.0  # log-odds between two rows of a set, past which eps is a thousandth of exp(-that)


class Conditional(Binomial):
    """Only differences within a set count. `column` is the one that the fit named for them."""

    name = "matched"
    objective_type = core.ConditionalObjective
    is_softmax = has_firth = False

    def __init__(self, classes: Array, column: str | None = None) -> None:
        self.classes, self.column = classes, column

    def relative_to(self, k: int, w: Floats, separated: Mask | None) -> NoReturn:
        raise ValueError("a matched model predicts each set's event: fit again with classes=...")


@dataclass(slots=True)
class MatchedResponse(Response):
    """Each set's rows are together, with its events first, and share one weight."""

    starts: Indices = field(kw_only=True)  # of each set, and then the end

    @property
    def sets(self) -> Indices:
        """Each row's number."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @property
    def unit_weights(self) -> Floats:
        return self.row_weights[self.starts[:-1]]

    def compile(self) -> core.Conditional:
        return core.Conditional(self.y, self.starts, self.weights, self.offset)

    def take(self, rows: Indices | slice) -> MatchedResponse:
        """They must be whole sets, in order."""
        is_first = np.zeros(len(self.y), bool)
        is_first[self.starts[:-1]] = True
        starts = np.flatnonzero(np.append(is_first[rows], True))
        return replace(Response.take(self, rows), starts=starts)  # type: ignore[call-arg, return-value]

    def as_rows(self, etas: Floats) -> tuple[Floats, Response]:
        sets = self.sets
        log_odds = [against_rivals(eta.ravel(), sets) for eta in etas]
        return np.array(log_odds)[..., None], Response(self.y, Binomial(self.classes), self.weights)


class MatchedData(LocalData):
    """Some `rows` of `given`, each less the first of its set."""

    response: MatchedResponse

    def __init__(self, given: LocalData, rows: Indices, design: Design, response: Response) -> None:
        super().__init__(design, response, given.names, given.n_threads, given.encoding)
        self.given, self.rows = given, rows

    @staticmethod
    def of(given: LocalData, rows: Indices, starts: Indices, family: Conditional) -> MatchedData:
        whole = given.response
        weights, offset = (
            None if each is None else each[rows] for each in (whole.weights, whole.offset)
        )
        response = MatchedResponse(whole.y.take(rows), family, weights, offset, starts=starts)
        return MatchedData(given, rows, _within_sets(given, rows, starts), response)

    @cached_property
    def n_left_out(self) -> int:  # type: ignore[override]
        return int(np.count_nonzero(self.given.response.row_weights)) - self.n_rows

    @cached_property
    def subtracted(self) -> Floats:  # type: ignore[override]
        moments = self.given.design.gram(None, None, self.n_threads, True)
        return np.asarray(np.sqrt(moments[1, 1:] / self.given.n_rows))

    @property
    def grouping(self) -> int:
        """A checksum of which rows share a set, whatever the sets are called."""
        leaders = np.minimum.reduceat(self.rows, self.response.starts[:-1])
        return int((leaders[self.response.sets] + 1) @ (self.rows + 1) ** 2)

    def as_given(self) -> LocalData:
        weights = self.given.response.row_weights.copy()
        weights[self.rows] = self.response.row_weights
        return self.given.with_response(replace(self.given.response, weights=weights))

    def column_variances(self) -> Floats:
        return self.as_given().column_variances()

    def may_hide_separation(self, w: Floats) -> bool:
        """In a set of several events, a curvature is only right to eps times the largest."""
        response = self.response
        if np.count_nonzero(response.y) == len(response.starts) - 1:
            return False
        eta, firsts = self.predictors(w, response.offset), response.starts[:-1]
        return bool(
            (np.maximum.reduceat(eta, firsts) - np.minimum.reduceat(eta, firsts)).max() > SWAMPED
        )

    def refuse_overflow(self) -> NoReturn:
        self.given.refuse_overflow()

    def with_response(self, response: Response) -> MatchedData:
        return MatchedData(self.given, self.rows, self.design, response)


def against_rivals(eta: Floats, sets: Indices) -> Floats:
    """The log-odds that each row is its set's one event."""
    return core.log_odds_within_sets(eta, sets, int(sets.max(initial=-1)) + 1)


def favourites(eta: Floats, sets: Indices) -> Mask:
    """Each set's most probable row; of equals, the first."""
    order = np.lexsort((-eta, sets))
    marks = np.zeros(len(eta), bool)
    marks[order[np.diff(sets[order], prepend=-1) > 0]] = True
    return marks


def _within_sets(data: LocalData, rows: Indices, starts: Indices) -> Design:
    matrix = data.design.with_row_windows().matrix
    if isinstance(matrix, np.ndarray):
        matrix = matrix if core.reads_in_place(matrix) else matrix.astype(np.float64)
        return Dense(core.within_sets(matrix, rows, starts, data.n_threads))
    matrix, firsts = csr_array(matrix, dtype=np.float64), rows[starts[:-1]]
    return Sparse(matrix[rows] - matrix[np.repeat(firsts, np.diff(starts))])

"""Finite coefficients whose predictions are at their limits, and which of them mean nothing."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._base.types import Floats, Mask
from .._problem.data import Data, LocalData
from .._problem.penalty import Penalty
from .._solving.newton import CONVERGED, LEAST_TOL, Solution
from .pairs import OVERLAPPING, Pairs
from .search import Search
from .separation import Separation, recession_cone

LIMIT_MARGIN = 40.0  # beyond which a probability rounds to 1


def go_to_limit(search: Search, overlap: Solution, first: Solution | None) -> tuple[Solution, Mask]:
    """From the overlap's fit. Also mark the parameters that have no finite estimate."""
    data, penalty = search.known.pairs, search.penalty
    separated, shares = _finite_classes(search.known)

    def centred(w: Floats) -> Floats:
        return np.asarray(w - (shares * w).sum(axis=0))

    def value(solution: Solution) -> float:
        return solution.loss + penalty.value(data.layout.slopes(solution.w))

    def along(known: Separation) -> Floats:
        ways = replace(known, directions=tuple(map(centred, known.directions)))
        return ways.to_limit(centred(overlap.w), LIMIT_MARGIN)

    def points() -> Iterator[Floats]:
        """Each direction multiplies the length of the next, until rounding error moves the overlap.
        One for all is shorter. If even that is too long, the fit that drifted may be the nearest.
        """
        yield along(search.known)
        yield along(search.known.in_one_direction(search.programme))
        if first:
            yield centred(first.w)

    rounding = LEAST_TOL * data.objective(False).total_weight
    enough, fits = value(overlap) * (1 + search.settings.tol) + rounding, []
    for w in points():
        fits.append(_evaluated(data, overlap, w))
        if value(fits[-1]) <= enough:
            break
    return min(fits, key=value), separated


def complete_limit(data: Data, penalty: Penalty, solution: Solution) -> Solution | None:
    """The solution scaled to its limit, if it puts every row on the right side."""
    pairs = data.mapped(_separate_right, solution.w)
    if not pairs.total(_is_certain, combine=np.logical_and):
        return None
    separation = Separation(pairs, recession_cone(data, penalty), (solution.w,))
    w = separation.to_limit(solution.w, LIMIT_MARGIN)
    return _evaluated(data, replace(solution, status=CONVERGED), w)


def _separate_right(part: LocalData, w: Floats) -> Pairs:
    pairs = Pairs(part)
    return pairs.marking((pairs.states == OVERLAPPING) & (pairs.margins(w) > 0), 1)


def _is_certain(pairs: Pairs) -> bool:
    """Whether every row is left with one class."""
    return pairs.count(1) == np.count_nonzero(pairs.response.row_weights) * (len(pairs.classes) - 1)


def _evaluated(data: Data, solution: Solution, w: Floats) -> Solution:
    return replace(solution, w=w, loss=data.objective(False).loss_gradient(w)[0])


def _finite_classes(known: Separation) -> tuple[Mask, Floats]:
    """What has no finite estimate, and each class's share in the mean that is to be zero.

    Where only differences between classes are estimated, the largest group of classes whose
    differences in a column are finite counts as finite, and the others as separated from it.
    """
    (moves, errors, _), cone = known.generic.at_zero(), known.cone
    together = np.abs(moves[:, None] - moves) <= errors[:, None] + errors
    finite = together[together.sum(axis=1).argmax(axis=0), :, np.arange(moves.shape[1])].T
    finite &= finite.sum(axis=0) > 1
    relative = (cone.free | cone.reference).all(axis=0) & known.pairs.family.is_shift_invariant
    shares = finite * cone.reference[0] / np.maximum(finite.sum(axis=0), 1)
    return np.where(relative, ~finite, moves != 0), shares

"""Decide which pairs of a row and a class are separated, and along which directions.

Pairs are separated if some direction raises their margins and lowers none (Albert and Anderson,
1984). Their probabilities then tend to zero, and the fit tends to that of the other pairs, which
overlap. Directions are found one after another. Each need only respect the pairs that are left,
since enough of an earlier one outweighs whatever it does to the rest.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._base.types import Floats, Mask
from .._problem.data import Data, at_centre, slot_spreads
from .._problem.penalty import Penalty
from .null_space import Direction, NullSpace, extremes, find_null_space, ranges
from .pairs import ABSENT, CANDIDATE, OVERLAPPING, Pairs
from .programme import Programme

CANDIDATE_MARGIN = 6.0  # a pair with odds below 1 in 400 is worth a look
MAX_SIGN_TESTS = 30  # each may need a hundred times the coefficients of the next
OVERSHOOT = 1.01  # so that rounding error in huge scores leaves their margins whole


@dataclass
class Cone:
    """The directions in which parameters could run to infinity. Arrays are shaped like `w`."""

    free: Mask
    signs: Floats  # the way that a bound leaves open; 0 for both
    pinned: Mask  # the first class's, where only differences between classes matter


def free_cone(penalty: Penalty, w: Floats) -> Cone:
    free = np.tile(np.append(penalty.intercept, penalty.unpenalised(w.shape[1] - 1)), (len(w), 1))
    signs, pinned = np.zeros(w.shape), np.zeros_like(free)
    if penalty.frozen is not None:
        free &= ~penalty.frozen
    if penalty.lower is not None and penalty.upper is not None:
        inside = (penalty.lower < w[:, 1:]) & (w[:, 1:] < penalty.upper)
        free[:, 1:] &= inside & np.isinf(penalty.upper - penalty.lower)
        signs[:, 1:] = 1.0 * np.isfinite(penalty.lower) - np.isfinite(penalty.upper)
    pinned[0] = free.all(axis=0) & (signs[0] == 0) & (len(w) > 1)
    return Cone(free & ~pinned, signs * free, pinned)


@dataclass
class Separation:
    """What is known so far. Arrays are shaped like `w`."""

    pairs: Data  # whose parts are Pairs
    cone: Cone
    directions: tuple[Floats, ...] = ()  # in the order found

    def overlap(self) -> Data:
        """The data whose ordinary fit is the limit."""
        return self.pairs.mapped(Pairs.overlap)

    @cached_property
    def space(self) -> NullSpace:
        """What the overlap leaves undetermined, relative to the first class."""
        return find_null_space(self.pairs.mapped(Pairs.structure), self.cone.free)

    @cached_property
    def generic(self) -> Direction:
        """A direction in `space`. A pair or parameter that it leaves alone, they all do."""
        return self._draw(0)

    @property
    def null_space(self) -> Floats:
        """Two generic directions in `space`, with their intercepts at zero."""
        return np.array([uncentred(self.generic).w, uncentred(self._draw(1)).w])

    @cached_property
    def direction(self) -> Floats:
        """It raises every separated pair's margin. It is relative to the first class."""
        w = self.to_limit(np.zeros(self.cone.free.shape), 1.0, offset=False)
        return np.asarray(w - w[0] * self.cone.pinned[0])

    def to_limit(self, w: Floats, margin: float, offset: bool = True) -> Floats:
        """Go from `w` along the directions until every separated pair has that margin."""
        for number, direction in reversed(list(enumerate(self.directions, 1))):
            arguments = number, w, direction, margin, offset
            w = w + OVERSHOOT * self.pairs.total(_length, *arguments, combine=max) * direction
        return w

    def by_signs(self) -> "Separation":
        """Add all that single columns separate, one round after another. It is exact."""
        pairs, directions = self.pairs, self.directions
        while len(directions) < len(self.directions) + MAX_SIGN_TESTS:
            direction = _sign_test(pairs, self.cone)
            if direction is None:
                break
            directions += (uncentred(direction).w,)
            pairs = pairs.mapped(_separate_raised, direction, len(directions))
        return self if pairs is self.pairs else Separation(pairs, self.cone, directions)

    def nominating(self, w: Floats, bound: float) -> "Separation":
        """Make candidates of the pairs that a fit within `bound` of its infimum has ruled out."""
        return replace(self, pairs=self.pairs.mapped(_nominate, w, bound))

    def count_candidates(self) -> int:
        return self.pairs.total(Pairs.count, CANDIDATE)

    def by_programme(self, w: Floats, programme: Programme) -> "Separation | None":
        """Add the candidates that can be separated, if any can. `w` is a fit that heads that way.

        A separating direction leaves the other pairs alone, so it lies in their null space, which
        is usually empty or small.
        """
        trial = self
        while trial.space.dependent.any():
            space, pairs = trial.space, trial.pairs.mapped(_clear_unmoved, trial.generic)
            if not pairs.total(Pairs.count, CANDIDATE):
                break
            guess = at_centre(w - w[0] * self.cone.pinned[0], space.centre)
            answer = programme.separate(pairs, space, guess)
            if isinstance(answer, Direction):
                directions = (*self.directions, uncentred(answer).w)
                found = Separation(pairs.mapped(_confirm, len(directions)), self.cone, directions)
                found.space = space
                return found
            trial = replace(self, pairs=answer)
        return None

    def _draw(self, seed: int) -> Direction:
        values = np.random.default_rng(seed).normal(size=self.cone.free.shape)
        return self.space.through(values / slot_spreads(self.pairs.mapped(Pairs.unweighted)))


def uncentred(direction: Direction) -> Direction:
    """With its intercepts at zero, and any that are only rounding error dropped."""
    w, error, centre = direction
    w, error = at_centre(w, -centre), at_centre(error, np.abs(centre))
    w[np.abs(w[:, 0]) <= error[:, 0], 0] = 0
    return Direction(w, error, np.zeros(len(centre)))


def _sign_test(pairs: Data, cone: Cone) -> Direction | None:
    """Sum the columns that separate some pairs alone.

    To add sign * (x - c) to class k's score lowers no margin if it is at least 0 in k's own rows,
    and at most 0 in the rows for which k is still a rival. It raises one unless x is always c.
    """
    lowest, highest = ranges(pairs.total(_extremes, combine=np.maximum))
    (own_low, rival_low), (own_high, rival_high) = np.split(lowest, 2), np.split(highest, 2)
    low, high = np.minimum(own_low, rival_low), np.maximum(own_high, rival_high)
    signs = np.where(rival_high <= own_low, 1.0, -1.0)
    below = np.where(signs > 0, rival_high, own_high)
    above = np.where(signs > 0, own_low, rival_low)
    movable = cone.free | cone.pinned
    allowed = movable & (below <= above) & (signs * cone.signs >= 0)
    # Thresholds of zero go first, since they leave the other rows' scores exactly as they were.
    centre = np.zeros(low.shape[1])
    chosen = allowed & (below <= 0) & (above >= 0) & ((low < 0) | (high > 0))
    if not chosen.any():
        chosen = allowed & movable[:, :1] & (low < high) & np.isfinite([below, above]).all(0)
        first = chosen.argmax(axis=0), np.arange(len(centre))
        columns = chosen.any(axis=0)
        centre[columns] = below[first][columns] / 2 + above[first][columns] / 2
        chosen &= (below <= centre) & (centre <= above)
    if not chosen.any():
        return None
    w = np.zeros(low.shape)
    w[chosen] = signs[chosen] / np.maximum(high - centre, centre - low)[chosen]
    return Direction(w, np.zeros(w.shape), centre[1:])


def _extremes(pairs: Pairs) -> Floats:
    """Of the ones and each column, in each class's own rows and then in those that it rivals."""
    y, left = pairs.response.y[:, None], pairs.states == OVERLAPPING
    if pairs.n_scores > 1:
        members = np.hstack([left.any(axis=1, keepdims=True) & (pairs.states == ABSENT), left])
    else:
        members = np.hstack([y > 0, y < 1]) & (pairs.states <= 0) & (pairs.weights > 0)
    ones = np.where(members.any(axis=0), [[-1.0], [1.0]], -np.inf)
    return np.concatenate([ones[..., None], extremes(pairs, members)], axis=2)


def _separate_raised(pairs: Pairs, direction: Direction, number: int) -> Pairs:
    rises = pairs.rises(direction, OVERLAPPING)[0]
    return pairs.marking((pairs.states == OVERLAPPING) & (rises > 0), number)


def _nominate(pairs: Pairs, w: Floats, bound: float) -> Pairs:
    margins, left = pairs.margins(w, pairs.response.offset), pairs.states == OVERLAPPING
    if pairs.n_scores > 1:  # the class that rules the others out need not be the row's own
        margins -= margins.min(axis=1, keepdims=True, initial=0, where=left)
    # A light row is within the fit's tolerance long before its margin is large, or even positive.
    with np.errstate(all="ignore"):
        least = np.fmin(CANDIDATE_MARGIN, np.log(pairs.weights / (100 * bound)))
    return pairs.marking(left & (margins > least), CANDIDATE)


def _clear_unmoved(pairs: Pairs, direction: Direction) -> Pairs:
    rises, errors = pairs.rises(direction, CANDIDATE)
    return pairs.marking((pairs.states == CANDIDATE) & (np.abs(rises) <= errors), OVERLAPPING)


def _confirm(pairs: Pairs, number: int) -> Pairs:
    return pairs.marking(pairs.states == CANDIDATE, number)


def _length(
    pairs: Pairs, number: int, w: Floats, direction: Floats, margin: float, offset: bool
) -> float:
    rises = pairs.margins(direction)
    raised = (pairs.states == number) & (rises > 0)  # they all are, but for rounding error
    shortfalls = margin - pairs.margins(w, pairs.response.offset if offset else None)
    return float((shortfalls[raised] / rises[raised]).max(initial=0))

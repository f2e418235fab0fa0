"""Decide which pairs of a row and a class are separated, and along which directions.

Pairs are separated if some direction raises their margins and lowers none (Albert and Anderson
1984, On the existence of maximum likelihood estimates in logistic regression models). Their
probabilities then tend to zero, and the fit tends to that of the other pairs, which overlap (Geyer
2009, Likelihood inference in exponential families and directions of recession). Directions are
found one after another. Each need only respect the pairs that are left, since enough of an earlier
one outweighs whatever it does to the rest.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from .._base.types import Floats, Mask
from .._problem.data import Data, LocalData
from .._problem.penalty import Penalty
from .null_space import Direction, NullSpace, find_null_space, ranges
from .pairs import CANDIDATE, OVERLAPPING, OWN, Pairs
from .programme import Budget, Programme, UndecidedError
lazy from .other_pairs import MatchedPairs, OrdinalPairs

LIMIT_MARGIN = 40.0  # beyond which a probability rounds to 1
OVERSHOOT = 1.01  # so that rounding error in huge linear predictors leaves their margins whole

# These only decide how soon a pair is found: a fit that still drifts is searched again.
CANDIDATE_MARGIN = 6.0  # a pair with odds below 1 in 400 is worth a look
LIGHT = 100  # so is one whose loss is under this many times the fit's suboptimality
SHORTENING = Budget(2e9, 30)  # of a programme that only makes directions shorter: about a second
MAX_SIGN_TESTS = 30  # in a row; each may need a hundred times the coefficients of the next


class Cone(NamedTuple):
    """The directions in which parameters could run to infinity. Arrays are shaped like `w`."""

    free: Mask
    signs: Floats  # the way that a bound leaves open; 0 for both
    reference: Mask  # the first class's, where only differences between classes matter

    def relative(self, w: Floats) -> Floats:
        """The same model, with zeros at `reference`."""
        return np.asarray(w - w[0] * self.reference[0])


def recession_cone(data: Data, penalty: Penalty) -> Cone:
    """The penalty's: the directions along which it stays as it is."""
    layout = data.layout
    free = layout.mask(penalty.intercept, penalty.unpenalised(data.n_columns))
    signs, reference = layout.zeros(), np.zeros_like(free)
    if penalty.frozen is not None:
        free &= ~penalty.frozen
    if penalty.lower is not None and penalty.upper is not None:
        free &= layout.mask(True, np.isinf(penalty.upper - penalty.lower))
        layout.slopes(signs)[:] = 1.0 * np.isfinite(penalty.lower) - np.isfinite(penalty.upper)
    reference[0] = free.all(axis=0) & (signs[0] == 0) & data.family.is_shift_invariant
    return Cone(free & ~reference, signs * free, reference)


@dataclass
class Separation:
    """What is known so far. Arrays are shaped like `w`."""

    pairs: Data  # whose parts are Pairs
    cone: Cone
    directions: tuple[Floats, ...] = ()  # of recession, in the order found

    def overlap(self) -> Data:
        """The data whose ordinary fit is the limit."""
        return self.pairs.mapped(methodcaller("overlap"))

    @cached_property
    def space(self) -> NullSpace:
        """What the overlap leaves undetermined, relative to the first class."""
        return find_null_space(self._structure(), self.cone.free)

    @cached_property
    def generic(self) -> Direction:
        """A direction in `space`. A pair or parameter that it leaves alone, they all do."""
        return self._draw(0)

    @property
    def null_space(self) -> Floats:
        """Two generic directions in `space`, with their intercepts at zero."""
        return np.array([self.generic.at_zero().w, self._draw(1).at_zero().w])

    @cached_property
    def direction(self) -> Floats:
        """It raises every separated pair's margin. It is relative to the first class."""
        return self.cone.relative(self.to_limit(self.pairs.layout.zeros(), 1.0, offset=False))

    def to_limit(self, w: Floats, margin: float, offset: bool = True) -> Floats:
        """Go from `w` along the directions until every separated pair has that margin."""
        for number, direction in reversed(list(enumerate(self.directions, 1))):
            arguments = number, w, direction, margin, offset
            w = w + OVERSHOOT * self.pairs.total(_length, *arguments, combine=max) * direction
        return w

    def by_signs(self) -> Separation:
        """Add all that single columns separate, one round after another. It is exact."""
        known = self
        for _ in range(MAX_SIGN_TESTS * self.pairs.family.is_softmax):
            if (direction := _sign_test(known.pairs, self.cone)) is None:
                break
            directions = (*known.directions, direction.at_zero().w)
            pairs = known.pairs.mapped(_separate_raised, direction, len(directions))
            known = Separation(pairs, self.cone, directions)
        return known

    def nominating(self, w: Floats, bound: float, margin: float = CANDIDATE_MARGIN) -> Separation:
        """Make candidates of the pairs that a fit within `bound` of its infimum has ruled out."""
        return replace(self, pairs=self.pairs.mapped(_nominate, w, bound, margin))

    def by_programme(self, w: Floats, programme: Programme) -> Separation:
        """Decide the candidates, and add those that are separated. `w` heads that way.

        A separating direction leaves the other pairs alone, so it lies in their null space, which
        is usually empty or small.
        """
        known, directions = self, self.directions
        while True:
            pairs = known.pairs.mapped(_clear_unmoved, known.generic)
            if not pairs.total(Pairs.count, CANDIDATE):
                break
            guess = pairs.layout.at_centre(self.cone.relative(w), known.space.centre)
            if isinstance(answer := programme.separate(pairs, known.space, guess), Direction):
                directions += (answer.at_zero().w,)
                pairs = pairs.mapped(_confirm, len(directions))
                break
            known = replace(self, pairs=answer)
        decided = Separation(pairs, self.cone, directions)
        decided.space = known.space  # the pairs that were cleared add nothing to its rank
        return decided

    def in_one_direction(self) -> Separation:
        """With the shortest single direction that does the work of them all, if it can be found."""
        pairs, programme = self.pairs.mapped(_reopen), Programme(self.cone.signs, SHORTENING)
        with suppress(UndecidedError):
            answer = programme.separate(pairs, self.space, pairs.layout.zeros())
            if isinstance(answer, Direction):
                return Separation(pairs.mapped(_confirm, 1), self.cone, (answer.at_zero().w,))
        return self

    def separated_parameters(self) -> tuple[Mask, Floats]:
        """What has no finite estimate, and each class's share in the mean that is to be zero.

        Where only differences between classes are estimated, the largest group of classes whose
        differences in a column are finite counts as finite, and the others as separated from it.
        """
        (moves, errors, _), (free, _, reference) = self.generic.at_zero(), self.cone
        together = np.abs(moves[:, None] - moves) <= errors[:, None] + errors
        finite = together[together.sum(axis=1).argmax(axis=0), :, np.arange(moves.shape[1])].T
        finite &= finite.sum(axis=0) > 1
        relative = (free | reference).all(axis=0) & self.pairs.family.is_shift_invariant
        shares = finite * reference[0] / np.maximum(finite.sum(axis=0), 1)
        return np.where(relative, ~finite, moves != 0), shares

    def _structure(self) -> Data:
        return self.pairs.mapped(methodcaller("structure"))

    def _draw(self, seed: int) -> Direction:
        values = np.random.default_rng(seed).normal(size=self.cone.free.shape)
        return self.space.through(values / self._structure().scales())


def pairs_of(part: LocalData) -> Pairs:
    if part.family.is_softmax:
        return Pairs(part)
    return (OrdinalPairs if part.family.name == "ordinal" else MatchedPairs)(part)


def complete_limit(data: Data, penalty: Penalty, w: Floats) -> Floats | None:
    """`w` scaled to its limit, if it puts every row on the right side."""
    direction = Direction(w, np.zeros(w.shape), np.zeros(data.n_columns))
    pairs = data.mapped(pairs_of).mapped(_separate_raised, direction, 1)
    if pairs.total(_has_overlap, combine=np.logical_or):
        return None
    return Separation(pairs, recession_cone(data, penalty), (w,)).to_limit(w, LIMIT_MARGIN)


def _sign_test(pairs: Data, cone: Cone) -> Direction | None:
    """Sum the columns that separate some pairs alone. Arrays have a row for each class.

    To add sign * (x - c) to class k's value lowers no margin if it is at least 0 in k's own rows,
    and at most 0 in the rows for which k is still a rival. It raises one unless x is always c.
    """
    layout, family = pairs.layout, pairs.family
    lowest, highest = ranges(pairs, _own_and_rivalled)
    (own_low, rival_low), (own_high, rival_high) = np.split(lowest, 2), np.split(highest, 2)
    low, high = np.minimum(own_low, rival_low), np.maximum(own_high, rival_high)
    signs = np.where(rival_high <= own_low, 1.0, -1.0)
    below = np.where(signs > 0, rival_high, own_high)
    above = np.where(signs > 0, own_low, rival_low)
    movable = family.to_classes((cone.free | cone.reference).T.astype(float)).T != 0
    allowed = movable & (below <= above) & (signs * family.to_classes(cone.signs.T).T >= 0)
    # Thresholds of zero go first, since they leave the other rows' predictors exactly as they were.
    centre = np.zeros(low.shape[1])
    chosen = allowed & (below <= 0) & (above >= 0) & ((low < 0) | (high > 0))
    if not chosen.any():
        chosen = allowed & layout.intercepts(movable)[:, None] & (low < high)
        chosen &= np.isfinite(below) & np.isfinite(above)
        columns = np.flatnonzero(chosen.any(axis=0))
        first = chosen.argmax(axis=0)[columns], columns
        centre[columns] = below[first] / 2 + above[first] / 2
        chosen &= (below <= centre) & (centre <= above)
    if not chosen.any():
        return None
    by_class = np.zeros(low.shape)
    by_class[chosen] = signs[chosen] / np.maximum(high - centre, centre - low)[chosen]
    return Direction(family.from_classes(by_class.T).T, layout.zeros(), layout.slopes(centre))


def _own_and_rivalled(pairs: Pairs) -> Mask:
    """For each class, its own rows that are not yet certain; then the rows that it rivals."""
    own, rivals = pairs.states == OWN, pairs.states == OVERLAPPING
    rivals |= own & (own.sum(axis=1, keepdims=True) > 1)
    return np.hstack([own & rivals.any(axis=1, keepdims=True), rivals])


def _has_overlap(pairs: Pairs) -> bool:
    has_several_own = pairs.family.is_softmax and ((pairs.states == OWN).sum(axis=1) > 1).any()
    return bool(has_several_own or pairs.count(OVERLAPPING))


def _separate_raised(pairs: Pairs, direction: Direction, number: int) -> Pairs:
    rises = pairs.rises(direction, OVERLAPPING)[0]
    return pairs.marking((pairs.states == OVERLAPPING) & (rises > 0), number)


def _nominate(pairs: Pairs, w: Floats, bound: float, margin: float) -> Pairs:
    margins, left = pairs.margins(w, pairs.response.offset), pairs.states == OVERLAPPING
    # The class that rules the others out need not be the row's own.
    margins -= margins.min(axis=1, keepdims=True, initial=0, where=left)
    # A light row is within the fit's tolerance long before its margin is large, or even positive.
    with np.errstate(all="ignore"):
        least = np.fmin(margin, np.log(pairs.response.row_weights / (LIGHT * bound)))
    return pairs.marking(left & (margins > least[:, None]), CANDIDATE)


def _clear_unmoved(pairs: Pairs, direction: Direction) -> Pairs:
    return pairs.marking((pairs.states == CANDIDATE) & pairs.unmoved(direction), OVERLAPPING)


def _reopen(pairs: Pairs) -> Pairs:
    return pairs.marking(pairs.states > OVERLAPPING, CANDIDATE)


def _confirm(pairs: Pairs, number: int) -> Pairs:
    return pairs.marking(pairs.states == CANDIDATE, number)


def _length(
    pairs: Pairs, number: int, w: Floats, direction: Floats, margin: float, offset: bool
) -> float:
    then = pairs.marking(pairs.states >= number, OVERLAPPING)
    rises = then.margins(direction)
    raised = (pairs.states == number) & (rises > 0)  # they all are, but for rounding error
    shortfalls = margin - then.margins(w, pairs.response.offset if offset else None)
    return float((shortfalls[raised] / rises[raised]).max(initial=0))

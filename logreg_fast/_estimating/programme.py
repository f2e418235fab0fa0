"""Find a direction in a null space that raises every candidate pair's margin, if there is one.

By Gordan's theorem either B d > 0 for some d, or a non-negative combination of B's rows is zero,
and then no direction separates those rows. One least-distance programme, solved by non-negative
least squares, yields whichever holds (Lawson and Hanson, Solving Least Squares Problems, chapter
23). It holds only the pairs that earlier attempts failed, so it stays small.
"""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import nnls

from .._base.types import Floats, Indices, Mask
from .._problem.data import Data
from .null_space import Direction, NullSpace
from .pairs import CANDIDATE, OVERLAPPING, Pairs

NEGLIGIBLE = 1e-9  # a combination of unit rows that is this short counts as zero
LEAST_MULTIPLIER = 1e-6  # of the largest: a row with less is not shown to be in that combination
LEAST_REMAINDER = 1e-3  # of a projected row; with less, its error would grow too much
LEAST_WORK = 1e7  # what the smallest programme is charged

# These only decide speed.
FIRST_PAIRS = 100  # the most that a programme starts with; it may then double each time
LEAST_MARGIN = 0.01  # asked of each pair, as a share of what the guess typically gives one


class Budget(NamedTuple):
    work: float = 1e11  # rows^2 * columns, summed over the programmes: about a minute
    pivots: int = 30  # in one programme, for each row; thin margins need many


class UndecidedError(Exception):
    """Neither a separating direction nor a proof that there is none could be had."""


@dataclass
class Failures:
    """Pairs that a direction does not raise, the worst first."""

    names: Indices
    rises: Floats
    rows: Floats  # the gradient of each one's margin, flat
    most: int

    def joined(self, other: Failures) -> Failures:
        rises = np.append(self.rises, other.rises)
        worst = np.argsort(rises)[: self.most]
        names, rows = np.append(self.names, other.names), np.vstack([self.rows, other.rows])
        return Failures(names[worst], rises[worst], rows[worst], self.most)


class Programme:
    """`signs` is the only way that each parameter may move, or 0. Its calls share one budget."""

    def __init__(self, signs: Floats, budget: Budget) -> None:
        self.signs, (self.work_left, self.pivots) = signs, budget

    def separate(self, pairs: Data, space: NullSpace, guess: Floats) -> Direction | Data:
        """A direction near `guess`; or else the pairs, with some candidates shown to overlap."""
        bounded = np.flatnonzero(self.signs)
        limits = (bounded[:, None] == np.arange(guess.size)) * self.signs.ravel()
        (rows, errors), names = space.products(limits), np.full(len(limits), -1)
        direction = space.through(guess)
        while True:
            direction.w[np.abs(direction.w) <= direction.error] = 0
            most = max(FIRST_PAIRS, len(names))
            failed = pairs.total(_failures, direction, most, combine=Failures.joined)
            if not len(failed.names) and (direction.w * self.signs >= 0).all():
                return direction
            if len(again := np.intersect1d(failed.names, names)):  # by less than rounding error
                return pairs.mapped(_clear, again)
            products, noise = space.products(failed.rows)
            rows, errors = np.vstack([rows, products]), np.vstack([errors, noise])
            names = np.append(names, failed.names)
            values, balanced = self._solve(rows, errors, names >= 0, guess.ravel())
            if len(balanced):
                return pairs.mapped(_clear, names[balanced])
            direction = space.through(values.reshape(guess.shape))
            direction.w[direction.w * self.signs < 0] = 0

    def _solve(
        self, rows: Floats, errors: Floats, strict: Mask, guess: Floats
    ) -> tuple[Floats, Indices]:
        """A point near `guess` with rows @ point >= 0, strictly if marked; or balanced rows."""
        used = np.flatnonzero(rows.any(axis=0))
        sizes = np.abs(rows[:, used])
        units = np.exp(np.log(np.where(sizes > 0, sizes, 1)).sum(axis=0) / (sizes > 0).sum(axis=0))
        matrix, start = rows[:, used] / units, guess[used] * units
        lengths = np.linalg.norm(matrix, axis=1)
        balanced, left = np.flatnonzero(strict & (lengths == 0)), np.flatnonzero(lengths)
        matrix = matrix[left] / lengths[left, None]
        noise = np.linalg.norm(errors[left][:, used] / units, axis=1) / lengths[left]
        margin = LEAST_MARGIN * np.sqrt(np.sum(start**2) / max(1, len(used))) or 1.0
        point = guess.copy()
        while len(left):
            step, weights = self._least_distance(matrix, strict[left] - matrix @ start / margin)
            found = start + margin * step
            slack = matrix @ found / margin - strict[left] + 0.5
            cancels = np.linalg.norm(weights @ matrix) < weights @ (NEGLIGIBLE + noise)
            if (slack > cancels * noise * np.linalg.norm(step)).all():
                point[used] = found / units
                break
            if not cancels:
                if strict[balanced].any():
                    break
                raise UndecidedError
            # Every separating direction leaves these rows alone; look for more among the rest.
            support = weights > LEAST_MULTIPLIER * weights.max()
            balanced = np.append(balanced, left[support])
            _, singular, axes = np.linalg.svd(matrix[support], full_matrices=False)
            axes = axes[singular > (NEGLIGIBLE + noise[support].max()) / LEAST_REMAINDER]
            matrix, start = matrix - matrix @ axes.T @ axes, start - start @ axes.T @ axes
            lengths = np.linalg.norm(matrix, axis=1)
            stay = ~support & (lengths > LEAST_REMAINDER)
            matrix, noise = matrix[stay] / lengths[stay, None], noise[stay] / lengths[stay]
            left = left[stay]
        return point, balanced[strict[balanced]]

    def _least_distance(self, matrix: Floats, least: Floats) -> tuple[Floats, Floats]:
        """The shortest u with matrix @ u >= least, if there is one, and the rows' multipliers."""
        self.work_left -= LEAST_WORK + len(matrix) * matrix.size
        if self.work_left < 0:
            raise UndecidedError
        system = np.vstack([matrix.T, least])
        last = np.eye(1, len(system), len(system) - 1)[0]
        try:
            weights = nnls(system, last, maxiter=self.pivots * len(matrix))[0]
        except RuntimeError:
            raise UndecidedError from None
        # The textbook takes u from the residual, which loses twice the digits that this does.
        return np.linalg.lstsq(matrix[weights > 0], least[weights > 0])[0], weights


def _first_name(pairs: Pairs) -> int:
    """A pair's name is this, which tells one part from another, plus its own."""
    mixture = np.random.default_rng(0).normal(size=pairs.layout.shape)
    return zlib.crc32(pairs.predictors(mixture).tobytes() + pairs.response.y.tobytes()) << 31


def _failures(pairs: Pairs, direction: Direction, most: int) -> Failures:
    rises, errors = pairs.rises(direction, CANDIDATE)
    places = np.flatnonzero((pairs.states == CANDIDATE) & (rises <= errors))
    places = places[np.argsort(rises.take(places))[:most]]
    names = pairs.names_of(places, direction)
    gradients = pairs.gradients(names, direction.centre)
    return Failures(_first_name(pairs) + names, rises.take(places), gradients, most)


def _clear(pairs: Pairs, names: Indices) -> Pairs:
    places, states = pairs.places_of(names[names >= 0] - _first_name(pairs)), pairs.states.copy()
    places = places[(places >= 0) & (places < states.size)]
    states.put(places, np.maximum(states.take(places), OVERLAPPING))
    return type(pairs)(pairs, states)

"""Decide exactly which rows are separated, and along which directions.

A pair is a row and a class other than its own; its margin is the row's own score less that
class's. Pairs are separated if some direction raises their margins and lowers none. Their
probabilities then tend to zero, and the fit tends to that of the other, overlapping pairs.

Pairs that a fit has all but ruled out are suspects. A separating direction leaves the other pairs'
margins alone, so it lies in their null space, which is usually empty or small. A part's `excluded`
marks its suspects, with a column for each class.
"""

from dataclasses import dataclass, replace

import numpy as np

from ._aliasing import presence
from ._checks import Floats, Indices, Mask
from ._data import Data, LocalData, at_centre, require_local
from ._native import core
from ._penalty import Penalty, slot_spreads, slots_of

SUSPECT_MARGIN = 6.0
LIMIT_MARGIN = 40.0  # beyond which a probability rounds to 1
ROUNDING = 1e-7  # the relative error that a null vector can have, from a Gram matrix
MOST_LEAK = 1e-3  # in the scores of overlapping pairs, on the way to the limit
ROWS_PER_ROUND = 1000  # added to the linear programme


@dataclass
class Cone:
    """The directions in which parameters could run to infinity. Arrays are shaped like `w`."""

    free: Mask
    signs: Floats  # the way that a bound leaves open; 0 for both
    pinned: Mask  # the first class's, where only differences between classes matter

    def bounds_any(self, directions: Floats) -> bool:
        """Whether one of them moves a parameter that has a bound."""
        return bool(directions[:, self.signs != 0].any())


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
    """Arrays are shaped like `w`; with several classes they are relative to the first."""

    data: Data  # with the separated pairs excluded
    direction: Floats  # raises all their margins
    null_space: Floats  # a stack of the directions that the overlapping pairs cannot see
    dependent: Mask  # each has 1 at one of these parameters, and 0 at the others
    start: Floats  # for the fit to the overlapping pairs

    def overlap(self) -> Data:
        """The data whose ordinary fit is the limit."""
        return self.data.mapped(_without_excluded)

    def is_complete(self) -> bool:
        return not self.data.total(_count_overlapping)

    def at_limit(self, w: Floats) -> tuple[Floats, float]:
        """Go from `w` along the direction until the separated pairs are ruled out.

        Also return the most that the direction's rounding error moved the other pairs.
        """
        length, leak = self.data.total(_length_to_limit, w, self.direction, combine=np.maximum)
        length = length if length * leak < MOST_LEAK else MOST_LEAK / leak
        return w + length * self.direction, length * leak


def find_separation(data: Data, w: Floats, cone: Cone, bound: float) -> Separation | None:
    """Look within `cone`, given a fit that is within `bound` of the infimum."""
    data = data.mapped(_with_suspects, w, bound)
    if not data.total(_count_excluded):
        return None
    centre = data.objective(bool(cone.free[:, 0].any())).centre
    spread = slot_spreads(data.mapped(_unweighted))
    while True:
        null_space, dependent = _null_space(data, cone.free, centre, spread)
        if not len(null_space):
            return None
        data = data.mapped(_keep_moved, _probes(null_space, centre, spread))
        if not data.total(_count_excluded):
            return None
        direction = np.tensordot(at_centre(w, centre)[dependent], null_space, 1)
        floor = 1e-6 * _magnitude(direction, centre, spread)
        allowed = (direction * cone.signs >= 0).all()
        if allowed and data.total(_least_margin, direction, combine=np.minimum) > floor:
            return Separation(data, direction, null_space, dependent, w)
        part = require_local(data, "Deciding this case of separation by linear programming")
        scales = np.array([_magnitude(vector, centre, spread) for vector in null_space])
        found = _separate(part, null_space / scales[:, None, None], direction, cone.signs)
        if found is not None:
            start = w if cone.bounds_any(null_space) else w - direction
            return Separation(part, found, null_space, dependent, start)


def affords_every_pair(data: Data) -> bool:
    """Whether one programme can hold them all, and so find those that the fit did not rule out."""
    return isinstance(data, LocalData) and data.n_rows * data.n_scores <= ROWS_PER_ROUND


def is_completely_separated(data: Data, w: Floats) -> Floats | None:
    """`w`, scaled to its limit, if it puts every row on the right side."""
    data = data.mapped(_with_suspects, w, np.inf)
    separation = Separation(data, w, w[:0], np.zeros(w.shape, bool), w)
    if separation.is_complete() and data.total(_least_margin, w, combine=np.minimum) > 0:
        return separation.at_limit(w)[0]
    return None


def _margins(part: LocalData, w: Floats, offset: Floats | None = None) -> Floats:
    """A column for each class; the row's own holds 0."""
    scores, y = part.scores(w, offset), part.response.y
    if part.n_scores == 1:
        return np.column_stack([np.where(y == 1, scores, 0), np.where(y == 0, -scores, 0)])
    return np.take_along_axis(scores, y[:, None], axis=1) - scores


def _excluded(part: LocalData) -> Mask:
    assert part.excluded is not None
    return part.excluded


def _excluding(part: LocalData, excluded: Mask) -> LocalData:
    part = part.with_response(part.response)
    part.excluded = excluded
    return part


def _weights(part: LocalData) -> Floats:
    weights = part.response.weights
    return (np.ones(part.n_rows) if weights is None else weights)[:, None]


def _likeliest(part: LocalData, margins: Floats) -> Floats | float:
    """The margin of the class that rules the others out, which need not be the row's own."""
    return margins.min(axis=1, keepdims=True) if part.n_scores > 1 else 0.0


def _with_suspects(part: LocalData, w: Floats, bound: float) -> LocalData:
    margins, weights = _margins(part, w, part.response.offset), _weights(part)
    # A light row is within the fit's tolerance long before its margin is large, or even positive.
    with np.errstate(all="ignore"):
        least = np.minimum(SUSPECT_MARGIN, np.log(weights / (100 * bound)))
    ruled_out = margins > least + _likeliest(part, margins)
    return _excluding(part, ruled_out & (margins != 0) & (weights > 0))


def _count_excluded(part: LocalData) -> int:
    return int(np.count_nonzero(_excluded(part)))


def _count_overlapping(part: LocalData) -> int:
    weights = part.response.weights
    n_rows = part.n_rows if weights is None else int(np.count_nonzero(weights))
    return n_rows * (len(part.classes) - 1) - _count_excluded(part)


def _least_margin(part: LocalData, direction: Floats) -> float:
    return float(_margins(part, direction)[_excluded(part)].min(initial=np.inf))


def _leak(part: LocalData, direction: Floats) -> float:
    """The most that it moves an overlapping pair: for a null vector, its rounding error."""
    overlapping = ~_excluded(part) & (_weights(part) > 0)
    if part.n_scores > 1:
        return float(np.abs(_margins(part, direction)).max(initial=0, where=overlapping))
    # A row with both outcomes has no margin, but overlaps all the same.
    return float(np.abs(part.scores(direction)).max(initial=0, where=overlapping.all(axis=1)))


def _length_to_limit(part: LocalData, w: Floats, direction: Floats) -> tuple[float, float]:
    """Also return the direction's leak."""
    excluded, margins = _excluded(part), _margins(part, w, part.response.offset)
    shortfall = (LIMIT_MARGIN + _likeliest(part, margins * ~excluded) - margins)[excluded]
    rises = _margins(part, direction)[excluded]  # all positive, but for rounding error
    lengths = shortfall[rises > 0] / rises[rises > 0]
    return float(lengths.max(initial=0)), max(_leak(part, direction), -rises.min(initial=0))


def _keep_moved(part: LocalData, probes: Floats) -> LocalData:
    moved = np.any([np.abs(_margins(part, probe)) > ROUNDING for probe in probes], axis=0)
    return _excluding(part, _excluded(part) & moved)


def _without_excluded(part: LocalData) -> LocalData:
    """An offset gives each excluded pair a probability of exactly 0."""
    pushes = np.where(_excluded(part), -1e100, 0.0)
    offset = pushes[:, 1] - pushes[:, 0] if part.n_scores == 1 else pushes
    if part.response.offset is not None:
        offset += part.response.offset
    return part.with_response(replace(part.response, offset=offset))


def _structure(part: LocalData, columns: Indices, centre: Floats) -> Floats:
    """A Hessian in which every overlapping pair counts about alike."""
    plain = part.with_response(replace(part.response, weights=presence(part), offset=None))
    overlap = _without_excluded(_excluding(plain, _excluded(part))).take_columns(columns)
    objective = overlap.objective_about(centre[columns], exact=True)
    objective.loss_gradient(np.zeros(objective.size))
    return objective.hessian()


def _null_space(data: Data, free: Mask, centre: Floats, spread: Floats) -> tuple[Floats, Mask]:
    from scipy.linalg import solve_triangular

    columns = np.flatnonzero(free[:, 1:].any(axis=0))
    inside = free[:, slots_of(columns)].ravel()
    hessian = data.total(_structure, columns, centre)[np.ix_(inside, inside)]
    root = core.cholesky(hessian, data.n_threads)
    kept = root.diagonal() > 0
    vectors = np.zeros((np.count_nonzero(~kept), len(root)))
    vectors[:, ~kept] = np.eye(len(vectors))
    if kept.any() and len(vectors):
        vectors[:, kept] = -solve_triangular(root[np.ix_(kept, kept)], root[np.ix_(kept, ~kept)]).T
    null_space = np.zeros((len(vectors), *free.shape))
    null_space[:, free] = vectors
    sizes = np.abs(null_space) * spread
    null_space[sizes < ROUNDING * sizes.max(axis=(1, 2), keepdims=True)] = 0
    cancelled = np.abs(null_space[..., 1:]) @ np.abs(centre)
    null_space = at_centre(null_space, -centre)
    null_space[..., 0] *= np.abs(null_space[..., 0]) > 1e-3 * ROUNDING * cancelled
    dependent = np.zeros_like(free)
    dependent[free] = ~kept
    return null_space, dependent


def _unweighted(part: LocalData) -> LocalData:
    return part.with_response(replace(part.response, weights=presence(part)))


def _magnitude(direction: Floats, centre: Floats, spread: Floats) -> float:
    """The typical size of the terms that sum to a score."""
    return float((np.abs(at_centre(direction, centre)) * spread).max())


def _probes(null_space: Floats, centre: Floats, spread: Floats) -> Floats:
    """Generic directions in the null space: a pair that none of them moves, nothing in it moves."""
    scales = np.array([_magnitude(vector, centre, spread) for vector in null_space])
    mixtures = np.random.default_rng(0).normal(size=(3, len(null_space))) / scales
    return np.tensordot(mixtures, null_space, 1)


def _separate(part: LocalData, basis: Floats, guess: Floats, signs: Floats) -> Floats | None:
    """A direction in `basis` that separates all the suspects; or None, having cleared some.

    The programme starts with the pairs that `guess` does worst on, and takes in any others that
    its answer fails.
    """
    excluded = _excluded(part)
    rows, classes = np.nonzero(excluded)
    limits = (basis * signs)[:, signs != 0].T
    noise = 1e-3 * ROUNDING + 10 * _leak(part, basis.sum(axis=0))
    margins, chosen = _margins(part, guess)[excluded], np.arange(0)
    while True:
        margins[chosen] = np.inf
        worst = np.argsort(margins)[: max(ROWS_PER_ROUND, len(chosen))]
        chosen = np.union1d(chosen, worst)
        pairs = part.take_rows(rows[chosen])
        places = np.arange(len(chosen)), classes[chosen]
        moves = np.array([_margins(pairs, vector)[places] for vector in basis]).T
        mixture, separable = _programme(moves * (np.abs(moves) > noise), limits)
        if not separable.all():
            excluded[rows[chosen[~separable]], classes[chosen[~separable]]] = False
            return None
        direction = np.tensordot(mixture, basis, 1)
        direction[direction * signs < 0] = 0
        margins = _margins(part, direction)[excluded]
        if margins.min() > 0 or len(chosen) == len(rows):
            return direction


def _programme(margins: Floats, limits: Floats) -> tuple[Floats, Mask]:
    """Mix the columns so that no row of either is negative, and most margins are positive."""
    from scipy import sparse
    from scipy.optimize import linprog

    n_pairs, size = margins.shape
    rows = np.vstack([margins, limits])
    rows /= np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-300)
    result = linprog(
        np.concatenate([np.zeros(size), -np.ones(n_pairs)]),
        A_ub=sparse.hstack([-sparse.csr_array(rows), sparse.eye_array(len(rows), n_pairs)]),
        b_ub=np.zeros(len(rows)),
        bounds=[(None, None)] * size + [(0, 1)] * n_pairs,
    )
    if not result.success:  # too close to call, so the estimate is as good as finite
        return np.zeros(size), np.zeros(n_pairs, bool)
    return result.x[:size], result.x[size:] > 0.5

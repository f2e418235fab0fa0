"""What absorbed effects leave of some columns: the residuals of a weighted regression on them."""

from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import solve_triangular

from .._base.types import Floats, Indices, Mask
from .._problem.absorbed import Absorbed, Components, Labelled
from .._problem.blocks import written_out
from .._problem.data import LocalData
from .._problem.design import Dense, Design
from .._solving.joint import Joint, eliminate
from .factor import ROUNDING

MAX_WITHIN = 2**29  # rows times columns, since the residuals are dense
TOLERANCES = 1e-18, 1e-30  # of a residual's squared length, in a regression and in its refinement
WELL_CONDITIONED = 1e-5  # the least eigenvalue, on the scale of X, at which S has ten digits
SPANNED = 2 * ROUNDING  # of the terms' lengths: the effects' sum is rounded as well as the columns
NOISE = 100  # times that: a smaller term of a relation is not part of it

FIRST_ROWS = 4096  # that usually show that a factor is not nested
QR_ROWS = 1024  # that stay in the cache
N_PROBES = 8  # at first; they double until some are dependent
PROBE_TOLERANCE = 1e-9  # of the 1e-14 of its square that a spanned column is taken to keep
PROBE_NOISE = 1e-4  # of a probe's entries, which are standard normal
MAX_PROBED = 2**27  # probes times rows


class Within(NamedTuple):
    """The columns less their `centre` are `values` plus the spread of `effects`."""

    values: Floats  # by row and column
    effects: Floats  # by level and column
    centre: Floats


def within(rows: LocalData, design: Design, weights: Floats) -> Within:
    """Residuals that are nearly dependent are regressed again, which leaves only their rounding."""
    assert rows.absorbed is not None
    if design.n_rows * design.n_columns > MAX_WITHIN:
        raise ValueError(
            f"with absorb, this needs a dense copy of {design.n_rows:,} rows by "
            f"{design.n_columns:,} columns, past the limit of {MAX_WITHIN:,} entries"
        )
    centre = rows.with_design(design).objective(True).centre
    values = np.empty((design.n_rows, design.n_columns))
    for block in Dense(values).row_blocks():
        parts, start = written_out(design.take_rows(block)), 0
        for part in parts:
            values[block, start : (start := start + part.shape[1])] = part
        values[block] -= centre
    effects = np.zeros((rows.absorbed.n_levels, design.n_columns))
    for tolerance in TOLERANCES:
        elimination = eliminate(rows.with_design(Dense(values)), rows.absorbed, None)
        try:
            more = elimination.regress(weights, None, tolerance)[0]
        except OverflowError:
            rows.refuse_overflow()
        rows.absorbed.compiled.subtract(values, more)
        effects += more
        if len(inverse_root(*elimination.reduced(), WELL_CONDITIONED)) == design.n_columns:
            break
    return Within(values, effects, centre)


def solve_effects(rows: LocalData, weights: Floats, values: Floats) -> Floats:
    """The effects a with Z'WZ a = Z' values, for the levels' indicators Z."""
    assert rows.absorbed is not None
    elimination = eliminate(rows.take_columns(np.arange(0)), rows.absorbed, None)
    return elimination.regress(weights, rows.absorbed.sums(values), TOLERANCES[0])[1]


def inverse_root(squares: Floats, complement: Floats, least: float) -> Floats:
    """A row for each eigenvalue above `least`, where the columns have unit `squares`."""
    scales = 1 / np.sqrt(np.where(squares > 0, squares, 1))
    values, vectors = np.linalg.eigh(complement * scales * scales[:, None])
    return np.asarray(vectors.T[values > least] * scales / np.sqrt(values[values > least, None]))


class Span:
    """Which `columns` the effects and earlier ones span, in the rows that have any weight."""

    def __init__(self, rows: LocalData, columns: Mask) -> None:
        self.rows, self.columns = rows, np.flatnonzero(columns)
        self.presence = 1.0 * (rows.response.row_weights > 0)
        design = rows.take_columns(self.columns).design
        self.within = within(rows, design, self.presence)
        lengths = np.sqrt(design.gram(self.presence, None, rows.n_threads, True)[1, 1:])
        upper = _triangle(self.within.values, self.presence)
        self.kept, self.root, relations = _orthogonalise(upper, lengths)
        # A row for each dependent column, of slopes that the effects can cancel: 1 at its own.
        self.relations = np.zeros((len(relations), rows.n_columns))
        self.relations[:, self.columns] = relations
        self.dependent = columns.copy()
        self.dependent[self.columns[self.kept]] = False

    def through(self, slopes: Floats) -> Floats:
        """The combination of the `relations` that has those `slopes` at the dependent columns."""
        return np.asarray(slopes[self.dependent] @ self.relations)

    def cancelling(self, slopes: Floats) -> tuple[Floats, float]:
        """The effects and the intercept that take the columns' part out of the predictors."""
        own = slopes[self.columns]
        return -self.within.effects @ own, -float(self.within.centre @ own)


class Effects(NamedTuple):
    """What an `Estimate` knows beyond X's columns."""

    joint: Joint
    w: Floats  # its parameters
    overlap: Joint  # of the rows that are not separated
    span: Span | None = None  # of those rows, if the fit needed a diagnosis
    direction: Floats | None = None  # of the slopes, along which every separated row's margin rises

    def as_offset(self) -> LocalData:
        """The overlap, with the effects in its offset."""
        joint, response = self.joint, self.overlap.rows.response
        offset = joint.absorbed.spread(joint.effects(self.w)) + joint.data.layout.intercepts(self.w)
        offset += 0 if response.offset is None else response.offset
        return joint.rows.with_response(replace(response, offset=offset, absorbed=None))


def _triangle(values: Floats, presence: Floats) -> Floats:
    """R of the QR factorisation of the rows that are present, a block of them at a time."""
    upper, step = values[:0], max(QR_ROWS, 4 * values.shape[1])
    for first in range(0, len(values), step):
        block = values[first : first + step] * presence[first : first + step, None]
        upper = np.linalg.qr(np.vstack([upper, block]), "r")
    return upper


def _orthogonalise(matrix: Floats, lengths: Floats) -> tuple[Indices, Floats, Floats]:
    """The independent columns, their triangular factor, and a null vector for each other column.

    It is Gram-Schmidt, done twice (Giraud, Langou and Rozloznik, 2005). A column is dependent if
    its residual is within the rounding of all its terms, whose `lengths` are taken before centring.
    """
    count = matrix.shape[1]
    basis, root, relations = np.zeros((count, len(matrix))), np.zeros((count, count)), []
    kept: list[int] = []
    for j, column in enumerate(matrix.T):
        rank = len(kept)
        shares = basis[:rank] @ column
        residual = column - shares @ basis[:rank]
        shares += (more := basis[:rank] @ residual)
        residual -= more @ basis[:rank]
        relation = np.zeros(count)
        relation[kept], relation[j] = -solve_triangular(root[:rank, :rank], shares), 1
        allowed, length = SPANNED * np.abs(relation) @ lengths, np.linalg.norm(residual)
        if length > allowed:
            basis[rank], root[:rank, rank], root[rank, rank] = residual / length, shares, length
            kept.append(j)
        else:
            relation[kept] *= np.abs(relation[kept] * root.diagonal()[:rank]) > NOISE * allowed
            relations.append(relation)
    rank = len(kept)
    return np.array(kept, np.intp), root[:rank, :rank], np.reshape(relations, (count - rank, count))


def count_effects(rows: LocalData, components: Components) -> int:
    """The rank of the retained levels' indicators.

    For two factors, each component has one redundant level. With more there may be others, as when
    one factor is nested in another. What a regression cannot recover of random effects lies in that
    null space, and enough such draws span it.
    """
    absorbed = rows.absorbed
    assert absorbed is not None
    count = int(np.count_nonzero(absorbed.retained & ~components.references))
    if len(absorbed.factors) < 3:
        return count
    if (coarse := _nested_factor(absorbed, rows.response.row_weights > 0)) is not None:
        fewer = Absorbed(absorbed.factors[:coarse] + absorbed.factors[coarse + 1 :])
        fewer = fewer.screen(rows.response.y, rows.response.weights)[0]
        rows = rows.with_response(replace(rows.response, absorbed=fewer))
        return count_effects(rows, Components(fewer, rows.response.weights))
    presence, dice = 1.0 * (rows.response.row_weights > 0), np.random.default_rng(0)
    unseen = np.zeros((0, absorbed.n_levels - components.n_first))
    while (rank := _rank(unseen)) == len(unseen):
        if len(unseen) * rows.n_rows > MAX_PROBED * N_PROBES:
            raise ValueError(
                f"the absorbed factors have more than {rank:,} redundant levels that no two of "
                "them explain, which are too many to count. Leave out a factor that others span"
            )
        for _ in range(max(1, len(unseen) // N_PROBES)):
            probes = dice.normal(size=(absorbed.n_levels, N_PROBES))
            elimination = eliminate(
                rows.with_design(Dense(absorbed.spread(probes))), absorbed, None
            )
            found = elimination.regress(presence, None, PROBE_TOLERANCE)[0]
            missed = [components.relative(own) for own in (probes - found).T]
            unseen = np.vstack([unseen, np.array(missed)[:, components.n_first :]])
    return count - rank


def _nested_factor(absorbed: Absorbed, counted: Mask) -> int | None:
    """One whose level follows from another's."""
    rows = np.flatnonzero(counted)
    for (_, fine), (place, coarse) in permutations(enumerate(absorbed.factors), 2):
        if all(_determines(fine, coarse, some) for some in (rows[:FIRST_ROWS], rows)):
            return place
    return None


def _determines(fine: Labelled, coarse: Labelled, rows: Indices) -> bool:
    owners = np.empty(len(fine.levels), np.int32)
    owners[fine.codes[rows]] = coarse.codes[rows]
    return np.array_equal(owners[fine.codes[rows]], coarse.codes[rows])


def _rank(vectors: Floats) -> int:
    return int(np.linalg.matrix_rank(vectors, PROBE_NOISE)) if len(vectors) else 0

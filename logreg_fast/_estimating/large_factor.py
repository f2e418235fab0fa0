"""The null space and the inverse information beside a large factor, in less than cubic time."""

import numpy as np

from .._base.types import Floats, Indices, Mask
from .._problem.data import Data
from .._solving.joint import eliminate
from .._solving.large_factor import LargeFactor
from .factor import irls_weights
from .within import MAX_WITHIN, WELL_CONDITIONED, Span, inverse_root

ENTRY_NOISE = 1e-12  # of a relation's terms: a bound on the error in each
TINY = 1e-300  # keeps an error of zero out of a denominator
UNINVOLVED = 1e-9  # a column with a less share of every weak direction is in no relation

SMALL_SPAN = 1e9  # rows times columns squared, for which every column is measured from the rows


def large_factor_in(data: Data, free: Mask) -> LargeFactor | None:
    columns, intercept = data.layout.slopes(free)[0], bool(data.layout.intercepts(free).any())
    return LargeFactor.among(data, columns, columns, intercept)


def null_vectors(large: LargeFactor, centre: Floats) -> tuple[Mask, Indices, Floats, Floats] | None:
    """The parameters that depend on earlier ones. Then the flat places of those that are not just
    empty levels, their null vectors about `centre`, and bounds on the errors of those."""
    rows, layout, own_centre = large.rows, large.data.layout, centre[large.others]
    rows = rows.with_response(rows.response.reweighted(large.counted))
    suspects = _suspects(large, own_centre)
    if rows.n_rows * suspects.sum() > MAX_WITHIN:
        return None
    span = Span(rows, suspects)
    slopes = span.relations
    effects = -slopes[:, span.columns] @ span.within.effects.T
    effects += slopes[:, span.columns] @ (own_centre[span.columns] - span.within.centre)[:, None]
    if large.intercept and not large.present[-1]:  # the levels add up to the intercept
        slopes = np.vstack([slopes, np.zeros(rows.n_columns)])
        effects = np.vstack([effects, np.arange(effects.shape[1]) == len(large.levels)])
    vectors = large.parameters(slopes, effects)[:, 0]
    empty = layout.mask(
        False, np.isin(np.arange(layout.n_columns), large.levels[~large.present[:-1]])
    )
    vectors[:, empty[0]] = 0
    sizes = np.ones(layout.n_columns)
    moments = rows.design.gram(1.0 * large.counted, None, rows.n_threads, True)
    sizes[large.others] = np.sqrt(moments[1, 1:] / max(moments[0, 0], 1))
    tied, errors = _reduce_from_the_last(vectors, layout.join(1.0, np.where(sizes > 0, sizes, 1)))
    empty.put(tied, True)
    return empty, tied, vectors, errors


def _suspects(large: LargeFactor, centre: Floats) -> Mask:
    """The other columns that may be in a relation."""
    elimination = eliminate(rows := large.rows, large.absorbed, centre)
    try:
        elimination.regress(1.0 * large.counted, None, 0.0)
    except OverflowError:
        large.data.refuse_overflow()
    squares, complement = elimination.reduced()
    scales = 1 / np.sqrt(np.where(squares > 0, squares, 1))
    values, vectors = np.linalg.eigh(complement * scales * scales[:, None])
    shares = np.abs(vectors[:, values < WELL_CONDITIONED]).max(axis=1, initial=0)
    if shares.any() and rows.n_rows * rows.n_columns**2 < SMALL_SPAN:
        return np.ones(rows.n_columns, bool)
    return np.asarray(shares > UNINVOLVED)


def _reduce_from_the_last(vectors: Floats, sizes: Floats) -> tuple[Indices, Floats]:
    """Gauss-Jordan elimination in place, so that each vector is 1 at its last entry, where the
    others are 0. Return those places, and bounds on the errors. `sizes` are the columns' own."""
    errors = ENTRY_NOISE * (np.abs(vectors) @ sizes)[:, None] / sizes * (vectors != 0)
    tied = np.zeros(len(vectors), np.intp)
    for k in range(len(vectors)):
        vectors[np.abs(vectors) <= errors] = 0
        tied[k] = place = np.flatnonzero(vectors[k:].any(axis=0))[-1]
        best = k + int(np.argmax(np.abs(vectors[k:, place]) / errors[k:, place].clip(TINY)))
        vectors[[k, best]], errors[[k, best]] = vectors[[best, k]], errors[[best, k]]
        errors[k] /= abs(vectors[k, place])
        vectors[k] /= vectors[k, place]
        rest = np.setdiff1d(np.flatnonzero(vectors[:, place]), k)
        errors[rest] += np.outer(np.abs(vectors[rest, place]), errors[k])
        errors[rest] += np.outer(errors[rest, place], np.abs(vectors[k]))
        vectors[rest] -= np.outer(vectors[rest, place], vectors[k])
    vectors[np.abs(vectors) <= errors] = 0
    return tied, errors * (vectors != 0)


def root_of_inverse(large: LargeFactor, w: Floats, centre: Floats) -> tuple[Floats, float] | None:
    """Of the information at `w`, about `centre`, and half the logarithm of its determinant. None if
    to form it would lose too many digits.

    The other columns' slopes have a direction each, along which the effects follow them. Then each
    effect has one of its own.
    """
    weights = irls_weights(large.data, w)[:, 0] * large.data.response.row_weights
    totals, count = large.absorbed.sums(weights), len(large.levels) + large.intercept
    elimination = eliminate(large.rows, large.absorbed, centre[large.others])
    regression = elimination.regress(weights, None, 0.0)[0]
    root = inverse_root(*elimination.reduced(), WELL_CONDITIONED)
    if len(root) < len(large.others) or not totals[:count].all():
        return None
    layout, own = large.data.layout, np.arange(len(large.levels))
    stack = layout.zeros(len(root) + count)
    stack[: len(root)] = large.parameters(root, -root @ regression.T)
    layout.slopes(stack)[len(root) + own, 0, large.levels] = totals[own] ** -0.5
    if large.intercept:
        reference = np.append(np.zeros(len(own)), totals[-1] ** -0.5)
        stack[-1] = large.parameters(np.zeros(len(root)), reference)
    return stack, np.log(totals[:count]).sum() / 2 - np.linalg.slogdet(root)[1]

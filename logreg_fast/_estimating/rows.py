"""What the diagnosis measures from the rows, since a Hessian has lost half of their digits."""

from collections.abc import Callable, Iterator

import numpy as np

from .._base.types import Floats, Indices, Mask
from .._native import core
from .._problem.data import Data, LocalData
from .._problem.design import Matrix

BLOCK = 2**20  # entries of the largest array that is formed for a block of rows


def ranges(data: Data, groups: Callable[..., Mask]) -> tuple[Floats, Floats]:
    """The least and the greatest values of [1, X] in each group of rows: inf and -inf for none.

    `groups(part)` has a column for each group, and marks its rows.
    """
    negated_least, greatest = data.total(_extremes, groups, combine=np.maximum)
    return -negated_least, greatest


def _extremes(part: LocalData, groups: Callable[..., Mask]) -> tuple[Floats, Floats]:
    members = np.ascontiguousarray(groups(part), np.uint8)
    least, greatest = core.extremes_by_group(part.design.compile(), members)
    ones = np.where(members.any(axis=0), [[-1.0], [1.0]], -np.inf)
    return part.layout.join(ones[0], -least), part.layout.join(ones[1], greatest)


def centred_blocks(
    part: LocalData, rows: Indices, columns: Indices, centre: Floats, width: int = 1
) -> Iterator[tuple[Indices, Matrix]]:
    """Some of `rows` at a time, with [1, X - centre] on `columns`, to be multiplied to `width`."""
    stored = part.design.n_entries // part.n_rows + int(np.count_nonzero(centre))
    step = max(1, BLOCK // max(width, stored))
    for block in np.split(rows, range(step, len(rows), step)) if len(rows) else []:
        design = part.design.take_rows(block)
        if len(columns) < part.n_columns:
            design = design.take_columns(columns, part.n_threads)
        yield block, design.with_ones(centre[columns])


def measure_along(
    part: LocalData,
    shares: Floats,
    weights: Floats | None,
    columns: Indices,
    centre: Floats,
    stack: Floats,
    crossed: bool,
) -> tuple[Floats, Floats]:
    """For a `stack` of directions D: DHD', or just its diagonal, and DH, without forming H.

    `shares` are the family's `irls_weights`.
    """
    count, n_predictors, width = stack.shape
    flat = np.ascontiguousarray(stack.T).reshape(width, -1)
    squares, images = np.zeros((count, count) if crossed else count), np.zeros(flat.shape)
    curvatures = shares if weights is None else shares * weights[:, None]
    rows = np.flatnonzero(curvatures.any(axis=1))
    for block, values in centred_blocks(part, rows, columns, centre, flat.shape[1]):
        moves = (values @ flat).reshape(len(block), n_predictors, count)
        if part.family.is_shift_invariant:
            moves -= shares[block, None] @ moves
        weighted = moves * curvatures[block, :, None]
        if crossed:
            squares += np.tensordot(weighted, moves, ((0, 1), (0, 1)))
        else:
            squares += np.einsum("ika,ika->a", weighted, moves)
        images += values.T @ weighted.reshape(len(block), flat.shape[1])
    return squares, images.reshape(width, n_predictors, count).T

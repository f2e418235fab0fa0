"""Where each parameter is in an array of them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._base.types import Array, Floats, Indices, Mask


class Layout:
    """Parameters `w` have a row for each linear predictor: its intercept, then its slopes.

    The methods read only an array's last axis, so also serve one row, a mask or a stack of fits.
    A fit without an intercept keeps its place, and holds it at zero.
    """

    def __init__(self, n_predictors: int, n_columns: int) -> None:
        self.n_predictors, self.n_columns = n_predictors, n_columns
        self.shape, self.size = (n_predictors, 1 + n_columns), n_predictors * (1 + n_columns)

    @staticmethod
    def of(w: Array) -> Layout:
        return Layout(w.shape[-2], w.shape[-1] - 1)

    def zeros(self, *stack: int, dtype: DTypeLike = np.float64) -> Array:
        return np.zeros((*stack, *self.shape), dtype)

    def intercepts(self, w: Array) -> Array:
        """A view, without the last axis."""
        return w[..., 0]

    def slopes(self, w: Array) -> Array:
        """A view, with an entry for each column."""
        return w[..., 1:]

    def fitted(self, w: Array, intercept: bool) -> Array:
        """A view of the parameters that the caller knows of."""
        return w if intercept else self.slopes(w)

    def join(self, intercepts: ArrayLike, slopes: Array) -> Array:
        """Parameters or a mask, from the two blocks. The result has as many axes as `slopes`."""
        kind = bool if slopes.dtype.kind == "b" else np.float64
        w = np.empty((*slopes.shape[:-1], 1 + slopes.shape[-1]), kind)
        w[..., 0], w[..., 1:] = intercepts, slopes
        return w

    def mask(self, intercepts: bool, slopes: bool | Mask) -> Mask:
        """The same marks for every linear predictor."""
        return self.join(intercepts, np.broadcast_to(slopes, (self.n_predictors, self.n_columns)))

    def labels(self, intercept: str, columns: Iterable[str]) -> Array:
        """A name for each place in a row."""
        return np.array([intercept, *columns], object)

    def narrow(self, w: Array, columns: Indices) -> Array:
        """The parameters of the problem that has only `columns`."""
        return w.take(np.append(0, columns + 1), axis=-1)

    def widen(self, w: Floats, columns: Indices) -> Floats:
        """Undo `narrow`, with zeros for the other columns."""
        wide = self.zeros()
        wide[:, np.append(0, columns + 1)] = w
        return wide

    def at_centre(self, w: Floats, centre: Floats) -> Floats:
        """The same model on X less `centre`: a + x'b = (a + centre'b) + (x - centre)'b.

        A `core.Objective`'s methods take parameters at its centre. Everything else is at zero.
        """
        moved = w.copy()
        moved[..., 0] += np.einsum("...j,j", w[..., 1:], centre)
        return moved

    def at_zero(self, w: Floats, centre: Floats) -> Floats:
        """Undo `at_centre`."""
        return self.at_centre(w, -centre)

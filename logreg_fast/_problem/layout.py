"""Where each parameter is in an array of them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._base.types import Array, Floats, Indices, Mask


class Layout:
    """Parameters `w` have a row for each linear predictor: its intercept, then its slopes,
    and then `n_own` that are the family's own.

    The methods read only an array's last axis, so also serve one row, a mask or a stack of fits.
    A fit without an intercept keeps its place, and holds it at zero.
    """

    def __init__(self, n_predictors: int, n_columns: int, n_own: int = 0) -> None:
        self.n_predictors, self.n_columns, self.n_own = n_predictors, n_columns, n_own
        width = 1 + n_columns + n_own
        self.shape, self.size = (n_predictors, width), n_predictors * width

    @staticmethod
    def of(w: Array, n_own: int = 0) -> Layout:
        return Layout(w.shape[-2], w.shape[-1] - 1 - n_own, n_own)

    @staticmethod
    def about(w: Array, centre: Array) -> Layout:
        """Given anything with an entry for each column."""
        return Layout.of(w, w.shape[-1] - 1 - len(centre))

    @property
    def linear(self) -> Layout:
        """Of just the intercepts and the slopes."""
        return Layout(self.n_predictors, self.n_columns) if self.n_own else self

    def zeros(self, *stack: int, dtype: DTypeLike = np.float64) -> Array:
        return np.zeros((*stack, *self.shape), dtype)

    def origin(self) -> Floats:
        """A point with no slopes, at which any family's loss is finite."""
        w = self.zeros()
        self.own(w)[:] = 1 / max(self.n_own, 1)
        return w

    def intercepts(self, w: Array) -> Array:
        """A view, without the last axis."""
        return w[..., 0]

    def slopes(self, w: Array) -> Array:
        """A view, with an entry for each column."""
        return w[..., 1 : -self.n_own or None]

    def own(self, w: Array) -> Array:
        """A view."""
        return w[..., w.shape[-1] - self.n_own :]

    def without_own(self, w: Array) -> Array:
        """A view, in the `linear` layout."""
        return w[..., : -self.n_own] if self.n_own else w

    def known(self, intercept: bool) -> slice | Indices:
        """The places of the parameters that the caller knows of, with the slopes last."""
        if not self.n_own:
            return slice(1 - intercept, None)
        return np.r_[0, 1 + self.n_columns : self.shape[1], 1 : 1 + self.n_columns]

    def fitted(self, w: Array, intercept: bool) -> Array:
        """Those parameters: a view, unless the family has its own."""
        return w[..., self.known(intercept)]

    def join(self, intercepts: ArrayLike, slopes: Array, own: ArrayLike | None = None) -> Array:
        """Parameters or a mask, with as many axes as `slopes`. `own` defaults to `intercepts`."""
        kind = bool if slopes.dtype.kind == "b" else np.float64
        w = np.empty((*slopes.shape[:-1], 1 + slopes.shape[-1] + self.n_own), kind)
        w[..., 0], w[..., 1 : -self.n_own or None] = intercepts, slopes
        if self.n_own:
            self.own(w)[:] = intercepts if own is None else own
        return w

    def with_slopes(self, w: Floats, slopes: Floats) -> Floats:
        """A copy, which may have other columns."""
        return self.join(self.intercepts(w), slopes, self.own(w))

    def mask(self, intercepts: bool, slopes: bool | Mask) -> Mask:
        """The same marks for every linear predictor."""
        return self.join(intercepts, np.broadcast_to(slopes, (self.n_predictors, self.n_columns)))

    def labels(self, constants: list[str], columns: Iterable[str]) -> Array:
        """A name for each place in a row. `constants` has the intercept's, and then any own."""
        return np.array([constants[0], *columns, *constants[1:]], object)

    def narrow(self, w: Array, columns: Indices) -> Array:
        """The parameters of the problem that has only `columns`."""
        return w.take(self._places(columns), axis=-1)

    def widen(self, w: Floats, columns: Indices) -> Floats:
        """Undo `narrow`, with zeros for the other columns."""
        wide = self.zeros()
        wide[:, self._places(columns)] = w
        return wide

    def at_centre(self, w: Floats, centre: Floats) -> Floats:
        """The same model on X less `centre`: a + x'b = (a + centre'b) + (x - centre)'b.

        A `core.Objective`'s methods take parameters at its centre. Everything else is at zero.
        """
        moved = w.copy()
        moved[..., 0] += np.einsum("...j,j", w[..., 1 : 1 + len(centre)], centre)
        return moved

    def at_zero(self, w: Floats, centre: Floats) -> Floats:
        """Undo `at_centre`."""
        return self.at_centre(w, -centre)

    def _places(self, columns: Indices) -> Indices:
        return np.concatenate([[0], columns + 1, np.arange(-self.n_own, 0)])

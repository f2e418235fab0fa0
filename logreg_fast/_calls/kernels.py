"""The kernels, for people with their own optimiser or sampler, and which variant of them runs."""

import threading
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.public import __version__, public
from .._base.types import Floats
from .._inputs.arrays import as_real
from .._inputs.data import read_data
from .._inputs.options import flag, non_negative
from .._native import core, supported, variant
from .._problem.data import refuse_large_hessian, require_local
from .._results.migration import upgraded


@public
class Objective:
    """The objective that `fit` minimises, and its derivatives. Its arguments are as for `fit`.

    `w` is flat, of length `size`, with the intercept first. For K `classes` it is K such vectors,
    one after another. X is read in place, so must not change while the objective is in use.

    >>> from scipy.optimize import minimize
    >>> objective = Objective([1, 2, 3, 4], [0, 1, 0, 1])
    >>> minimize(objective.loss_gradient, [0, 0], jac=True).x.round(2)
    array([-2.27,  0.91])
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        l2: float = 0.0,
        weights: Any = None,
        trials: Any = None,
        offset: Any = None,
        classes: Any = None,
        intercept: bool = True,
        n_threads: int | None = None,
    ) -> None:
        l2, intercept = non_negative(l2, "l2"), flag(intercept, "intercept")
        self._options = {"l2": l2, "intercept": intercept, "n_threads": n_threads}
        data = read_data(X, y, weights, trials, offset, n_threads, classes, intercept, l2)
        data = require_local(data, "Objective")
        self._data = data.with_response(deepcopy(data.response))  # only X stays the caller's
        is_slope = data.layout.mask(False, True).ravel()
        self._places = slice(None) if intercept else np.flatnonzero(is_slope)  # of w, in the core's
        self._ridge: Floats = l2 * is_slope[self._places]
        self.size, self.classes = len(self._ridge), data.classes
        # The core remembers the curvature at `_point`, so serves one thread at a time.
        self._core, self._lock = self._data.objective_about(None, exact=True), threading.Lock()
        if not np.isfinite(self.loss(np.zeros(self.size))):
            data.refuse_overflow()

    def loss(self, w: ArrayLike) -> float:
        """The weighted loss plus the penalty."""
        return self.loss_gradient(w)[0]

    def loss_gradient(self, w: ArrayLike) -> tuple[float, Floats]:
        """The loss and its gradient, in one pass over X."""
        wide = self._read(w, "w")
        with self._lock:
            loss, gradient = self._evaluate(wide)
        pull = self._ridge * (given := wide[self._places])
        return loss + float(np.einsum("i,i", pull, given)) / 2, gradient[self._places] + pull

    def hessian_product(self, w: ArrayLike, v: ArrayLike) -> Floats:
        """The Hessian at `w` times `v`: one pass over X, while `w` stays the same."""
        v = self._read(v, "v")
        with self._lock:
            self._move_to(self._read(w, "w"))
            return self._core.hessian_product(v)[self._places] + self._ridge * v[self._places]

    def hessian(self, w: ArrayLike) -> Floats:
        """The Hessian at `w`, as a dense matrix."""
        refuse_large_hessian(self.size, "Objective.hessian")
        with self._lock:
            self._move_to(self._read(w, "w"))
            hessian = self._core.hessian()[self._places]
        hessian = np.ascontiguousarray(hessian[:, self._places])
        hessian.flat[:: self.size + 1] += self._ridge
        return hessian

    def __getstate__(self) -> dict[str, Any]:
        """Arguments that make it again: `y` as class numbers or proportions, then `classes`."""
        X, response = self._data.design.matrix, self._data.response
        rows = {"y": response.y, "weights": response.weights, "offset": response.offset}
        return {"X": X, **rows, "classes": self.classes, **self._options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        classes = (state := upgraded(state)).pop("classes")
        Objective.__init__(self, **state)
        self.classes = classes

    def _evaluate(self, wide: Floats) -> tuple[float, Floats]:
        self._point: bytes | None = None
        result, self._point = self._core.loss_gradient(wide), wide.tobytes()
        return result

    def _move_to(self, wide: Floats) -> None:
        if wide.tobytes() != self._point:
            self._evaluate(wide)

    def _read(self, values: ArrayLike, name: str) -> Floats:
        """As the core takes it, with zeros for intercepts that are not fitted."""
        vector, wide = as_real(values, name), np.zeros(self._core.size)
        if vector.shape != (self.size,):
            raise ValueError(f"{name} has shape {vector.shape}, but must have shape ({self.size},)")
        if not np.isfinite(vector).all():
            raise ValueError(f"{name} must be finite, but is not at {np.isfinite(vector).argmin()}")
        wide[self._places] = vector
        return wide


@public
def sigmoid(z: ArrayLike, out: Floats | None = None) -> Any:
    """``1 / (1 + exp(-z))`` in float64, within 4 ulp. `out` has z's shape, and may be `z`."""
    return _elementwise(z, out, logarithmic=False)


@public
def log1pexp(z: ArrayLike, out: Floats | None = None) -> Any:
    """``log(1 + exp(z))`` in float64, within 4 ulp. `out` has z's shape, and may be `z`."""
    return _elementwise(z, out, logarithmic=True)


def _elementwise(z: ArrayLike, out: Floats | None, logarithmic: bool) -> Any:
    values = np.asarray(as_real(z, "z"), np.float64, "C")
    if not values.flags.aligned:
        values = values.copy()
    if out is None:
        core.elementwise(values, result := np.empty(values.shape), logarithmic, 0)
        return result if result.ndim else result[()]
    if not isinstance(out, np.ndarray) or out.dtype != np.float64:
        raise TypeError("out must be a float64 array")
    if out.shape != values.shape or not out.flags.writeable:
        raise ValueError(f"out must be writable and have z's shape, {values.shape}")
    if out.flags.carray and (out is values or not np.may_share_memory(out, values)):
        core.elementwise(values, out, logarithmic, 0)
    else:
        out[...] = _elementwise(values, None, logarithmic)
    return out


@public
def show_config() -> None:
    """Print the version, the kernel variant in use, the default thread count and NumPy's BLAS."""
    blas = np.show_config(mode="dicts")["Build Dependencies"]["blas"]
    print(f"logreg_fast {__version__}")
    print(f"kernels: {variant} (this CPU runs {', '.join(supported)})")
    print(f"threads: {core.default_threads()}")
    print(f"BLAS:    {blas['name']} {blas.get('version', '')} (NumPy {np.__version__})")

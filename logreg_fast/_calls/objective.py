"""The kernels, for people with their own optimiser or sampler."""

import threading
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.public import public
from .._base.types import Floats
from .._inputs.arrays import as_real
from .._inputs.data import read_data
from .._inputs.features import read_features
from .._inputs.options import flag, non_negative
from .._problem.data import LocalData, refuse_large_hessian, require_local
from .._problem.family import family_for
from .._problem.response import Response


@public
class Objective:
    """The objective that `fit` minimises, and its derivatives. The data is checked once.

    `w` is flat, with the intercept first. For K classes it is K such vectors, one after another.
    X is read in place, so must not change while the objective is in use.

    Parameters
    ----------
    X, y, l2, weights, trials, offset, classes, intercept, n_threads
        As for `fit`.

    Attributes
    ----------
    size : int
        The length of `w`.
    classes : array

    Examples
    --------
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
        l2 = non_negative(l2, "l2")
        data = read_data(X, y, weights, trials, offset, n_threads, classes)
        data = require_local(data, "Objective")
        data = data.with_response(deepcopy(data.response))  # only X stays the caller's
        self._set_up(data, l2, flag(intercept, "intercept"))
        if not np.isfinite(self._evaluate(np.zeros(self.size))[0]):
            data.refuse_overflow()

    def loss(self, w: ArrayLike) -> float:
        """The weighted loss plus the penalty."""
        return self.loss_gradient(w)[0]

    def loss_gradient(self, w: ArrayLike) -> tuple[float, Floats]:
        """The loss and its gradient, in one pass over X."""
        w = self._read(w, "w")
        with self._lock:
            loss, gradient = self._evaluate(w)
        pull = self._ridge * w
        return loss + float(np.einsum("i,i", pull, w)) / 2, self._narrow(gradient) + pull

    def hessian_product(self, w: ArrayLike, v: ArrayLike) -> Floats:
        """The Hessian at `w` times `v`: one pass over X, while `w` stays the same."""
        v = self._read(v, "v")
        with self._lock:
            self._move_to(self._read(w, "w"))
            return self._narrow(self._core.hessian_product(self._widen(v))) + self._ridge * v

    def hessian(self, w: ArrayLike) -> Floats:
        """The Hessian at `w`, as a dense matrix."""
        refuse_large_hessian(self.size, "Objective.hessian")
        with self._lock:
            self._move_to(self._read(w, "w"))
            hessian = self._core.hessian()
        if self._places is not None:
            hessian = hessian[np.ix_(self._places, self._places)]
        hessian.flat[:: self.size + 1] += self._ridge
        return hessian

    def __getstate__(self) -> dict[str, Any]:
        data, response = self._data, self._data.response
        rows = {"y": response.y, "weights": response.weights, "offset": response.offset}
        options = {"l2": self._l2, "intercept": self._intercept, "n_threads": data.n_threads}
        return {"X": data.design.matrix, "classes": self.classes, **rows, **options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        family = family_for(state["classes"])
        response = Response(state["y"], family, state["weights"], state["offset"])
        data = LocalData(read_features(state["X"])[0], response, None, state["n_threads"])
        self._set_up(data, state["l2"], state["intercept"])

    def _set_up(self, data: LocalData, l2: float, intercept: bool) -> None:
        self._data, self._l2, self._intercept = data, l2, intercept
        is_slope = data.layout.mask(False, True).ravel()
        self._places = None if intercept else np.flatnonzero(is_slope)
        self._ridge = self._narrow(np.where(is_slope, l2, 0.0))
        self.size, self.classes = len(self._ridge), data.classes
        # The core remembers the curvature at `_point`, so serves one thread at a time.
        self._core = data.objective_about(None, exact=True)
        self._lock = threading.Lock()
        self._point: bytes | None = None

    def _evaluate(self, w: Floats) -> tuple[float, Floats]:
        self._point = None
        result = self._core.loss_gradient(self._widen(w))
        self._point = w.tobytes()
        return result

    def _move_to(self, w: Floats) -> None:
        if w.tobytes() != self._point:
            self._evaluate(w)

    def _read(self, values: ArrayLike, name: str) -> Floats:
        vector = np.array(as_real(values, name), np.float64)
        if vector.shape != (self.size,):
            raise ValueError(f"{name} has shape {vector.shape}, but must have shape ({self.size},)")
        if not np.isfinite(vector).all():
            raise ValueError(f"{name} must be finite, but is not at {np.isfinite(vector).argmin()}")
        return vector

    def _narrow(self, vector: Floats) -> Floats:
        return vector if self._places is None else vector[self._places]

    def _widen(self, vector: Floats) -> Floats:
        if self._places is None:
            return vector
        wide = np.zeros(self._core.size)
        wide[self._places] = vector
        return wide

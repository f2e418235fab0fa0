"""The objective's methods, each as at most one round. Workers keep nothing between rounds."""

from typing import Any

import numpy as np

from .._checks import Floats
from .._data import Data, LocalData
from .._native import core

MAX_EAGER_HESSIAN = 64  # parameters; up to here it costs less to send one unasked than to ask
NEGLIGIBLE_DRIFT = 0.03  # the Newton loop treats any less alike
NEGLIGIBLE_TRAVEL = 3.0  # since the Hessian was taken; the drift ignores any less


class Sums:
    """What a `core.RemoteObjective` calls. No column strays further than `reach` from `centre`."""

    def __init__(self, data: Data, centre: Floats, reach: Floats) -> None:
        self.data, self.centre, self.reach = data, centre, reach
        self.w = np.zeros(0)  # where the last evaluation was
        self.known_hessian: Floats | None = None

    def loss_gradient(self, w: Floats) -> tuple[float, Floats]:
        self.w = w
        loss, gradient, *hessian = self.data.total(_evaluate, self.centre, w)
        self.known_hessian = hessian[0] if hessian else None
        return loss, gradient

    def hessian(self, detail: int) -> Floats:
        if self.known_hessian is None or detail == core.Detail.POOLED:
            return self._ask("hessian", detail)
        if detail == core.Detail.FULL:
            return self.known_hessian
        by_score = self.known_hessian.reshape((self.data.n_scores, len(self.centre) + 1) * 2)
        blocks: Floats = np.einsum("kikj->kij", by_score)
        if detail == core.Detail.BLOCKS:
            return blocks.copy()
        return np.ascontiguousarray(np.hstack([blocks[:, 0], np.einsum("kii->ki", blocks)]))

    def hessian_product(self, v: Floats) -> Floats:
        """From the rows, since the solver asks for what a known Hessian has lost in rounding."""
        return self._ask("hessian_product", v)

    def largest_drift(self, moves: Floats, faint: float) -> float:
        """The drift, or a bound on it where that is small enough to say as much."""
        sizes = np.abs(moves).reshape(2, self.data.n_scores, -1)
        with np.errstate(invalid="ignore", over="ignore"):
            bounds = (sizes[..., 0] + (sizes[..., 1:] * self.reach).sum(axis=2)).max(axis=1)
        ahead, behind = bounds * min(self.data.n_scores, 2)  # differences between classes drift
        if ahead < NEGLIGIBLE_DRIFT and behind < NEGLIGIBLE_TRAVEL:
            return float(ahead)
        return float(self._ask("largest_drift", moves, faint, combine=np.maximum))

    def firth_gradient(self, w_and_root: Floats) -> tuple[float, Floats]:
        n_loose, gradient = self._ask("firth_gradient", w_and_root)
        return n_loose, gradient

    def _ask(self, method: str, *args: Any, combine: Any = np.add) -> Floats:
        return self.data.total(_answer, self.centre, self.w, method, args, combine=combine)


def _evaluate(part: LocalData, centre: Floats, w: Floats) -> tuple[Any, ...]:
    objective = part.objective_about(centre)
    result = objective.loss_gradient(w)
    return (*result, objective.hessian()) if len(w) <= MAX_EAGER_HESSIAN else result


def _answer(part: LocalData, centre: Floats, w: Floats, method: str, args: Any) -> Floats:
    objective = part.objective_about(centre)
    objective.loss_gradient(w)
    result: Floats = getattr(objective, method)(*args)
    return result

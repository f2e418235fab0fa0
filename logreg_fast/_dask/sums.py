"""The objective's methods, each as at most one round. Workers keep nothing between rounds."""

from typing import Any

import numpy as np

from .._base.types import Floats
from .._native import core
from .._problem.data import Data, LocalData

MAX_EAGER_HESSIAN = 64  # parameters; up to here it costs less to send one unasked than to ask


class Sums:
    """What a `core.RemoteObjective` calls. No column strays further than `reach` from `centre`."""

    def __init__(self, data: Data, centre: Floats, reach: Floats) -> None:
        self.data, self.centre, self.reach = data, centre, reach
        self.point: tuple[Any, ...] = ()  # of the last evaluation: centre, w and tails
        self.known_hessian: Floats | None = None

    def loss_gradient(self, w: Floats, tails: core.Tails) -> tuple[float, Floats]:
        self.point = self.centre, w, tails
        loss, gradient, *hessian = self.data.total(_evaluate, *self.point)
        self.known_hessian = hessian[0] if hessian else None
        return loss, gradient

    def hessian(self, detail: int) -> Floats:
        if self.known_hessian is None or detail == core.Structure.SHARED_BLOCK:
            return self._ask("hessian", detail)
        if detail == core.Structure.FULL:
            return self.known_hessian
        by_score = self.known_hessian.reshape((self.data.n_scores, len(self.centre) + 1) * 2)
        blocks: Floats = np.einsum("kikj->kij", by_score)
        if detail == core.Structure.BLOCKS:
            return blocks.copy()
        return np.ascontiguousarray(np.hstack([blocks[:, 0], np.einsum("kii->ki", blocks)]))

    def hessian_product(self, v: Floats) -> Floats:
        """From the rows, since the solver asks for what a known Hessian has lost in rounding."""
        return self._ask("hessian_product", v)

    def audit_rows(self, moves: Floats, faint: float) -> tuple[float, float, float]:
        """Without a round, if the columns' ranges show that no row moves far enough to matter."""
        sizes = np.abs(moves).reshape(-1, self.data.n_scores, len(self.centre) + 1)
        with np.errstate(invalid="ignore", over="ignore"):
            bounds = (sizes[..., 0] + (sizes[..., 1:] * self.reach).sum(axis=2)).max(axis=1)
        bounds *= min(self.data.n_scores, 2)  # it is differences between classes that drift
        if core.is_beneath_audit(*bounds[:2]):
            return bounds[0], bounds[0], 0.0
        audits = self._ask("audit_rows", moves, faint, combine=np.append)
        return np.max(audits[0]), np.max(audits[1]), np.sum(audits[2])

    def log_det_gradient(self, w_and_root: Floats) -> tuple[float, Floats]:
        n_uncertain, gradient = self._ask("log_det_gradient", w_and_root)
        return n_uncertain, gradient

    def _ask(self, method: str, *args: Any, combine: Any = np.add) -> Floats:
        answer: Floats = self.data.total(_answer, self.point, method, args, combine=combine)
        return answer


def _evaluated(
    part: LocalData, centre: Floats, w: Floats, tails: core.Tails
) -> tuple[core.Objective, tuple[float, Floats]]:
    objective = part.objective_about(centre)
    objective.tails = tails
    return objective, objective.loss_gradient(w)


def _evaluate(part: LocalData, *point: Any) -> tuple[Any, ...]:
    objective, result = _evaluated(part, *point)
    return (*result, objective.hessian()) if objective.size <= MAX_EAGER_HESSIAN else result


def _answer(part: LocalData, point: tuple[Any, ...], method: str, args: Any) -> Any:
    return getattr(_evaluated(part, *point)[0], method)(*args)

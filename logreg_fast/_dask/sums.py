"""The objective's methods, each as at most one round. Workers keep nothing between rounds."""

from typing import Any

import numpy as np

from .._base.types import Floats
from .._native import core
from .._problem.data import Combine, Data, LocalData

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

    def hessian(self, structure: int) -> Floats:
        known = self.known_hessian if structure == core.Structure.FULL else None
        return self._ask("hessian", structure) if known is None else known

    def hessian_product(self, v: Floats) -> Floats:
        """From the rows, since the solver asks for what a known Hessian has lost in rounding."""
        return self._ask("hessian_product", v)

    def audit_rows(self, moves: Floats, light: float) -> tuple[float, float, float]:
        """Without a round, if the columns' ranges show that no row moves far enough to matter."""
        layout = self.data.layout
        with np.errstate(invalid="ignore", over="ignore"):
            bounds = np.abs(moves).reshape(-1, *layout.shape) @ layout.join(1.0, self.reach)
        bounds = bounds.max(axis=1) * (1 + self.data.family.is_shift_invariant)  # on differences
        if core.is_beneath_audit(*bounds[:2]):
            return bounds[0], bounds[0], 0.0
        audits = self._ask("audit_rows", moves, light, combine=np.append)
        return np.max(audits[0]), np.max(audits[1]), np.sum(audits[2])

    def log_det_gradient(self, w_and_root: Floats) -> Any:
        return self._ask("log_det_gradient", w_and_root)

    def _ask(self, method: str, *args: Any, combine: Combine = np.add) -> Floats:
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

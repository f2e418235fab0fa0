"""Two classes. The one linear predictor is the log-odds of the second, the event."""

import numpy as np

from ..._base.types import Array, Floats, Mask
from ..._native import core
from .base import Family


class Binomial(Family):
    """`y` is each row's class number, or its proportion of events."""

    __slots__ = ()

    n_predictors = 1
    link = core.Logit()
    code_type = np.uint8
    is_shift_invariant = False
    has_firth = True
    events = slice(1, 2)
    identified = slice(None)

    def compile(self, y: Array, weights: Floats | None, offset: Floats | None) -> core.Binomial:
        return core.Binomial(y, weights, offset)

    def shown(self, array: Array, axis: int = 0) -> Array:
        return array.squeeze(axis)

    def observed(self, y: Array) -> Array:
        return y[:, None]

    def outcomes(self, y: Array) -> Mask:
        return np.column_stack([y < 1, y > 0])

    def irls_weights(self, probabilities: Floats) -> Floats:
        return probabilities[:, :1] * probabilities[:, 1:]

    def most_probable(self, eta: Floats) -> Mask:
        return eta > 0

    def to_classes(self, eta: Floats) -> Floats:
        return np.concatenate([-eta, eta], axis=-1) / 2

    def from_classes(self, values: Floats) -> Floats:
        return np.diff(values)

    def log_odds(self, eta: Floats, k: int) -> tuple[Floats, Floats]:
        return eta[:, 0], np.ones(eta.shape)

    def relative_to(
        self, k: int, w: Floats, separated: Mask | None
    ) -> tuple[Family, Floats, Mask | None]:
        return (self, w, separated) if k == 0 else (Binomial(self.classes[::-1]), -w, separated)

"""Three or more classes. Each has a linear predictor, and the probabilities are their softmax."""

import numpy as np

from ..._base.types import Array, Floats, Indices, Mask
from ..._native import core
from .base import Family


class Multinomial(Family):
    """`y` is each row's class number."""

    __slots__ = ()

    link = core.Softmax()
    code_type = np.int32
    is_shift_invariant = True
    has_firth = False
    events = slice(None)
    identified = slice(1, None)

    @property
    def n_predictors(self) -> int:
        return len(self.classes)

    def compile(self, y: Array, weights: Floats | None, offset: Floats | None) -> core.Multinomial:
        return core.Multinomial(y, len(self.classes), weights, offset)

    def shown(self, array: Array, axis: int = 0) -> Array:
        return array

    def observed(self, y: Array) -> Array:
        return np.asarray(y[:, None] == np.arange(len(self.classes)))

    def outcomes(self, y: Array) -> Mask:
        return self.observed(y)

    def irls_weights(self, probabilities: Floats) -> Floats:
        return probabilities

    def most_probable(self, eta: Floats) -> Indices:
        return np.asarray(eta.argmax(axis=-1))

    def to_classes(self, eta: Floats) -> Floats:
        return eta

    def from_classes(self, values: Floats) -> Floats:
        return values

    def log_odds(self, eta: Floats, k: int) -> tuple[Floats, Floats]:
        others = eta.copy(order="F")  # NumPy is slow to reduce along a short, contiguous axis
        others[:, k] = -np.inf
        most = others.max(axis=1, keepdims=True)
        odds = np.exp(others - most)
        total = odds.sum(axis=1, keepdims=True)
        gradient = -odds / total
        gradient[:, k] = 1
        return eta[:, k] - (most + np.log(total))[:, 0], gradient

    def relative_to(
        self, k: int, w: Floats, separated: Mask | None
    ) -> tuple[Family, Floats, Mask | None]:
        if separated is not None:
            separated = separated | separated[k]
            separated[k] = False
        return self, w - w[k], separated

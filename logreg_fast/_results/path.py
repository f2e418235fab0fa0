"""Fits along a sequence of penalty strengths."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np

from .._base.public import public
from .._base.types import Floats, Mask
from .model import Model
from .stack import Stack


@public
@dataclass(frozen=True, eq=False, repr=False)
class Path(Stack, Sequence[Model]):
    """A fit for each of `strengths`; ``path[i]`` is a `Model`.

    Attributes
    ----------
    strengths, log_likelihood, n_iter, converged : array, shape (S,)
    coef : array, shape (S, p) or (S, K, p)
    intercept : array, shape (S,) or (S, K)
    l1_ratio, classes, feature_names, has_offset
    """

    strengths: Floats
    l1_ratio: float
    _masks: list[tuple[Mask | None, Mask | None]]  # of the aliased and the separated

    @overload
    def __getitem__(self, i: int) -> Model: ...
    @overload
    def __getitem__(self, i: slice) -> list[Model]: ...
    def __getitem__(self, i: int | slice) -> Model | list[Model]:
        if isinstance(i, slice):
            return [self[k] for k in range(len(self))[i]]
        return self._model(i, *self._masks[i])

    def __repr__(self) -> str:
        first, last = self.strengths[[0, -1]]
        return f"<Path: {len(self)} strengths, {first:.4g} to {last:.4g}, l1_ratio {self.l1_ratio}>"

    def _followed_by(self, other: "Path") -> "Path":
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(other, name)])
            for name in ("strengths", "_w", "log_likelihood", "n_iter", "converged")
        }
        return replace(self, **joined, _masks=self._masks + other._masks)

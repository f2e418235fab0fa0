"""Fits along a sequence of penalty strengths."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Mask, Names
from .model import Model

ARRAYS = ("strengths", "log_likelihood", "n_iter", "converged", "_w")  # of a Path, by strength


@dataclass(frozen=True, eq=False)
class Path(Sequence[Model]):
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
    classes: NDArray[Any]
    feature_names: Names
    log_likelihood: Floats
    n_iter: NDArray[np.int64]
    converged: Mask
    _w: Floats = field(repr=False)
    _masks: list[tuple[Mask | None, Mask | None]] = field(repr=False)
    has_offset: bool = False

    def __post_init__(self) -> None:
        for name in ARRAYS:
            getattr(self, name).flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def coef(self) -> Floats:
        return self._w[:, 0, 1:] if len(self.classes) == 2 else self._w[:, :, 1:]

    @property
    def intercept(self) -> Floats:
        return self._w[:, 0, 0] if len(self.classes) == 2 else self._w[:, :, 0]

    def __len__(self) -> int:
        return len(self.strengths)

    @overload
    def __getitem__(self, i: int) -> Model: ...
    @overload
    def __getitem__(self, i: slice) -> list[Model]: ...
    def __getitem__(self, i: int | slice) -> Model | list[Model]:
        if isinstance(i, slice):
            return [self[k] for k in range(len(self))[i]]
        summary = float(self.log_likelihood[i]), int(self.n_iter[i]), bool(self.converged[i])
        fit = self._w[i].copy(), self.classes, self.feature_names
        return Model(*fit, *summary, *self._masks[i], has_offset=self.has_offset)

    def __repr__(self) -> str:
        first, last = self.strengths[[0, -1]]
        return f"<Path: {len(self)} strengths, {first:.4g} to {last:.4g}, l1_ratio {self.l1_ratio}>"

    def _followed_by(self, other: "Path") -> "Path":
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in ARRAYS
        }
        return replace(self, **joined, _masks=self._masks + other._masks)

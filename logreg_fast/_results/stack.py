"""What results that hold many fits have in common."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Mask, Names
from .._problem.family import family_for
from .._problem.layout import Layout
from .model import Model, read_only
from .storage import Fit


class ReadOnly:
    """A frozen dataclass whose arrays cannot be written either, even after pickling."""

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(
            {k: read_only(v) if isinstance(v, np.ndarray) else v for k, v in state.items()}
        )


class Fits(NamedTuple):
    """The arrays of a `Stack`, while they are being filled."""

    w: Floats
    log_likelihood: Floats
    n_iter: NDArray[np.int64]
    converged: Mask

    @staticmethod
    def empty(count: int, layout: Layout) -> "Fits":
        w, log_likelihood = np.full((count, *layout.shape), np.nan), np.full(count, np.nan)
        return Fits(w, log_likelihood, np.zeros(count, np.int64), np.zeros(count, bool))

    def put(self, i: Any, w: Floats, log_likelihood: Any, n_iter: Any, converged: bool) -> None:
        self.w[i], self.log_likelihood[i] = w, log_likelihood
        self.n_iter[i], self.converged[i] = n_iter, converged


@dataclass(frozen=True, eq=False, repr=False)
class Stack(ReadOnly):
    """Fits with the same columns and classes, along a first axis."""

    classes: NDArray[Any]
    feature_names: Names
    has_offset: bool
    _w: Floats
    log_likelihood: Floats
    n_iter: NDArray[np.int64]
    converged: Mask

    @property
    def coef(self) -> Floats:
        return self._like_coef(self._w)

    @property
    def intercept(self) -> Floats:
        return family_for(self.classes).shown(Layout.of(self._w).intercepts(self._w), axis=1)

    def __len__(self) -> int:
        return len(self._w)

    def _like_coef(self, array: NDArray[Any]) -> NDArray[Any]:
        return family_for(self.classes).shown(Layout.of(array).slopes(array), axis=1)

    def _model(self, i: int, aliased: Mask | None = None, separated: Mask | None = None) -> Model:
        problem = family_for(self.classes), self.feature_names, self.has_offset
        summary = float(self.log_likelihood[i]), int(self.n_iter[i]), bool(self.converged[i])
        return Model(Fit(*problem, self._w[i].copy(), *summary, aliased, separated))

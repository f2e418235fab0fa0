"""The results of many independent fits."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.public import public
from .._base.types import Mask
from .._inputs.labels import places
from .model import Model, read_only
from .stack import Stack


@public
@dataclass(frozen=True, eq=False, repr=False)
class ManyFits(Stack):
    """The results of `fit_many`, stacked along a first axis. `fits[i]` is problem i's `Model`.

    Attributes
    ----------
    coef : array, shape (B, p) or, for K classes, (B, K, p)
    intercept : array, shape (B,) or (B, K)
        Both are NaN for a problem that failed. A class that a problem lacks has coefficients of 0
        and an intercept of -inf.
    aliased, separated : array of bool, shaped like `coef`
    converged, failed : array of bool, shape (B,)
    log_likelihood, n_iter : array, shape (B,)
    errors : mapping
        From the number of each problem that failed to the reason.
    groups : array, shape (B,), or None
        Each problem's label in `groups`: sorted or, if they cannot be, in order of first rows.
    classes : array
        The labels of all the problems together.
    feature_names, has_offset
    """

    groups: NDArray[Any] | None
    _models: dict[int, Model]  # of the problems that were fitted singly
    _errors: dict[int, str]

    @cached_property
    def aliased(self) -> Mask:
        return self._marked("aliased")

    @cached_property
    def separated(self) -> Mask:
        return self._marked("separated")

    @property
    def failed(self) -> Mask:
        return read_only(np.isnan(self.log_likelihood))

    @property
    def errors(self) -> Mapping[int, str]:
        return MappingProxyType(dict(sorted(self._errors.items())))

    def __iter__(self) -> Iterator[Model]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, problem: int) -> Model:
        if not -len(self) <= operator.index(problem) < len(self):
            raise IndexError(f"there is no problem {problem} among {len(self)}")
        i = int(problem) % len(self)
        if i in self._errors:
            raise ValueError(f"The fit of {self._label(i)} failed: {self._errors[i]}")
        return self._models.get(i) or self._model(i)

    def __repr__(self) -> str:
        return f"<ManyFits: {len(self):,} problems, {self.converged.sum():,} converged>"

    def _label(self, i: int) -> str:
        return f"problem {i}" if self.groups is None else f"group {self.groups.item(i)!r}"

    def _marked(self, kind: str) -> Mask:
        """Only a problem that was fitted singly has marks. It may lack some of the classes."""
        marks = self._like_coef(np.zeros(self._w.shape, bool))
        for i, model in self._models.items():
            whole = len(model.classes) == len(self.classes)
            marks[i, ... if whole else places(model.classes, self.classes)] = getattr(model, kind)
        return read_only(marks)

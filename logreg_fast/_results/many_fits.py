"""The results of many independent fits."""

import operator
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Mask, Names
from .._inputs.batch import Batch
from .._inputs.labels import places
from .._problem.data import LocalData
from .model import Model, read_only


class ManyFits:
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
    feature_names : tuple of str, or None
    """

    _has_offset = False  # for results that were pickled without it

    def __init__(self, batch: Batch) -> None:
        size = len(batch.ranges)
        shape = (size, batch.response.n_scores, batch.X.shape[1] + 1)
        self._w, self._log_likelihood = np.full(shape, np.nan), np.full(size, np.nan)
        self._aliased, self._separated = np.zeros(shape, bool), np.zeros(shape, bool)
        self._n_iter, self._converged = np.zeros(size, np.int64), np.zeros(size, bool)
        self._models: dict[int, Model] = {}  # of the problems that were fitted singly
        self._errors = dict(batch.errors)
        self.groups, self.classes = batch.groups, batch.response.classes
        self.feature_names: Names = batch.names
        self._has_offset = LocalData(batch.X, batch.response).has_offset

    @property
    def coef(self) -> Floats:
        return _by_score(self._w[..., 1:])

    @property
    def intercept(self) -> Floats:
        return _by_score(self._w[..., 0])

    @property
    def aliased(self) -> Mask:
        return _by_score(self._aliased[..., 1:])

    @property
    def separated(self) -> Mask:
        return _by_score(self._separated[..., 1:])

    @property
    def converged(self) -> Mask:
        return read_only(self._converged)

    @property
    def failed(self) -> Mask:
        return read_only(np.isnan(self._log_likelihood))

    @property
    def log_likelihood(self) -> Floats:
        return read_only(self._log_likelihood)

    @property
    def n_iter(self) -> NDArray[np.int64]:
        return read_only(self._n_iter)

    @property
    def errors(self) -> Mapping[int, str]:
        return MappingProxyType(dict(sorted(self._errors.items())))

    def __len__(self) -> int:
        return len(self._w)

    def __iter__(self) -> Iterator[Model]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, problem: int) -> Model:
        if not -len(self) <= operator.index(problem) < len(self):
            raise IndexError(f"there is no problem {problem} among {len(self)}")
        i = int(problem) % len(self)
        if i in self._errors:
            raise ValueError(f"The fit of {self._label(i)} failed: {self._errors[i]}")
        if i in self._models:
            return self._models[i]
        summary = float(self._log_likelihood[i]), int(self._n_iter[i]), True
        w, names = self._w[i].copy(), self.feature_names
        return Model(w, self.classes, names, *summary, has_offset=self._has_offset)

    def __repr__(self) -> str:
        return f"<ManyFits: {len(self):,} problems, {self._converged.sum():,} converged>"

    def _label(self, i: int) -> str:
        return f"problem {i}" if self.groups is None else f"group {self.groups.item(i)!r}"

    def _record(self, i: int, model: Model) -> None:
        self._models[i], self._converged[i] = model, model.converged
        self._log_likelihood[i], self._n_iter[i] = model.log_likelihood, model.n_iter
        w, rows = model._w, np.zeros(1, np.intp)
        if self._w.shape[1] > 1:
            w = np.vstack([-w, w]) / 2 if len(w) == 1 else w
            rows = places(model.classes, self.classes)
            self._w[i, :, 0], self._w[i, :, 1:] = -np.inf, 0
        self._w[i, rows] = w
        self._aliased[i, rows] = model._filled(model._aliased)
        self._separated[i, rows] = model._filled(model._separated)


def _by_score(array: NDArray[Any]) -> NDArray[Any]:
    return read_only(array[:, 0] if array.shape[1] == 1 else array)

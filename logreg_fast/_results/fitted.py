"""The parameters that one fit and a stack of fits both show."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .._base.types import Array, Floats, Names
from .._problem.family import Family
from .._problem.layout import Layout
from .migration import upgraded
lazy from .._problem.terms import Encoding


class ReadOnly:
    """A frozen dataclass whose arrays cannot be written either, even after pickling."""

    def __post_init__(self) -> None:
        arrays = {k: read_only(v) for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        vars(self).update(arrays)

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **upgraded(state))


@dataclass(frozen=True, eq=False, repr=False)
class Fitted[Real, Count, Flag]:
    """One fit, or many along a first axis. The parameters `_w` are in a `Layout`."""

    _family: Family
    feature_names: Names
    has_offset: bool
    _w: Floats
    log_likelihood: Real
    n_iter: Count
    converged: Flag
    _encoding: Encoding | None = field(default=None, kw_only=True)

    @property
    def classes(self) -> Array:
        """The labels, in the order of `predict_proba`'s columns."""
        return read_only(self._family.classes)

    @property
    def coef(self) -> Floats:
        """For each fit, shape (p,) or, for K > 2 classes, (K, p)."""
        return self._like_coef(self._w)

    @property
    def intercept(self) -> Any:
        """For each fit, a number or, for K > 2 classes, shape (K,); 0 if ordinal or matched."""
        if self._family.name:
            return 0.0 if self._w.ndim == 2 else read_only(np.zeros(len(self._w)))
        shown = self._family.shown(self._layout.intercepts(self._w), -1)
        return read_only(shown) if shown.ndim else float(shown)

    @property
    def thresholds(self) -> Floats | None:
        """For each ordinal fit, shape (K - 1,): the log-odds of each class or less, at zero."""
        if self._family.name != "ordinal":
            return None
        reported = self._layout.fitted(self._family.reported(self._w), True)
        return read_only(reported[..., 0, : len(self.classes) - 1])

    @property
    def terms(self) -> dict[str, list[int]]:
        """The positions in `coef` of each term of the formula, or of each column of X."""
        if self._encoding:
            return {label: list(own) for label, own in self._encoding.positions.items()}
        names = self.feature_names or [f"column {j}" for j in range(self._layout.n_columns)]
        return {name: [j] for j, name in enumerate(names)}

    @cached_property
    def _layout(self) -> Layout:
        return Layout.of(self._w, self._family.n_own)

    def _like_coef(self, array: Array | None) -> Array:
        """None is a mask with no marks."""
        array = np.zeros(self._w.shape, bool) if array is None else array
        return read_only(self._family.shown(self._layout.slopes(array), -2))


def read_only(array: Array) -> Array:
    view = array.view()
    view.setflags(write=False)
    return view

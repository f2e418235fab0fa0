"""What the rest of the package may ask of a model for y."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ..._base.types import Array, Floats, Indices, Mask, Names
from ..._native import core
from ..design import Dense, Design

LINEAR_PREDICTORS, PROBABILITIES, LOG_PROBABILITIES = core.Output


class Family(ABC):
    """How linear predictors give the probabilities of `classes`. The likelihood is the core's.

    Arrays `eta` of linear predictors have one of them for each place on their last axis, and
    parameters `w` have one for each row.
    """

    __slots__ = ("classes",)

    link: core.Link
    code_type: type[np.integer[Any]]  # of the classes' numbers, as the core takes them
    is_shift_invariant: bool  # whether adding the same to every linear predictor changes nothing
    has_firth: bool
    events: slice  # the classes whose probabilities are reported
    identified: slice  # the linear predictors that `relative` leaves free

    def __init__(self, classes: Array) -> None:
        self.classes = classes

    @property
    @abstractmethod
    def n_predictors(self) -> int:
        """The number of linear predictors."""

    @abstractmethod
    def compile(self, y: Array, weights: Floats | None, offset: Floats | None) -> core.Family:
        """A new one each time, since an objective takes it over."""

    @abstractmethod
    def shown(self, array: Array, axis: int = 0) -> Array:
        """As callers see an array whose `axis` runs over the linear predictors or the `events`."""

    @abstractmethod
    def observed(self, y: Array) -> Array:
        """Each row's share in each of the `events`."""

    @abstractmethod
    def outcomes(self, y: Array) -> Mask:
        """Mark the classes that each row has."""

    @abstractmethod
    def irls_weights(self, probabilities: Floats) -> Floats:
        """By row, v such that the loss's second derivative along a move d is sum(v * d**2).

        If the family is shift-invariant, sum(v * d) is first taken from d.
        """

    @abstractmethod
    def most_probable(self, eta: Floats) -> Indices | Mask:
        """The class's number, from linear predictors as `shown` gives them on the last axis."""

    @abstractmethod
    def to_classes(self, eta: Floats) -> Floats:
        """A value for each class, of which the probabilities are the softmax."""

    @abstractmethod
    def from_classes(self, values: Floats) -> Floats:
        """Undo `to_classes`."""

    @abstractmethod
    def log_odds(self, eta: Floats, k: int) -> tuple[Floats, Floats]:
        """Those of the k-th of the `events` against the rest, and their gradient in `eta`."""

    @abstractmethod
    def relative_to(
        self, k: int, w: Floats, separated: Mask | None
    ) -> tuple[Family, Floats, Mask | None]:
        """The same model with class k as its reference, and which parameters are then infinite."""

    @property
    def row_shape(self) -> tuple[int, ...]:
        """Of one row's linear predictors or offset, as callers see them."""
        return self.shown(np.empty(self.n_predictors)).shape

    def named(self, rows: slice = slice(None)) -> tuple[Any, ...] | None:
        """The classes of those linear predictors, unless `shown` drops their axis."""
        return tuple(self.classes[rows].tolist()) if self.row_shape else None

    def relative(self, w: Floats) -> Floats:
        """A copy, with the first class as its reference."""
        return w - w[0] if self.is_shift_invariant else w.copy()

    def balanced(self, w: Floats) -> Floats:
        """The same model, with rows that sum to zero if it is shift-invariant."""
        return w - w.mean(axis=0) if self.is_shift_invariant else w

    def label(self, eta: Floats) -> Array:
        """The most probable label, from linear predictors as `predict` gives them."""
        return self.classes.take(self.most_probable(eta))

    def predict(
        self,
        design: Design,
        w: Floats,
        offset: Floats | None,
        output: core.Output,
        n_threads: int = 0,
        names: Names = None,
    ) -> Floats:
        """Linear predictors as callers see them, or a column for each class. X must be finite."""
        result, finite = core.predict(design.compile(), w, offset, output, n_threads, self.link)
        if not finite:
            design.refuse_overflow(names)
        return result

    def inverse_link(self, eta: Floats, output: core.Output = PROBABILITIES) -> Floats:
        """Each class's probability or its logarithm, from a matrix of linear predictors."""
        no_columns, w = Dense(np.empty((len(eta), 0))), np.zeros((self.n_predictors, 1))
        return self.predict(no_columns, w, np.ascontiguousarray(eta), output, n_threads=1)

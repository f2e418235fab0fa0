"""The models for y, behind what the rest of the package may ask of them."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._base.types import Array, Floats, Indices, Mask, Names
from .._native import core
from .design import OVERFLOW, Dense, Design
from .layout import Layout

LINEAR_PREDICTORS, PROBABILITIES, LOG_PROBABILITIES = core.Output


class Family(ABC):
    """How linear predictors give the probabilities of `classes`. The likelihood is the core's.

    Arrays `eta` of linear predictors have one of them for each place on their last axis, and
    parameters `w` have one for each row.
    """

    name = ""  # unless its classes imply it
    n_predictors: int
    n_own = 0  # parameters, beside the intercepts and the slopes
    link: core.Link
    objective_type = core.LocalObjective
    is_softmax = True  # whether `to_classes` of a row's own predictors gives its probabilities
    code_type: type[np.integer[Any]]  # of the classes' numbers, as the core takes them
    is_shift_invariant: bool  # whether adding the same to every linear predictor changes nothing
    has_firth: bool
    events: slice  # the classes whose probabilities are reported
    identified: slice  # the linear predictors that `relative` leaves free

    def __init__(self, classes: Array) -> None:
        self.classes = classes

    @abstractmethod
    def compile(self, y: Array, weights: Floats | None, offset: Floats | None) -> core.Family:
        """A new one each time, since an objective takes it over."""

    @abstractmethod
    def shares(self, y: Array) -> Array:
        """Each row's share in each class."""

    @abstractmethod
    def most_probable(self, eta: Floats) -> Indices | Mask:
        """The class's number, from linear predictors as `shown` gives them on the last axis."""

    @abstractmethod
    def relative_to(
        self, k: int, w: Floats, separated: Mask | None
    ) -> tuple[Family, Floats, Mask | None]:
        """The same model with class k as its reference, and which parameters are then infinite."""

    # A family that `is_softmax` defines these four.

    def irls_weights(self, probabilities: Floats) -> Floats:
        """By row, v such that the loss's second derivative along a move d is sum(v * d**2).

        If the family is shift-invariant, sum(v * d) is first taken from d.
        """
        raise NotImplementedError

    def to_classes(self, eta: Floats) -> Floats:
        """A value for each class, of which the probabilities are the softmax."""
        raise NotImplementedError

    def from_classes(self, values: Floats) -> Floats:
        """Undo `to_classes`."""
        raise NotImplementedError

    def log_odds(self, eta: Floats, k: int) -> tuple[Floats, Floats]:
        """Those of the k-th of the `events` against the rest, and their gradient in `eta`."""
        raise NotImplementedError

    # A family with parameters of its own replaces these.

    def at(self, w: Floats) -> Family:
        """With its `link` at those parameters."""
        return self

    def with_classes(self, classes: Array) -> Family:
        return family_for(classes)

    def reported(self, w: Floats) -> Floats:
        """Parameters, or a stack of directions, as `infer` gives them. It is linear."""
        return w

    def reported_move(self, direction: Floats) -> Floats:
        """The same, with zeros for what it leaves alone."""
        return direction

    def no_slopes(self) -> Floats:
        """The parameters of a model without columns or intercepts, as it is `at`."""
        return np.zeros((self.n_predictors, 1))

    def constant_names(self) -> list[str]:
        """Of the intercept and its own parameters, as `reported`."""
        return ["intercept"]

    def in_doubt(self, y: Array) -> Mask:
        """The rows whose outcomes are not certain, unless an offset makes them so."""
        return np.ones(len(y), bool)

    # These serve them all.

    def require_softmax(self, what: str) -> None:
        if not self.is_softmax:
            raise ValueError(f"{what} is not built for {self.name} fits")

    def layout(self, n_columns: int) -> Layout:
        return Layout(self.n_predictors, n_columns, self.n_own)

    def observed(self, y: Array) -> Array:
        """Each row's share in each of the `events`."""
        return self.shares(y)[:, self.events]

    def outcomes(self, y: Array) -> Mask:
        """Mark the classes that each row has."""
        return self.shares(y) > 0

    def shown(self, array: Array, axis: int = 0) -> Array:
        """As callers see an array whose `axis` runs over the linear predictors or the `events`."""
        return array.squeeze(axis) if array.shape[axis] == 1 else array

    @property
    def row_shape(self) -> tuple[int, ...]:
        """Of one row's linear predictors or offset, as callers see them."""
        return (self.n_predictors,) if self.n_predictors > 1 else ()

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
        link, w = self.at(w).link, w[:, : 1 + design.n_columns]
        result, finite = core.predict(design.compile(), w, offset, output, n_threads, link)
        if not finite:
            design.refuse_huge(names)
            raise ValueError(OVERFLOW)
        return result

    def inverse_link(self, eta: Floats, output: core.Output = PROBABILITIES) -> Floats:
        """Each class's probability or its logarithm, from a matrix of linear predictors."""
        no_columns = Dense(np.empty((len(eta), 0)))
        return self.predict(no_columns, self.no_slopes(), np.ascontiguousarray(eta), output, 1)


class Binomial(Family):
    """The log-odds of the second of two classes. `y` is a class's number, or a proportion."""

    n_predictors = 1
    link = core.Logit()
    code_type = np.uint8
    is_shift_invariant = False
    has_firth = True
    events = slice(1, 2)
    identified = slice(None)

    def compile(self, y: Array, weights: Floats | None, offset: Floats | None) -> core.Binomial:
        return core.Binomial(y, weights, offset)

    def shares(self, y: Array) -> Array:
        return np.column_stack([1 - y, y])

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


class Multinomial(Family):
    """The softmax of a linear predictor for each class. `y` is a class's number, or its shares."""

    link = core.Softmax()
    code_type = np.int32
    is_shift_invariant = True
    has_firth = False
    events = slice(None)
    identified = slice(1, None)

    def __init__(self, classes: Array) -> None:
        self.classes, self.n_predictors = classes, len(classes)

    def compile(self, y: Array, weights: Floats | None, offset: Floats | None) -> core.Multinomial:
        if y.ndim == 1:
            return core.Multinomial(y, len(self.classes), weights, offset)
        labels = y.argmax(axis=1).astype(self.code_type)
        return core.Multinomial(labels, len(self.classes), weights, offset, y)

    def shares(self, y: Array) -> Array:
        return y if y.ndim == 2 else np.asarray(y[:, None] == np.arange(len(self.classes)))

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


def family_for(classes: Array) -> Family:
    """The one place that picks a family."""
    return Multinomial(classes) if len(classes) > 2 else Binomial(classes)

"""y, with its weights, trials and offset, as the core's families take them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Flag, auto
from typing import TYPE_CHECKING

import numpy as np

from .._base.types import Array, Floats, Indices, Mask
from .._native import core
from .design import Dense
from .family import Family

if TYPE_CHECKING:  # a dataclass would load it to read its annotations
    from .absorbed import Absorbed


class Signs(Flag):
    """What some rows with `trials` have. Parts combine by `|` into the signs of the whole."""

    NONE = 0
    COUNT_ABOVE_ONE = auto()
    FRACTION = auto()
    SEVERAL_TRIALS = auto()
    OF_PROPORTIONS = FRACTION | SEVERAL_TRIALS


@dataclass(slots=True)
class Response:
    """`y` is as `family` takes it: each row's class number, its proportion, or its shares."""

    y: Array
    family: Family
    weights: Floats | None = None  # the caller's, times the trials
    offset: Floats | None = None
    trials: Floats | None = None
    absorbed: Absorbed | None = None

    @property
    def classes(self) -> Array:
        return self.family.classes

    @property
    def class_weights(self) -> Floats:
        return self.compile().class_weights

    @property
    def row_weights(self) -> Floats:
        """`weights`, or ones."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def unit_weights(self) -> Floats:
        """Of the independent units, which are the rows unless they are matched."""
        return self.row_weights

    @property
    def presence(self) -> Floats | None:
        """Weights of 1 and 0, for what turns only on which rows count."""
        return None if self.weights is None else (self.weights > 0).astype(np.float64)

    @property
    def frequencies(self) -> Floats | None:
        """The caller's weights, and zero where there are no trials."""
        if self.trials is None or self.weights is None:
            return self.weights
        return self.weights / np.where(self.trials > 0, self.trials, 1)

    def compile(self) -> core.Family:
        return self.family.compile(self.y, self.weights, self.offset)

    def losses(self, etas: Iterable[Floats]) -> Floats:
        """The weighted loss at each matrix of linear predictors, which must include the offset."""
        no_columns = Dense(np.empty((len(self.y), 0))).compile()
        objective = self.family.objective_type(no_columns, self.compile(), None, 1)
        own = self.family.no_slopes()[0, 1:]
        each = map(np.ascontiguousarray, etas)
        return np.array([objective.loss_gradient_at_predictors(eta, own)[0] for eta in each])

    def as_rows(self, etas: Floats) -> tuple[Floats, Response]:
        """A stack of linear predictors, and the response, such that each row stands alone."""
        return etas, self

    def log_constant(self) -> float:
        """The term of the log-likelihood that the loss leaves out."""
        if self.trials is None or self.y.ndim == 2:
            return 0.0
        return core.log_binomial_coefficients(self.y * self.trials, self.trials, self.frequencies)

    def signs(self) -> Signs:
        """Whether the caller's y looks like counts, or like proportions."""
        if self.trials is None or self.y.ndim == 2:
            return Signs.NONE
        if (self.y * self.trials).max() > 1:
            return Signs.COUNT_ABOVE_ONE
        one_success = 1 / np.where(self.trials > 0, self.trials, 1)  # rounded just as y was
        signs = Signs.FRACTION if ((self.y > 0) & (self.y < one_success)).any() else Signs.NONE
        return signs | Signs.SEVERAL_TRIALS if self.trials.max() > 1 else signs

    def take(self, rows: Indices | slice) -> Response:
        weights, offset, trials = (
            None if array is None else array[rows]
            for array in (self.weights, self.offset, self.trials)
        )
        absorbed = self.absorbed and self.absorbed.take(rows)
        return replace(
            self, y=self.y[rows], weights=weights, offset=offset, trials=trials, absorbed=absorbed
        )

    def reweighted(self, factors: Array) -> Response:
        weights = factors.astype(np.float64) if self.weights is None else self.weights * factors
        return replace(self, weights=weights)


def drop_absent_classes(response: Response, weighted: bool) -> Response:
    """Keep the classes that carry weight, of which there must be two."""
    present = response.class_weights > 0
    if np.count_nonzero(present) == len(response.classes) == len(present):
        return response
    refuse_one_class(response.classes, present, weighted)
    return keep_classes(response, present)


def refuse_one_class(classes: Array, present: Array, weighted: bool) -> None:
    if not present.any():
        raise ValueError("weights (or trials) are all zero, so there are no rows to fit")
    if present.sum() < 2:
        dropped = " once rows with zero weights are dropped" if weighted else ""
        (label,) = classes[present[: len(classes)]].tolist()
        raise ValueError(f"y has only one class, {label!r}{dropped}; a fit needs two")


def keep_classes(response: Response, present: Mask) -> Response:
    """Drop classes whose rows all have zero weight, as if those rows were not there."""
    family, offset = response.family.with_classes(response.classes[present]), response.offset
    numbers = np.maximum(np.cumsum(present) - 1, 0).astype(family.code_type)
    if offset is not None and family.is_softmax:
        by_class = response.family.to_classes(offset.reshape(len(offset), -1))[:, present]
        offset = np.ascontiguousarray(family.shown(family.from_classes(by_class), axis=1))
    if response.y.ndim == 1:
        return Response(numbers[response.y], family, response.weights, offset)
    shares = np.ascontiguousarray(family.shown(response.y[:, present][:, family.events], axis=1))
    return Response(shares, family, response.weights, offset)

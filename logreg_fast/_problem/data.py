"""Checked data, behind the few operations that work wherever its rows are."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal, NoReturn

import numpy as np

from .._base.messages import column_label, listing
from .._base.types import Array, Floats, Indices, Mask, Names
from .._native import core
from .design import OVERFLOW, Design
from .family import Family
from .layout import Layout
from .penalty import Penalty
from .response import Response
lazy from .absorbed import Absorbed
lazy from .terms import Encoding

type Combine = Callable[[Any, Any], Any]

MAX_PREDICTIONS = 2**31  # rows times classes: 16 GB of probabilities
MAX_PARAMETERS = 2**27  # a fit holds about twenty vectors of them
MANY_LEVELS = 250  # of an unpenalised factor, past which to eliminate them is the quicker
MAX_HESSIAN = 20_000  # parameters in a Hessian returned to the caller: 3.2 GB


class Data(ABC):
    """Rows in one or more parts, each of which is a `LocalData`."""

    n_rows: int
    n_columns: int
    family: Family
    layout: Layout
    names: Names
    has_weights: bool
    encoding: Encoding | None = None  # that made X from a table
    absorbed: Absorbed | None = None
    has_offset: bool  # whether any row has one other than zero
    n_threads: int  # 0 for the default
    subtracted: Floats | float = 0.0  # the size of what was taken from each column, with its digits
    n_left_out = 0  # rows of the caller's that carry no information

    @property
    def classes(self) -> Array:
        return self.family.classes

    @abstractmethod
    def objective(self, centred: bool) -> core.Objective:
        """The loss, for a solver. If `centred`, its intercepts are those at a typical row."""

    @abstractmethod
    def total[T](self, function: Callable[..., T], *args: Any, combine: Combine = np.add) -> T:
        """Combine `function(part, *args)` over the parts; tuples are combined item by item."""

    @abstractmethod
    def mapped(self, function: Callable[..., LocalData], *args: Any) -> Data:
        """The data whose parts are `function(part, *args)`, with the same shape and classes."""

    @abstractmethod
    def log_constant(self) -> float:
        """The term of the log-likelihood that the loss leaves out."""

    def as_given(self) -> Data:
        """With the caller's own columns."""
        return self

    def may_hide_separation(self, w: Floats) -> bool:
        """Whether rounding error at `w` could make separated rows look settled to the solver."""
        return False

    def first_guess(self, penalty: Penalty) -> Floats | None:
        """From data whose passes are dear enough to repay finding one."""
        return None

    def refuse_overflow(self) -> NoReturn:
        """Explain why sums over the rows were not finite."""
        self.total(lambda part: part.design.refuse_huge(part.names))
        raise ValueError(OVERFLOW)

    def describe(self, marked: Mask) -> str:
        """The terms that have a marked parameter, for a message."""
        columns = (column_label(self.names, j) for j in range(self.n_columns))
        form = "the threshold {}" if self.family.name == "ordinal" else "the {}"
        constants = [form.format(name) for name in self.family.constant_names()]
        return listing(list(self.layout.labels(constants, columns)[marked.any(axis=0)]))

    def column_variances(self) -> Floats:
        """Weighted, and divided by the total weight, as in glmnet."""
        moments = self.total(_moments, self.objective(True).centre)
        if not np.isfinite(moments).all():
            self.refuse_overflow()
        means, squares = self.layout.linear.slopes(moments.reshape(2, -1)) / moments[0, 0]
        return np.asarray(np.maximum(squares - means**2, 0))

    def scales(self) -> Floats:
        """A row of parameters' units: 1 for the intercept, and each column's standard deviation."""
        variances = self.column_variances()
        return self.layout.join(1.0, np.sqrt(np.where(variances > 0, variances, 1)))


class LocalData(Data):
    """Rows in this process."""

    def __init__(
        self,
        design: Design,
        response: Response,
        names: Names = None,
        n_threads: int = 0,
        encoding: Encoding | None = None,
    ) -> None:
        self.encoding, self.absorbed = encoding, response.absorbed
        self.design, self.response, self.names, self.n_threads = design, response, names, n_threads
        self.n_rows, self.n_columns, self.family = design.n_rows, design.n_columns, response.family
        self.layout = self.family.layout(self.n_columns)
        self.has_weights = response.weights is not None
        self.has_offset = response.offset is not None and bool(response.offset.any())

    def objective(self, centred: bool) -> core.LocalObjective:
        return self.objective_about(True if centred else None)

    def objective_about(
        self, centre: Floats | Literal[True] | None, exact: bool = False
    ) -> core.LocalObjective:
        """The loss about a given centre. If `exact`, its curvature has no safety floor."""
        design, family = self.design.compile(), self.response.compile()
        return self.family.objective_type(design, family, centre, self.n_threads, exact)

    def predictors(self, w: Floats, offset: Floats | None = None) -> Floats:
        """The linear predictors, with a column for each row of `w`."""
        return self.design.times(self.layout.without_own(w), offset, self.n_threads)

    def total[T](self, function: Callable[..., T], *args: Any, combine: Combine = np.add) -> T:
        return function(self, *args)

    def mapped(self, function: Callable[..., LocalData], *args: Any) -> LocalData:
        return function(self, *args)

    def log_constant(self) -> float:
        return self.response.log_constant()

    def eliminated_variances(self) -> Floats | float:
        """What each row's linear predictor owes to parameters that are not in `layout`."""
        return 0.0

    def with_response(self, response: Response) -> LocalData:
        return LocalData(self.design, response, self.names, self.n_threads, self.encoding)

    def with_design(self, design: Design) -> LocalData:
        """The same rows, with other columns."""
        return LocalData(design, self.response, None, self.n_threads)

    def take_rows(self, rows: Indices | slice) -> LocalData:
        design = self.design.take_rows(rows)
        return LocalData(
            design, self.response.take(rows), self.names, self.n_threads, self.encoding
        )

    def take_columns(self, columns: Indices) -> LocalData:
        """`columns` must rise."""
        if len(columns) == self.n_columns:
            return self.with_design(self.design)
        return self.with_design(self.design.take_columns(columns, self.n_threads))


def _moments(part: LocalData, centre: Floats) -> Floats:
    return part.design.gram(part.response.weights, centre, part.n_threads, True)


def require_local(data: Data, what: str) -> LocalData:
    if not isinstance(data, LocalData):
        raise TypeError(f"{what} needs X in memory, so does not take Dask collections")
    return data


def refuse_too_large(n_rows: int, layout: Layout) -> None:
    if layout.size > MAX_PARAMETERS:
        raise ValueError(
            f"X and y make {layout.size:,} parameters, past the limit of {MAX_PARAMETERS:,}"
        )
    if layout.n_predictors * n_rows > MAX_PREDICTIONS:
        raise ValueError(
            f"y has {n_rows:,} rows of {layout.n_predictors:,} linear predictors, past the limit "
            f"of {MAX_PREDICTIONS:,} in all"
        )


def refuse_large_hessian(size: int, what: str, limit: int = MAX_HESSIAN) -> None:
    if size > limit:
        raise ValueError(
            f"{what} needs a dense Hessian of {size:,} parameters, past the limit of {limit:,}"
        )

"""Checked data, behind the few operations that work wherever its rows are."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Indices, Names
from .._native import core
from .design import Matrix, design_of, refuse_overflow, take_columns
from .response import Response

if TYPE_CHECKING:
    from .penalty import Penalty

T = TypeVar("T")

MAX_SCORES = 2**31  # rows times classes: 16 GB of probabilities
MAX_PARAMETERS = 2**27  # a fit holds about twenty vectors of them
MAX_HESSIAN = 20_000  # parameters in a Hessian returned to the caller: 3.2 GB


class Data(ABC):
    """Rows in one or more parts, each of which is a `LocalData`."""

    n_rows: int
    n_columns: int
    n_scores: int  # 1 for two classes
    classes: NDArray[Any]
    names: Names
    n_threads: int  # 0 for the default

    @property
    @abstractmethod
    def has_offset(self) -> bool:
        """Whether any row has an offset other than zero."""

    @abstractmethod
    def objective(self, centred: bool) -> "core.Objective":
        """The loss, for a solver. If `centred`, its intercepts are those at a typical row."""

    @abstractmethod
    def total(
        self, function: Callable[..., T], *args: Any, combine: Callable[[Any, Any], Any] = np.add
    ) -> T:
        """Combine `function(part, *args)` over the parts; tuples are combined item by item."""

    @abstractmethod
    def mapped(self, function: Callable[..., "LocalData"], *args: Any) -> "Data":
        """The data whose parts are `function(part, *args)`, with the same shape and classes."""

    @abstractmethod
    def refuse_overflow(self) -> NoReturn:
        """Explain why sums over the rows were not finite."""

    @abstractmethod
    def log_constant(self) -> float:
        """The term of the log-likelihood that the loss leaves out."""

    def first_guess(self, penalty: "Penalty") -> Floats | None:
        """A start for the solver, from data whose passes are dear enough to repay finding one."""
        return None


class LocalData(Data):
    """Rows in this process."""

    def __init__(
        self, X: Matrix, response: Response, names: Names = None, n_threads: int = 0
    ) -> None:
        self.X, self.response, self.names, self.n_threads = X, response, names, n_threads
        self.n_rows, self.n_columns = X.shape
        self.n_scores, self.classes = response.n_scores, response.classes

    @property
    def has_offset(self) -> bool:
        return self.response.offset is not None and bool(self.response.offset.any())

    @property
    def is_dense(self) -> bool:
        return type(self.X) is np.ndarray

    @property
    def has_rare_columns(self) -> bool:
        """Whether many columns may be empty or have one entry, as with text or hashed features."""
        return not self.is_dense and self.X.nnz < 12 * self.n_columns

    def objective(self, centred: bool) -> "core.LocalObjective":
        return self.objective_about(True if centred else None)

    def objective_about(
        self, centre: Floats | Literal[True] | None, exact: bool = False
    ) -> "core.LocalObjective":
        """The loss about a given centre. If `exact`, its curvature has no safety floor."""
        family = self.response.family()
        return core.LocalObjective(design_of(self.X), family, centre, self.n_threads, exact)

    def scores(self, w: Floats, offset: Floats | None = None) -> Floats:
        """X times each row of `w`, whose first column is the intercept."""
        w = np.ascontiguousarray(w)
        return core.predict(design_of(self.X), w, offset, core.Output.SCORES, self.n_threads)[0]

    def total(
        self, function: Callable[..., T], *args: Any, combine: Callable[[Any, Any], Any] = np.add
    ) -> T:
        return function(self, *args)

    def mapped(self, function: Callable[..., "LocalData"], *args: Any) -> "LocalData":
        return function(self, *args)

    def refuse_overflow(self) -> NoReturn:
        refuse_overflow(self.X, self.names)

    def log_constant(self) -> float:
        return self.response.log_constant()

    def with_response(self, response: Response) -> "LocalData":
        return LocalData(self.X, response, self.names, self.n_threads)

    def take_rows(self, rows: Indices) -> "LocalData":
        X = (
            self.X.take(rows, axis=0)
            if self.is_dense and self.X.flags.c_contiguous
            else self.X[rows]
        )
        return LocalData(X, self.response.take(rows), self.names, self.n_threads)

    def take_columns(self, columns: Indices) -> "LocalData":
        """`columns` must rise."""
        whole = len(columns) == self.n_columns
        X = self.X if whole else take_columns(self.X, columns, self.n_threads)
        return LocalData(X, self.response, None, self.n_threads)


def require_local(data: Data, what: str) -> LocalData:
    if not isinstance(data, LocalData):
        raise TypeError(f"{what} needs X in memory, so does not take Dask collections")
    return data


def refuse_too_large(n_rows: int, n_columns: int, n_scores: int) -> None:
    if n_scores * (n_columns + 1) > MAX_PARAMETERS:
        raise ValueError(
            f"X and y make {n_scores * (n_columns + 1):,} parameters, past the limit of "
            f"{MAX_PARAMETERS:,}"
        )
    if n_scores * n_rows > MAX_SCORES:
        raise ValueError(
            f"y has {n_rows:,} rows of {n_scores:,} scores, past the limit of {MAX_SCORES:,} in all"
        )


def refuse_large_hessian(size: int, what: str, limit: int = MAX_HESSIAN) -> None:
    if size > limit:
        raise ValueError(
            f"{what} needs a dense Hessian of {size:,} parameters, past the limit of {limit:,}"
        )


def gram(
    X: Matrix,
    weights: Floats | None,
    centre: Floats | None,
    n_threads: int,
    detail: "core.Detail" = core.Detail.FULL,
) -> Floats:
    """The weighted Gram matrix of a column of ones and X less `centre`, or just its MOMENTS."""
    # At zero the binomial loss has curvature 1/4 in every row, whatever y is.
    family = core.Binomial(np.zeros(X.shape[0], np.uint8), weights, None)
    objective = core.LocalObjective(design_of(X), family, centre, n_threads, True)
    objective.loss_gradient(np.zeros(objective.size))
    result = objective.hessian(detail)
    result *= 4
    return result


def at_centre(w: Floats, centre: Floats) -> Floats:
    """`w` with its intercepts moved from zero to `centre`, as an objective's methods take it."""
    moved = w.copy()
    moved[..., 0] += np.einsum("...j,j", w[..., 1:], centre)
    return moved


def slot_spreads(data: Data) -> Floats:
    """Each slot's typical size: 1 for the intercept, then each column's standard deviation."""
    variances = column_variances(data)
    spreads: Floats = np.sqrt(np.append(1, np.where(variances > 0, variances, 1)))
    return spreads


def column_variances(data: Data) -> Floats:
    """Weighted, and divided by the total weight, as in glmnet."""
    moments = data.total(_moments, data.objective(True).centre)
    if not np.isfinite(moments).all():
        data.refuse_overflow()
    means, squares = moments.reshape(2, -1)[:, 1:] / moments[0, 0]
    variances: Floats = np.maximum(squares - means**2, 0)
    return variances


def _moments(part: LocalData, centre: Floats) -> Floats:
    return gram(part.X, part.response.weights, centre, part.n_threads, core.Detail.MOMENTS)


def presence(part: LocalData) -> Floats | None:
    """Weights of 1 and 0: whether columns are dependent turns only on which rows count."""
    weights = part.response.weights
    return None if weights is None else (weights > 0).astype(np.float64)

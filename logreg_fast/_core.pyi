"""What Python sees of src/_core.pyx. `_native` loads the variant that this CPU runs."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any, Final, Literal, Protocol, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

type _Floats = NDArray[np.float64]
type _Reals = NDArray[np.floating[Any]]
type _Flags = NDArray[np.bool_]
type _Int32s = NDArray[np.int32]
type _Int64s = NDArray[np.int64]
type _Places = NDArray[np.intp]
type _PerColumn = float | _Floats
type _Compressed = tuple[_Floats, _Int32s, _Int64s]  # values, indices, starts

SMALL_SIZE: Final[int]
MAX_FACTORED: Final[int]

# src/runtime, src/linalg, src/layout

def note_fork() -> None: ...
def note_cpu_quota(n_cpus: int) -> None: ...
def default_threads() -> int: ...
def elementwise(z: _Floats, out: _Floats, logarithmic: bool, n_threads: int) -> None: ...
def cholesky(gram: _Floats, n_threads: int, n_rows: float = 0) -> _Floats: ...

@final
class Layout: ...

# src/design

class Design:
    @property
    def n_rows(self) -> int: ...
    @property
    def n_columns(self) -> int: ...
    @property
    def centre(self) -> _Floats | None: ...

@final
class DenseDesign(Design):
    def __init__(self, X: _Reals) -> None: ...

@final
class CsrDesign(Design):
    def __init__(
        self, values: _Reals, indices: _Int32s, starts: _Int64s, n_columns: int
    ) -> None: ...

@final
class ColumnsDesign(Design):
    def __init__(self, groups: list[list[NDArray[Any]]]) -> None: ...

@final
class FactorDesign(Design):
    def __init__(self, codes: NDArray[Any], n_columns: int, first: int) -> None: ...

@final
class BlocksDesign(Design):
    def __init__(self, designs: Iterable[Design], n_rows: int = -1) -> None: ...

@final
class Levels:
    def __init__(self, codes: Iterable[NDArray[Any]], sizes: Iterable[int]) -> None: ...
    def subtract(self, values: _Floats, effects: _Floats) -> None: ...
    def peel(self, outcomes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]: ...
    def components(self, weights: _Floats | None) -> tuple[NDArray[Any], NDArray[Any]]: ...

def used_levels(codes: NDArray[Any], n_levels: int) -> _Flags: ...
def is_convertible(array: NDArray[Any]) -> bool: ...
def reads_in_place(X: NDArray[Any]) -> bool: ...
def column_extremes(design: Design) -> _Floats: ...
def extremes_by_group(design: Design, members: NDArray[np.uint8]) -> _Floats: ...
def survey_indices(indices: _Int32s | _Int64s, starts: _Int64s, limit: int) -> tuple[int, bool]: ...
def select_dense_columns(
    design: DenseDesign, columns: NDArray[np.intp], n_threads: int
) -> NDArray[Any]: ...
def select_columns(design: CsrDesign, columns: _Places, n_threads: int) -> _Compressed: ...
def dominated_singletons(design: CsrDesign) -> _Flags: ...
def merge_singletons(
    design: CsrDesign, least_saving: float
) -> tuple[_Compressed, int, _Int32s, _Floats] | None: ...

@final
class GroupLasso(Penalty):
    def __init__(
        self,
        layout: Layout,
        intercept: bool,
        l2: _PerColumn,
        frozen: _Flags | None,
        l1: _PerColumn,
        labels: _Places,
    ) -> None: ...

# src/family

class Link: ...

@final
class Logit(Link): ...

@final
class Softmax(Link): ...

class Family:
    @property
    def n_rows(self) -> int: ...
    @property
    def n_predictors(self) -> int: ...
    @property
    def n_own(self) -> int: ...
    @property
    def class_weights(self) -> _Floats: ...

@final
class Binomial(Family):
    def __init__(
        self, y: _Floats | NDArray[np.uint8], weights: _Floats | None, offset: _Floats | None
    ) -> None: ...

@final
class Multinomial(Family):
    def __init__(
        self,
        labels: _Int32s,
        n_classes: int,
        weights: _Floats | None,
        offset: _Floats | None,
        shares: _Floats | None = None,
    ) -> None: ...

@final
class CumulativeLogit(Link):
    def __init__(self, gaps: _Floats) -> None: ...

@final
class Ordinal(Family):
    def __init__(
        self, codes: _Int32s, n_classes: int, weights: _Floats | None, offset: _Floats | None
    ) -> None: ...

@final
class Conditional(Family):
    def __init__(
        self, y: NDArray[np.uint8], starts: _Places, weights: _Floats | None, offset: _Floats | None
    ) -> None: ...

def log_odds_within_sets(predictors: _Floats, sets: _Places, n_sets: int) -> _Floats: ...
def code_whole_numbers(y: NDArray[Any], widest: float) -> tuple[NDArray[Any], _Places] | None: ...
def code_binary(y: NDArray[Any]) -> tuple[NDArray[np.uint8], NDArray[Any]] | None: ...
def log_binomial_coefficients(
    successes: _Floats, trials: _Floats, weights: _Floats | None
) -> float: ...

# src/objective

class Structure(IntEnum):
    DIAGONAL = 0
    SHARED_BLOCK = 1
    BLOCKS = 2
    SCHUR = 3
    FULL = 4

class Output(IntEnum):
    PREDICTORS = 0
    PROBABILITIES = 1
    LOG_PROBABILITIES = 2

@type_check_only
class RowCosts(TypedDict):
    products: float
    moments: float
    gram: float
    exact_gram: float
    fill: float
    bytes: float

@type_check_only
class Tails(TypedDict):
    damping: float
    cutoff: float

@type_check_only
class Sums(Protocol):
    def loss_gradient(self, w: _Floats, tails: Tails, /) -> tuple[float, _Floats]: ...
    def hessian_product(self, v: _Floats, /) -> _Floats: ...
    def hessian(self, structure: int, /) -> _Floats: ...
    def audit_rows(self, moves: _Floats, light: float, /) -> tuple[float, float, float]: ...
    def log_det_gradient(self, w_and_root: _Floats, /) -> tuple[float, _Floats]: ...

class Objective:
    tails: Tails
    @property
    def layout(self) -> Layout: ...
    @property
    def size(self) -> int: ...
    @property
    def centre(self) -> _Floats: ...
    @property
    def total_weight(self) -> float: ...
    def null_model(self) -> _Floats: ...
    def loss_gradient(self, w: _Floats) -> tuple[float, _Floats]: ...
    def hessian_product(self, v: _Floats) -> _Floats: ...
    def hessian(self, structure: int = ..., rows: float = ..., single: bool = False) -> _Floats: ...
    def audit_rows(self, moves: _Floats, light: float) -> tuple[float, float, float]: ...
    def log_det_gradient(self, w_and_root: _Floats) -> tuple[float, _Floats]: ...

class LocalObjective(Objective):
    def __init__(
        self,
        design: Design,
        family: Family,
        centre: _Floats | Literal[True] | None,
        n_threads: int,
        exact: bool = False,
    ) -> None: ...
    @property
    def row_costs(self) -> RowCosts: ...
    def loss_gradient_at_predictors(
        self, predictors: _Floats, own: _Floats | None = None
    ) -> tuple[float, _Floats]: ...
    def sample(self, wanted: float) -> tuple[_Places, _Floats, NDArray[np.float32] | None]: ...

@final
class OrdinalObjective(LocalObjective): ...

@final
class ConditionalObjective(LocalObjective):
    def residuals(self) -> _Floats: ...

def order_sets(sets: _Places, n_sets: int, y: NDArray[np.uint8]) -> tuple[_Places, _Places]: ...
def within_sets(X: _Reals, rows: _Places, starts: _Places, n_threads: int) -> _Floats: ...

class Shape(IntEnum):
    FALLING = -1
    OVERLAPPING = 0
    RISING = 1
    CONSTANT = 2
    ONE_CLASS = 3

class Goal(IntEnum):
    SLOPE = 0
    LIMIT = 1
    SCORE = 2

@final
class Covariates:
    def __init__(
        self,
        blocks: Iterable[_Floats],
        size: int,
        kinds: NDArray[Any],
        weighted: bool,
        intercept: bool,
    ) -> None: ...

@final
class Scanner:
    n_passes: int
    def __init__(
        self,
        covariates: Covariates,
        frequencies: _Floats,
        least_share: float,
        rounding: float,
        firth: bool,
    ) -> None: ...
    def scan(self, design: Design, goal: Goal) -> _Floats: ...

def by_columns(source: NDArray[Any]) -> NDArray[Any]: ...
def predict_few(
    X: object, w: object, output: Output, link: Link, intercepts: object = None
) -> _Floats | None: ...

class RemoteObjective(Objective):
    def __init__(
        self, sums: Sums, summary: Family, centre: _Floats, n_rows: float, row_costs: RowCosts
    ) -> None: ...

class FirthObjective(Objective):
    def __init__(self, plain: Objective, included: _Flags) -> None: ...
    @property
    def n_uncertain(self) -> float: ...

def predict(
    design: Design,
    w: _Floats,
    offset: _Floats | None,
    output: Output,
    n_threads: int,
    link: Link | None = None,
    intercepts: _Floats | None = None,
) -> tuple[_Floats, bool]: ...
def column_sums(design: Design, weights: _Floats, n_threads: int) -> _Floats: ...
def predictor_covariances(design: Design, root: _Floats, n_threads: int) -> _Floats: ...
def cluster_sums(
    design: Design,
    centre: _Floats,
    rows: _Places,
    weights: _Floats,
    starts: _Places,
    n_threads: int,
) -> _Floats: ...
def gram(
    design: Design,
    weights: _Floats | None,
    centre: _Floats | None,
    only_diagonal: bool,
    n_threads: int,
) -> _Floats: ...

# src/penalty, src/solver

class Verdict(IntEnum):
    DUALITY_GAP = 0
    DECREMENT = 1
    RELAXATION = 2
    LAST_STEP = 3
    ROUGH_ENOUGH = 4
    NO_LOSS = 5
    ROUNDING = 6
    DRIFTING = 7
    OUT_OF_ITERATIONS = 8
    STALLED = 9
    NOT_FINITE = 10
    STEP = 11
    FINISH = 12
    RECEDE = 13
    AUDIT = 14
    REFRESH = 15
    EXACT_NEWTON = 16
    REFINE = 17
    DAMP = 18
    RELAX = 19
    RESTORE = 20

def is_beneath_audit(step: float, displacement: float = 0) -> bool: ...
def verdict_on(evidence: dict[str, Any], settings: dict[str, Any]) -> tuple[Verdict, bool]: ...

class Penalty:
    def __init__(
        self, layout: Layout, intercept: bool, l2: _PerColumn, frozen: _Flags | None = None
    ) -> None: ...
    @property
    def smooth(self) -> bool: ...
    def set_strengths(self, l2: _PerColumn, l1: _PerColumn | None) -> None: ...

@final
class ElasticNet(Penalty):
    def __init__(
        self,
        layout: Layout,
        intercept: bool,
        l2: _PerColumn,
        frozen: _Flags | None,
        l1: _PerColumn | None,
        lower: _PerColumn | None,
        upper: _PerColumn | None,
    ) -> None: ...

@final
class Solver:
    on_step: Callable[[float], object] | None
    @property
    def first_step(self) -> Any: ...
    def __init__(self, objective: Objective, penalty: Penalty) -> None: ...
    @property
    def penalty(self) -> Penalty: ...
    @property
    def verdict(self) -> int: ...
    @property
    def work(self) -> tuple[int, int, int]: ...
    @property
    def n_iter(self) -> int: ...
    @property
    def loss(self) -> float: ...
    @property
    def full_rank(self) -> bool: ...
    @property
    def settled(self) -> bool: ...
    @property
    def bound(self) -> float: ...
    def minimise(
        self,
        start: _Floats | None,
        tol: float,
        max_iter: int,
        follow_recession: bool = False,
        resume: bool = False,
        absolute_tol: float = 0,
    ) -> _Floats: ...

def minimise_each(
    solver: Solver,
    whole: Design,
    ranges: _Int64s,
    tol: float,
    max_iter: int,
    w: _Floats,
    losses: _Floats,
    n_iter: _Int64s,
    settled: NDArray[np.uint8],
) -> None: ...

@final
class Elimination:
    def __new__(
        cls, design: BlocksDesign, centre: _Floats | None, levels: Levels, threads: int
    ) -> Elimination: ...
    def regress(
        self, weights: _Floats, gradient: _Floats | None, tolerance: float
    ) -> tuple[_Floats, _Floats]: ...
    def follow(self, objective: LocalObjective) -> None: ...
    def reduced(self) -> tuple[_Floats, _Floats]: ...

def eliminating_solver(
    objective: Objective,
    penalty: Penalty,
    elimination: Elimination,
    model: ReducedModel,
    nonsmooth: Penalty | None,
) -> Solver: ...

@final
class ReducedModel(Objective):
    def __init__(self, whole: Objective, n_columns: int) -> None: ...

MOST_IN_STEP: Final[int]

@final
class Lockstep:
    def __init__(
        self,
        objective: LocalObjective,
        penalty: Penalty,
        variances: _Floats,
        tol: float,
        max_iter: int,
    ) -> None: ...
    def __len__(self) -> int: ...
    def add(self, number: int, family: Family) -> None: ...
    def step(self) -> list[tuple[int, _Floats, float, int, bool]]: ...

"""A table's own columns, and how the design changes when one of them does."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.libraries import is_a
from .._base.messages import described, quoted
from .._base.types import Array, Floats
from .._inference.marginal import Change
from .._problem.blocks import Buffers
from .._problem.terms import Encoding, Term, Variable, columns_of, nodes
from .table.columns import Categories, read_column
from .table.encoding import encode, used_codes
from .table.expressions import LOGICAL
from .table.table import Table, table_of

# A central difference steps by STEP times the lesser of a value's size and its column's spread.
STEP = 2.0**-15
LEAST_SIZE, SIZE_OF_ZERO = 1e-6, 1e-3  # that a value counts for, relative to a typical one
LEAST_ROUNDINGS = 16  # in a step
FIRST_FEW = 64  # rows
JUMPS = {*LOGICAL, "floor_divide", "remainder", "floor", "ceil", "round", "rint", "trunc", "sign"}


def as_table(X: Any, encoding: Encoding) -> Table:
    """A frame, or what else a prediction takes: one row, or one named column."""
    if isinstance(X, Table):
        return X
    if is_a(X, "pandas", "Series") or is_a(X, "polars", "Series"):
        is_row = is_a(X, "pandas", "Series") and [str(X.name)] != encoding.columns
        X = X.to_dict() if is_row else X.to_frame()
    if (table := table_of([X] if isinstance(X, Mapping) and _is_row(X) else X)) is None:
        raise TypeError(
            f"the model was fitted on a table, so X must be a frame with the columns "
            f"{quoted(encoding.columns)}, but is {described(X)}"
        )
    return table


def _is_row(values: Mapping[Any, Any]) -> bool:
    return any(value is None or np.isscalar(value) for value in values.values())


def _are_switches(numbers: Array) -> bool:
    """Whether they are all 0 or 1. The first few usually show that they are not."""
    return all(((part == 0) | (part == 1)).all() for part in (numbers[:FIRST_FEW], numbers))


def discrete_columns(table: Table, names: list[str]) -> dict[str, list[Any]]:
    """The levels of those that hold text, or only zeros and ones."""
    found: dict[str, list[Any]] = {}
    for name in names:
        try:
            values = read_column(table.column(name), name)
        except TypeError:  # dates, say, which only a function of them brought into the formula
            continue
        if isinstance(values, Categories):
            levels = values.levels[used_codes(values)].tolist()
            found[name] = levels if values.is_ordered else sorted(levels, key=str)
        elif (numbers := numbers_in(table, name)) is not None and _are_switches(numbers):
            found[name] = [False, True] if numbers.dtype == bool else [0, 1]
    return found


def numbers_in(table: Table, name: str) -> Array | None:
    """None unless the column has one number in each row."""
    try:
        values = read_column(table.column(name), name)
    except TypeError:
        return None
    if isinstance(values, Categories):
        return None
    matrix = values.matrix if isinstance(values, Buffers) else values.toarray()
    return np.asarray(matrix[:, 0]) if matrix.shape[1] == 1 else None


def with_columns(table: Table, names: list[str], **replaced: Any) -> Table:
    columns = {name: replaced[name] if name in replaced else table.column(name) for name in names}
    return Table(columns, lambda values: values, table.n_rows)


def repeated(level: Any, n_rows: int) -> Array:
    return np.full(n_rows, level, object if isinstance(level, str | bytes) else None)


def factor_in(encoding: Encoding, name: str) -> Variable | None:
    """The factor that the column is, if it is one; with a reference level if it has one."""
    own = [v for term in encoding.terms for v in _reading(term, name) if "column" in v.expression]
    factors = [variable for variable in own if variable.levels is not None]
    return max(factors, key=lambda variable: variable.reference is not None, default=None)


def changes(
    encoding: Encoding,
    table: Table,
    levels: dict[str, list[Any]],
    names: tuple[str, ...],
    held: Container[Any],
) -> Iterator[tuple[str, int | Change | None]]:
    """The name of each effect, with its column of the design if it has one to itself.

    Otherwise it comes with a change to the design, or with None if it has no slope. The `held`
    columns group the rows, so cannot move.
    """
    for name in (name for name in encoding.columns if name not in held):
        terms = [term for term in encoding.terms if any(_reading(term, name))]
        positions = [j for term in terms for j in encoding.positions[term.label]]
        match terms:
            case [Term(products=[[Variable(expression={"column": _}, levels=None)]])]:
                yield from ((names[j], j) for j in positions)
            case _:
                mover = _Mover(replace(encoding, terms=terms), table, name, positions)
                yield from mover.changes(levels.get(name))


def _reading(term: Term, name: str) -> Iterator[Variable]:
    return (v for product in term.products for v in product if name in columns_of(v.expression))


class _Mover:
    """Of one column, through the terms that read it. Those have `positions` in the design."""

    def __init__(self, terms: Encoding, table: Table, name: str, positions: list[int]) -> None:
        self.terms, self.table, self.name = terms, table, name
        self.columns, self.now = np.array(positions, np.intp), encode(terms, table)

    def changes(self, levels: list[Any] | None) -> Iterator[tuple[str, Change | None]]:
        label, reference = self.name, 0
        if factor := factor_in(self.terms, self.name):
            label, levels, reference = factor.label, factor.levels, factor.reference or 0
        if levels is None:
            yield label, self._slope()
            return
        is_switch = not factor and levels == [0, 1]
        before = self._at(repeated(levels[reference], self.table.n_rows))
        for level in levels[:reference] + levels[reference + 1 :]:
            after = self._at(repeated(level, self.table.n_rows))
            change = Change(self.columns, self.now, before, after) if before and after else None
            yield label if is_switch else f"{label}[T.{level}]", change

    def _slope(self) -> Change | None:
        own = (v for term in self.terms.terms for v in _reading(term, self.name))
        if any(map(_may_jump, own)) or (values := numbers_in(self.table, self.name)) is None:
            return None
        x = values.astype(np.float64)
        low, high = x - (steps := _steps(x)), x + steps
        if not ((before := self._at(low)) and (after := self._at(high))):
            return None
        return Change(self.columns, self.now, before, after, 1 / (high - low), 1 / STEP)

    def _at(self, values: Array) -> Any:
        """The terms' design; None if a value is outside a function's domain, as in sqrt(0 - h)."""
        try:
            table = with_columns(self.table, self.terms.columns, **{self.name: values})
            design = encode(self.terms, table)
            design.refuse_not_finite(None)
        except ValueError:
            return None
        return design


def _may_jump(variable: Variable) -> bool:
    calls = (node["call"] for node in nodes(variable.expression) if "call" in node)
    names = {getattr(function, "__name__", function) for function in calls}
    return variable.levels is not None or not JUMPS.isdisjoint(names)


def _steps(x: Floats) -> Floats:
    sizes = np.abs(x)
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
    sizes = np.where(sizes > 0, np.maximum(sizes, LEAST_SIZE * typical), SIZE_OF_ZERO * typical)
    steps = STEP * np.minimum(sizes, x.std() if np.ptp(x) else typical)
    return np.asarray(np.maximum(steps, LEAST_ROUNDINGS * np.spacing(sizes)))

"""What some rows show of each variable, in a form that can be merged with what others show."""

import re
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..._base.messages import quoted
from ..._problem.terms import Expression, columns_of
from .columns import Categories, Column
from .encoding import IN_A_FIT, has_gaps, read_values, refuse_gaps, used_codes
from .expressions import plain
from .settling import refuse_dependence, settle, settle_part
from .table import Table

MOST_LEVELS = 100  # of plain text that is nearly all distinct
NEARLY_ALL = 0.9
LEVELS_TRIED = 500  # evenly spaced, to see whether they are numbers
MOST_GATHERED = 2**20  # levels; with more, an ID is refused before it fills the memory
NUMBER = re.compile(r"\s*[-+]?(\d[\d,]*\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")


class Request(NamedTuple):
    """A variable, as a formula or a column's name asks for it."""

    label: str
    expression: Expression
    is_factor: bool = False  # whatever its values, as C() says
    contrasts: Any = None  # formulaic's
    levels: Any = None


class Numbers(NamedTuple):
    request: Request
    names: list[str]  # of its columns
    spans_constant: bool  # as a whole basis of splines does


class Levels(NamedTuple):
    request: Request
    used: dict[Any, None]
    orders: set[tuple[Any, ...]]  # that were declared
    is_declared: bool  # as a factor, rather than found in plain text
    n_rows: int

    def in_order(self) -> list[Any]:
        """Those in use: in the declared order, if the parts agree on one, or else sorted."""
        label, order = self.request.label, max(self.orders, key=len, default=())
        if self.request.levels is not None:
            listed = dict.fromkeys(plain(np.array(self.request.levels, object)).tolist())
            if unlisted := [level for level in self.used if level not in listed]:
                raise ValueError(
                    f"{label} has values that are not among its levels: {quoted(unlisted)}"
                )
            return [level for level in listed if level in self.used]
        self.refuse_unlikely()
        if order and all(_is_within(own, order) for own in self.orders):
            levels = list(filter(self.used.__contains__, order))
            if len(levels) == len(self.used):
                return levels
        try:
            return sorted(self.used)
        except TypeError:
            raise TypeError(
                f"the levels of {label} cannot be sorted: {quoted(self.used)}"
            ) from None

    def refuse_unlikely(self) -> None:
        """Plain text that is really numbers, perhaps with a few marks such as "n/a"; or an ID."""
        if self.is_declared:
            return
        name, count = self.request.label, len(self.used)
        tried = list(islice(self.used, 0, None, 1 + count // LEVELS_TRIED))
        stray = [level for level in tried if not NUMBER.fullmatch(str(level))]
        if tried and len(stray) <= (1 - NEARLY_ALL) * len(tried):
            beside = f", beside {quoted(stray)}" * bool(stray)
            raise TypeError(
                f"column {name!r} has numbers stored as text{beside}. Convert it to numbers; or, "
                "if they are labels, make it a categorical or use C()"
            )
        if count > max(MOST_LEVELS, NEARLY_ALL * self.n_rows):
            raise ValueError(
                f"column {name!r} has {count:,} distinct texts in {self.n_rows:,} rows, like an "
                "ID. Drop it; or, if it is meant as a factor, make it a categorical or use C()"
            )


type Census = dict[str, Numbers | Levels]  # by label


def take_census(
    requests: list[Request], table: Table, is_part: bool = False, remedy: str | None = IN_A_FIT
) -> tuple[Census, dict[str, Column]]:
    """With the variables' values. `remedy` is for any that is missing; with None, some may be."""
    census, values = {}, {}
    columns = list({k: None for request in requests for k in columns_of(request.expression)})
    for request in requests:
        try:
            census[request.label], values[request.label] = _observe(request, table, is_part)
        except ValueError:
            table.refuse_missing(columns, remedy or IN_A_FIT)
            raise
    if remedy:
        refuse_gaps(values, table, columns, remedy)
    return census, values


def merged(a: Census, b: Census) -> Census:
    return {label: _merged(a[label], b[label]) for label in a}


def _observe(request: Request, table: Table, is_part: bool) -> tuple[Numbers | Levels, Column]:
    label = request.label
    expression, result = (settle_part if is_part else settle)(request.expression, table, label)
    values = read_values(result, label, table.n_rows, request.is_factor)
    if "call" in expression and not has_gaps(values):
        refuse_dependence(expression, result, table, label)
    request = request._replace(expression=expression)
    if isinstance(values, Categories):
        used = dict.fromkeys(values.levels[used_codes(values)].tolist())
        orders = {tuple(values.levels.tolist())} if values.is_ordered else set()
        is_declared = request.is_factor or values.is_declared or "call" in expression
        return Levels(request, used, orders, is_declared, table.n_rows), values
    about = None if "column" in expression else getattr(result, "__formulaic_metadata__", None)
    width = getattr(values, "n_columns", 1)
    fields = list(result) if isinstance(result, dict) else about and about.column_names
    is_matrix = fields or width > 1 or getattr(result, "ndim", 1) == 2
    names = [f"{label}[{field}]" for field in fields or range(width)] if is_matrix else [label]
    return Numbers(request, names, bool(about and about.spans_intercept)), values


def _merged(a: Numbers | Levels, b: Numbers | Levels) -> Numbers | Levels:
    if isinstance(a, Levels) and isinstance(b, Levels):
        used, orders = a.used | b.used, a.orders | b.orders
        both = Levels(a.request, used, orders, a.is_declared or b.is_declared, a.n_rows + b.n_rows)
        if len(used) > MOST_GATHERED:
            both.refuse_unlikely()
        return both
    if a[1:] != b[1:]:
        raise TypeError(
            f"{a.request.label!r} must be of one kind throughout X: a number, a vector of one "
            "length, or a factor"
        )
    return a


def _is_within(part: tuple[Any, ...], whole: tuple[Any, ...]) -> bool:
    """Whether it is a subsequence."""
    rest = iter(whole)
    return part is whole or all(level in rest for level in part)

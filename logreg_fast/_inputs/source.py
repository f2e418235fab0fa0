"""How `infer` read its rows, so that a method can read them again in the same way."""

from typing import Any, NamedTuple

import numpy as np

from .._base.libraries import is_dask, row_index
from .._base.types import Array, Mask
from .arrays import check_aligned
lazy from .._problem.terms import Encoding, Expression, columns_of
lazy from .table.arguments import Arguments, read_arguments
lazy from .table.settling import settle
lazy from .table.table import Table
lazy from .variables import as_table, discrete_columns


class Rows(NamedTuple):
    """The complete ones, if the fit dropped the others."""

    X: Any  # under a formula, a `Table`
    y: Any
    others: dict[str, Any]  # the other arguments with a value for each row
    kept: Mask | None

    def names(self, given: Any, n_rows: int) -> Array:
        """Their labels in the pandas index of the X that was `given`, or else their positions."""
        if (index := row_index(given)) is None:
            return np.arange(n_rows) if self.kept is None else np.flatnonzero(self.kept)
        return index if self.kept is None else index[self.kept]  # type: ignore[no-any-return]


class Source(NamedTuple):
    missing: str
    classes: Any
    response: Expression | None  # a formula's left side
    named: dict[str, str]  # the arguments that named a column of a formula's frame
    levels: dict[str, list[Any]]  # of that frame's columns of text, or of zeros and ones

    def with_formula(self, read: Arguments, rows: dict[str, Any]) -> Source:
        """`rows` has the row arguments as the caller gave them."""
        named = {argument: name for argument, name in rows.items() if isinstance(name, str)}
        levels = {} if is_dask(read.X) else discrete_columns(read.X.table, read.X.columns)
        return self._replace(response=read.response, named=named, levels=levels)

    def read(self, encoding: Encoding | None, method: str, X: Any, y: Any, **others: Any) -> Rows:
        """An argument that is not given is the column that the fit named, if X has it."""
        if is_dask(X):
            raise TypeError(f"{method} needs X in memory, so does not take Dask collections")
        check_aligned(X=X, y=y, **others)
        if encoding and self.response:
            table = as_table(X, encoding)
            if y is not None:
                raise TypeError(f"the formula names the response, so {method} takes no y")
            return self._read_frame(encoding, self.response, table, others)
        if self.missing == "raise":
            return Rows(X, y, others, None)
        given = read_arguments(X, y, self.missing, **others)
        return Rows(given.X, given.y, dict(zip(others, given.others, strict=True)), given.kept)

    def named_in(self, table: Table, argument: str, given: Any) -> Any:
        """What was `given`, or the column that it names; by default, the one that the fit named."""
        if isinstance(given, str):
            table.require([given], f"{argument} names a column that the frame lacks")
            return table.column(given)
        name = self.named.get(argument)
        return table.column(name) if given is None and name in table.positions else given

    def labels(self, rows: Rows, method: str) -> Any:
        """The response, which a formula finds in the frame."""
        if self.response:
            rows.X.require(columns_of(self.response), f"{method} needs the frame that was fitted")
            return settle(self.response, rows.X, "the response")[1]
        if rows.y is None:
            raise TypeError(f"{method} needs y too, and the other row arguments that infer took")
        return rows.y

    def _read_frame(
        self, encoding: Encoding, response: Expression, table: Table, others: dict[str, Any]
    ) -> Rows:
        table.require(encoding.columns, "X's columns differ from those fitted")
        used = [*encoding.columns, *columns_of(response), *self.named.values()]
        columns = {name: table.column(name) for name in used if name in table.positions}
        others, kept = {k: self.named_in(table, k, given) for k, given in others.items()}, None
        if self.missing == "drop":
            each = {f"column {name!r}": values for name, values in columns.items()} | others
            complete = read_arguments(None, None, "drop", **each)
            taken, kept = complete.others, complete.kept
            others = dict(zip(others, taken[len(columns) :], strict=True))
            columns = dict(zip(columns, taken, strict=False))
        n_rows = table.n_rows if kept is None else int(kept.sum())
        return Rows(Table(columns, lambda values: values, n_rows), None, others, kept)

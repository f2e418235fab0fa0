"""From a table to a design, by an encoding."""

from collections.abc import Mapping
from functools import reduce
from itertools import groupby
from math import isfinite
from typing import Any

import numpy as np
lazy from scipy import sparse

from ..._base.libraries import is_a, is_sparse
from ..._base.messages import counted, described, quoted
from ..._base.types import Indices
from ..._native import core
from ..._problem.blocks import Buffers, Factor, code_type, exact_float, side_by_side
from ..._problem.design import Dense, Design, Matrix, Sparse
from ..._problem.terms import Encoding, Term, Variable
from .columns import Categories, Column, read_column, without_unused_levels
from .expressions import as_matrix, evaluate
from .table import Table, table_of

WIDE_VECTOR = 16  # numbers in a row, from which the dense kernels are the quicker
WIDE_ROW = 2**14  # columns, from which one row is sooner made sparse
IN_A_FIT = 'Fill them, or leave those rows out, as fit does with missing="drop"'
IN_A_PREDICTION = "A prediction drops no row: fill them, or leave those rows out"


def encode_any(encoding: Encoding, X: Any) -> Design:
    """From a frame, from one row as a dict or a pandas Series, or from one named column."""
    if is_a(X, "pandas", "Series") or is_a(X, "polars", "Series"):
        is_row = is_a(X, "pandas", "Series") and [str(X.name)] != encoding.columns
        X = X.to_dict() if is_row else X.to_frame()
    if isinstance(X, Mapping) and not is_sparse(X):
        return encode_row(encoding, X)
    if (table := table_of(X)) is None:
        raise TypeError(
            f"the model was fitted on a table, so X must be a frame or a dict with the columns "
            f"{quoted(encoding.columns)}, but is {described(X)}"
        )
    return encode(encoding, table)


def encode(encoding: Encoding, table: Table) -> Design:
    """New rows, as those that the encoding was learnt from."""
    table.require(encoding.columns, "X's columns differ from those fitted")
    values = {k: _read_variable(v, encoding, table) for k, v in encoding.variables.items()}
    refuse_gaps(values, table, encoding.columns, IN_A_PREDICTION)
    return design_of(encoding, values, table.n_rows)


def encode_row(encoding: Encoding, row: Mapping[Any, Any]) -> Design:
    """One row. If it is an ordinary one, this is many times sooner than `encode`."""
    entries: dict[int, float] = {}
    for name, first, places in encoding.plain_terms or [("", 0, {})]:
        value: Any = row.get(name)
        if places is None and type(value) in (float, int, bool) and isfinite(value):
            entries[first] = value
        elif places and type(value) in (str, int, bool) and value in places:
            if places[value] >= 0:
                entries[first + places[value]] = 1
        else:
            columns = {str(name): name for name in row}
            return encode(encoding, Table(columns, lambda key: np.fromiter([row[key]], object), 1))
    if (width := sum(encoding.widths)) > WIDE_ROW:
        arrays = np.array([*entries.values()], float), [*entries], [0, len(entries)]
        return Sparse(sparse.csr_array(arrays, shape=(1, width)))
    values = np.zeros((1, width))
    for place, value in entries.items():
        values[0, place] = value
    return Dense(values)


def read_numbers(table: Table) -> Design:
    """For a model of numeric columns. The core finds any NaN."""
    columns = {name: read_column(table.column(name), name) for name in table.positions}
    for name, values in columns.items():
        if isinstance(values, Categories):
            raise TypeError(f"{name!r} was fitted as numbers, but has text or categories")
    return joined(list(columns.values()), table.n_rows)


def _read_variable(variable: Variable, encoding: Encoding, table: Table) -> Column:
    label, is_factor = variable.label, variable.levels is not None
    try:
        result = evaluate(variable.expression, table)
    except Exception as error:
        table.refuse_missing(encoding.columns, IN_A_PREDICTION)
        raise ValueError(f"{label} cannot be computed: {error}") from error
    result = without_unused_levels(result) if is_factor else result
    values = read_values(result, label, table.n_rows, is_factor)
    if isinstance(values, Categories) and not is_factor:
        raise TypeError(f"{label!r} was fitted as numbers, but has text or categories here")
    width = variable.width + (variable.reference is not None)
    if isinstance(values, Buffers) and values.n_columns != width:
        if not table.n_rows:
            return Buffers([np.empty((0, width))])
        raise ValueError(
            f"{label!r} has {counted(values.n_columns, 'number')} in a row, but was fitted with "
            f"{width}" + ". A dict is one row: pass several as a frame" * (table.n_rows == 1)
        )
    return values


def read_values(result: Any, label: str, n_rows: int, as_factor: bool) -> Column:
    """Of an expression."""
    result = as_matrix(result)
    if np.isscalar(result) or not hasattr(result, "__len__") or len(result) != n_rows:
        raise ValueError(f"{label} must have a value for each row")
    return read_column(result, label, as_factor)


def refuse_gaps(values: dict[str, Column], table: Table, columns: list[str], remedy: str) -> None:
    """`values` are those of the variables, by label, and come from these `columns`."""
    for label, own in values.items():
        if has_gaps(own):
            table.refuse_missing(columns, remedy)
            raise ValueError(f"{label} is NaN or missing in some rows, where its columns are not")


def design_of(encoding: Encoding, values: dict[str, Column], n_rows: int) -> Design:
    blocks = [
        reduce(_product, [_block(variable, values[variable.label], term) for variable in product])
        for term in encoding.terms
        for product in term.products
    ]
    return joined(blocks, n_rows)


def joined(blocks: list[Design | Matrix], n_rows: int) -> Design:
    """Adjacent sparse matrices become one, and floats in long rows are dense designs."""
    parts: list[Design] = []
    for are_sparse, run in groupby(blocks, is_sparse):
        if are_sparse:
            matrix = sparse.hstack(list(run)).tocsr()
            parts.append(Sparse(matrix.astype(exact_float(matrix.dtype), copy=False)))
        else:
            parts += [Dense(part.matrix) if _is_dense(part) else part for part in run]
    return side_by_side(parts, n_rows)


def _is_dense(part: Design) -> bool:
    whole = isinstance(part, Buffers) and len(part.chunks) == 1 and part.n_columns >= WIDE_VECTOR
    return whole and core.reads_in_place(part.matrix)


def has_gaps(values: Column) -> bool:
    if isinstance(values, Categories):
        return bool(values.codes.min(initial=0) < 0)
    chunks = values.chunks if isinstance(values, Buffers) else [values.data]
    return any(chunk.dtype.kind == "f" and np.isnan(chunk.min(initial=0)) for chunk in chunks)


def used_codes(values: Categories) -> Indices:
    return np.flatnonzero(core.used_levels(values.codes, len(values.levels) or 1))


def _block(variable: Variable, values: Column, term: Term) -> Design | Matrix:
    if not isinstance(values, Categories):
        whole = variable.reference is None
        return values if whole else Buffers([values.matrix[:, 1:]])
    used, places = used_codes(values), np.full(len(values.levels) + 1, -1)
    places[used] = _places(variable, values.levels[used].tolist(), term.penalised)
    if variable.contrasts is not None:
        contrasts = np.reshape(variable.contrasts, (len(variable.places), variable.width))
        return Buffers([contrasts[places[values.codes]]])
    return Factor.recoded(values.codes, places, variable.width)


def _places(factor: Variable, levels: list[Any], is_penalised: bool) -> Any:
    if factor.reference in (None, 0) and levels == factor.levels:  # as in most fits
        return np.arange(len(levels)) - (factor.reference is not None)
    known = factor.places
    if unseen := [level for level in levels if level not in known]:
        _refuse_unseen(factor, unseen, is_penalised)
    return [known.get(level, -1) for level in levels]


def _refuse_unseen(variable: Variable, unseen: list[Any], is_penalised: bool) -> None:
    """Unless they are penalised, and of the same kind as the levels that were fitted."""
    are_text = {isinstance(level, str) for level in variable.places}
    if others := [level for level in unseen if isinstance(level, str) not in are_text]:
        raise TypeError(
            f"{variable.label!r} was fitted with levels such as {quoted(list(variable.places)[:1])}"
            f", but has {quoted(others)} here: convert it to the type that was fitted"
        )
    if not is_penalised:
        raise ValueError(
            f"{variable.label!r} has a level that the fit did not see: {quoted(unseen)}. Leave out "
            "its rows, or fit with a penalty, under which a new level has a coefficient of 0"
        )


def _product(a: Any, b: Any) -> Design | Matrix:
    """Each column of one times each of the other, with those of `a` changing fastest."""
    if isinstance(a, Factor) and isinstance(b, Factor):
        inner, outer, width = a.places, b.places, a.n_columns * b.n_columns
        codes = np.where((inner < 0) | (outer < 0), -1, outer * a.n_columns + inner)
        return Factor(codes.astype(code_type(width)), width)
    x, z = (own if is_sparse(own) else own.matrix for own in (a, b))
    if not (is_sparse(x) or is_sparse(z)):
        products = np.multiply(x[:, None, :], z[:, :, None], dtype=np.float64)
        return Buffers([products.reshape(len(x), x.shape[1] * z.shape[1])])
    x, z = (sparse.csr_array(own.astype(np.float64, copy=False)) for own in (x, z))
    entries = z.tocoo()
    pairs = x[entries.row].tocoo()  # a row of x for each entry of z
    at = entries.row[pairs.row], entries.col[pairs.row].astype(np.int64) * x.shape[1] + pairs.col
    shape = x.shape[0], x.shape[1] * z.shape[1]
    return sparse.csr_array((pairs.data * entries.data[pairs.row], at), shape=shape)

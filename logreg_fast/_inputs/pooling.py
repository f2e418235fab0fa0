"""One encoding for the problems of a batch, and each problem's share of it."""

from dataclasses import replace
from functools import reduce
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Array, Floats, Mask, Names
from .._problem.data import LocalData
from .._problem.design import Design
from .._problem.terms import Encoding, Term
from .frames import read_frame
from .table.census import merged, take_census
from .table.columns import Column
from .table.encoding import design_of, has_gaps
from .table.learning import encoding_of, is_plain, plain_formula
from .table.table import Table, has_only_numbers, missing_rows, table_of


class Pooled(NamedTuple):
    designs: list[Design]
    names: Names
    encoding: Encoding | None
    gaps: list[Array] | None  # if any row lacks a value: for each, that column's label, or None


def pool(frames: list[Any], model: Any, intercept: bool, penalty_factor: Any) -> Pooled | None:
    """Frames with the columns of `model`, which is one of them; None if those are plain numbers."""
    if has_only_numbers(model) or not isinstance(own := read_frame(model, None)[0], Table):
        return None
    formula = plain_formula(own)
    tables = [own if X is model else _table_like(own, X, i) for i, X in enumerate(frames)]
    if not all(table.n_rows for table in tables):
        raise ValueError("X has no rows")
    seen, values = zip(
        *(take_census(formula.requests, t, remedy=None) for t in tables), strict=True
    )
    is_whole = not any(has_gaps(column) for part in values for column in part.values())
    gaps = None if is_whole else list(map(_gaps, tables, values, strict=True))
    if gaps and all(map(all, gaps)):
        own.refuse_missing(own.positions, "No row is complete")
    names, encoding = encoding_of(formula, reduce(merged, seen), intercept, penalty_factor)
    designs = [design_of(encoding, v, t.n_rows) for v, t in zip(values, tables, strict=True)]
    return Pooled(designs, names or None, None if is_plain(encoding) else encoding, gaps)


def _table_like(model: Table, frame: Any, problem: int) -> Table:
    if (table := table_of(frame)) is None:
        raise TypeError(f"In problem {problem}: X must be a frame, since another has factors")
    table.require(model.positions, f"In problem {problem}: X's columns differ from the others'")
    return table


def _gaps(table: Table, values: dict[str, Column]) -> Array:
    gaps = np.full(table.n_rows, None)
    for name, own in values.items():
        if has_gaps(own):
            gaps[missing_rows(table.column(name))] = f"column {name!r}"
    return gaps


def with_own_levels(data: LocalData) -> LocalData:
    """Without the unpenalised levels that these rows lack, as `fit` would have read them.

    If the reference is one of those, the first level that is left takes its place.
    """
    assert data.encoding
    counts = data.layout.slopes(data.design.gram(None, None, 1, diagonal=True)[0])
    terms, kept = list(data.encoding.terms), np.ones(data.n_columns, bool)
    for k, (term, own) in enumerate(zip(terms, data.encoding.positions.values(), strict=True)):
        if not term.penalised and term.products[0][0].levels is not None:
            terms[k], kept[own] = _with_counted_levels(term, counts[own], data.n_rows)
    if kept.all():
        return data
    design = data.design.take_columns(np.flatnonzero(kept), data.n_threads)
    names = tuple(compress(data.names or (), kept)) or None
    return LocalData(design, data.response, names, data.n_threads, Encoding(terms))


def _with_counted_levels(term: Term, counts: Floats, n_rows: int) -> tuple[Term, Mask]:
    """A factor's term, and the columns that it keeps. `counts` has the rows in each."""
    [[factor]], kept = term.products, counts > 0
    present = kept.tolist()
    if factor.reference is not None:
        present.insert(0, has_reference := counts.sum() < n_rows)
        if not has_reference:
            kept[kept.argmax()] = False
    levels = list(compress(factor.levels or (), present))
    return replace(term, products=[[replace(factor, levels=levels, width=int(kept.sum()))]]), kept

"""One encoding for the problems of a batch, and each problem's share of it."""

from dataclasses import replace
from functools import reduce
from itertools import compress
from typing import Any

import numpy as np

from .._base.types import Floats, Mask
from .._problem.data import LocalData
from .._problem.terms import Encoding, Term
from .frames import read_frame
from .table.census import Census, Request, merged, take_census
from .table.columns import Categories, read_column
from .table.learning import encoding_of, plain_formula
from .table.table import Table, has_only_numbers, table_of

IN_A_BATCH = "Fill them, or leave those rows out"


def agree_on_frames(
    model: Any, frames: list[Any], intercept: bool, penalty_factor: Any
) -> tuple[tuple[str, ...], Encoding] | None:
    """The names and the encoding of frames with the columns of `model`; None for plain numbers."""
    if has_only_numbers(model) or not isinstance(table := read_frame(model, None)[0], Table):
        return None
    formula = plain_formula(table)
    if not any(_needs_encoding(table, name) for name in table.positions):
        return None
    census = reduce(merged, (_census(formula.requests, X, i) for i, X in enumerate(frames)))
    return encoding_of(formula, census, intercept, penalty_factor)


def _needs_encoding(table: Table, name: str) -> bool:
    column = read_column(table.column(name), name)
    return isinstance(column, Categories) or getattr(column, "n_columns", 1) > 1


def _census(requests: list[Request], frame: Any, problem: int) -> Census:
    try:
        if (table := table_of(frame)) is None:
            raise TypeError("X must be a frame, as the others have factors or vectors")
        table.require([own.label for own in requests], "X's columns differ from the others'")
        return take_census(requests, table, remedy=IN_A_BATCH)[0]
    except (TypeError, ValueError) as error:
        raise type(error)(f"In problem {problem}: {error}") from None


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

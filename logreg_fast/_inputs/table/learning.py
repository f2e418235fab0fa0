"""Learn an encoding from the rows that are fitted: levels, references and transforms' states."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..._base.libraries import is_a
from ..._base.types import Names
from ..._problem.design import Design
from ..._problem.terms import Encoding, Term, Variable, columns_of
from ..arrays import as_non_negative
from ..options import flag
from .census import Census, Levels, Numbers, Request, take_census
from .encoding import design_of
from .table import Table, refuse_repeats

type Coding = frozenset[tuple[str, bool]]  # variables' labels, and whether each has a reference

MAX_WIDTH = 2**24  # columns of one term


class Formula(NamedTuple):
    """Terms, and the table to learn them from. A plain frame has no `text`."""

    text: str | None
    terms: dict[str, list[Request]]
    intercept: bool
    table: Table

    @property
    def requests(self) -> list[Request]:
        return list({own.label: own for term in self.terms.values() for own in term}.values())

    @property
    def columns(self) -> list[str]:
        return list({name: None for own in self.requests for name in columns_of(own.expression)})


class Learnt(NamedTuple):
    whole: tuple[Variable, list[str]]  # with the names of its columns
    reduced: Callable[[], tuple[Variable, list[str]]] | None  # without the constant that it spans


def plain_formula(table: Table) -> Formula:
    """A term for each column."""
    return Formula(None, {k: [Request(k, {"column": k})] for k in table.positions}, True, table)


def learn(
    formula: Formula, intercept: bool, penalty_factor: Any
) -> tuple[Design, Names, Encoding | None]:
    """The design of the rows, its columns' names, and the encoding that makes others like it."""
    if not formula.table.n_rows:
        raise ValueError("X has no rows")
    census, values = take_census(formula.requests, formula.table)
    names, encoding = encoding_of(formula, census, intercept, penalty_factor)
    design = design_of(encoding, values, formula.table.n_rows)
    return design, names or None, None if is_plain(encoding) else encoding


def is_plain(encoding: Encoding) -> bool:
    """Whether it only lists columns of numbers, so that a model can do without it."""
    variables = encoding.variables.values()
    return not encoding.formula and all(v.levels is None and v.width == 1 for v in variables)


def encoding_of(
    formula: Formula, census: Census, intercept: bool, penalty_factor: Any
) -> tuple[tuple[str, ...], Encoding]:
    """With its columns' names. A term is penalised unless its `penalty_factor` is 0."""
    requests, unit = formula.terms, "term" if formula.text else "column"
    factors = 1 if penalty_factor is None else penalty_factor
    penalised = as_non_negative(factors, "penalty_factor", len(requests), unit) > 0
    learnt = {
        label: _learn_factor(seen) if isinstance(seen, Levels) else _learn_numbers(seen)
        for label, seen in census.items()
    }
    spanned: set[Coding] = {frozenset()} if flag(intercept, "intercept") else set()
    terms, names = [], []
    for (label, term), is_penalised in zip(requests.items(), penalised.tolist(), strict=True):
        own = {request.label: learnt[request.label] for request in term}
        products = []
        for coding in map(dict, _codings(own, set() if is_penalised else spanned, is_penalised)):
            coded = [
                v.reduced() if coding[k] and v.reduced else v.whole
                for k, v in own.items()
                if k in coding
            ]
            if (width := prod(variable.width for variable, _ in coded)) > MAX_WIDTH:
                raise ValueError(
                    f"{label} makes {width:,} columns, past the limit of {MAX_WIDTH:,}"
                )
            products.append([variable for variable, _ in coded])
            names += _product_names([own_names for _, own_names in coded])
        terms.append(Term(label, products, is_penalised))
    refuse_repeats(names)
    return tuple(names), Encoding(terms, formula.text)


def _product_names(names: list[list[str]]) -> list[str]:
    return names[0] if len(names) == 1 else [":".join(own[::-1]) for own in product(*names[::-1])]


def _codings(term: dict[str, Learnt], spanned: set[Coding], is_whole: bool) -> list[Coding]:
    """Those that add the term's span to what is `spanned`, and no column twice, as in patsy.

    A factor spans the constant and its contrasts. So a term spans a product for each subset of its
    factors; the new ones are kept, and those that differ by one factor are put together again.
    """
    choices = [(True, None) if v.reduced and not is_whole else (False,) for v in term.values()]
    parts = [
        frozenset((label, c) for label, c in zip(term, choice, strict=True) if c is not None)
        for choice in product(*choices)
    ]
    new = [part for part in parts if part not in spanned]
    spanned.update(new)
    return _merged(new)


def _merged(codings: list[Coding]) -> list[Coding]:
    kept: list[Coding] = []
    for coding in sorted(codings, key=len):
        for other in kept:
            match list(coding ^ other):
                case [(label, True)] if other < coding:
                    kept = _merged([*(c for c in kept if c != other), other | {(label, False)}])
                    break
        else:
            kept.append(coding)
    return kept


def _learn_numbers(seen: Numbers) -> Learnt:
    request, names = seen.request, seen.names
    whole = Variable(request.label, request.expression, len(names))

    def reduced() -> tuple[Variable, list[str]]:
        return replace(whole, width=len(names) - 1, reference=0), names[1:]

    return Learnt((whole, names), reduced if seen.spans_constant else None)


def _learn_factor(seen: Levels) -> Learnt:
    request, label, levels = seen.request, seen.request.label, seen.in_order()
    whole = Variable(label, request.expression, len(levels), levels)

    def reduced() -> tuple[Variable, list[str]]:
        if request.contrasts is None:
            names = [f"{label}[T.{level}]" for level in levels[1:]]
            return replace(whole, width=len(names), reference=0), names
        return _with_contrasts(whole, levels, request.contrasts)

    return Learnt((whole, [f"{label}[{level}]" for level in levels]), reduced)


def _with_contrasts(
    whole: Variable, levels: list[Any], contrasts: Any
) -> tuple[Variable, list[str]]:
    contrasts = contrasts() if isinstance(contrasts, type) else contrasts
    if not is_a(contrasts, "formulaic.transforms.contrasts", "Contrasts"):
        raise TypeError(
            f"the contrasts in {whole.label} must be one of formulaic's, such as contr.sum"
        )
    fields = list(contrasts.get_coding_column_names(levels))
    form = contrasts.get_factor_format(levels)
    names = [form.format(name=whole.label, field=field) for field in fields]
    if is_a(contrasts, "formulaic.transforms.contrasts", "TreatmentContrasts"):
        reference = levels.index(contrasts.get_drop_field(levels, reduced_rank=False))
        return replace(whole, width=len(names), reference=reference), names
    matrix = np.asarray(contrasts.get_coding_matrix(levels), np.float64)
    return replace(whole, width=len(names), contrasts=matrix.tolist()), names

"""Learn an encoding from the rows that are fitted: levels, references and transforms' states."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..._base.libraries import is_a
from ..._base.messages import quoted
from ..._base.types import Mask, Names
from ..._problem.design import Design
from ..._problem.terms import Encoding, Expression, Term, Variable, columns_of, nodes
from .columns import Categories, Column
from .encoding import IN_A_FIT, design_of, has_gaps, read_values, used_codes
from .expressions import as_matrix, call, evaluate, plain
from .table import Table, refuse_repeats

type Coding = frozenset[tuple[str, bool]]  # variables' labels, and whether each has a reference

MAX_WIDTH = 2**24  # columns of one term
MOST_LEVELS = 100  # of plain text that is nearly all distinct
NEARLY_ALL = 0.9
ROWS_TRIED = 20  # alone, to see that a function treats each row by itself
NUMBER = re.compile(r"\s*[-+]?(\d[\d,]*\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")


class Request(NamedTuple):
    """A variable, as a formula or a column's name asks for it."""

    label: str
    expression: Expression
    is_factor: bool = False  # whatever its values, as C() says
    contrasts: Any = None  # formulaic's
    levels: Any = None


class Formula(NamedTuple):
    """Terms, and the table to learn them from. A plain frame has no `text`."""

    text: str | None
    terms: dict[str, list[Request]]
    intercept: bool
    table: Table

    @property
    def columns(self) -> list[str]:
        requests = (request for term in self.terms.values() for request in term)
        return list({name: None for own in requests for name in columns_of(own.expression)})


class Learnt(NamedTuple):
    values: Column
    whole: tuple[Variable, list[str]]  # with the names of its columns
    reduced: Callable[[], tuple[Variable, list[str]]] | None  # without the constant that it spans


def plain_formula(table: Table) -> Formula:
    """A term for each column."""
    return Formula(None, {k: [Request(k, {"column": k})] for k in table.positions}, True, table)


def learn(formula: Formula, intercept: bool, penalised: Mask) -> tuple[Design, Names, Encoding]:
    """The design of the rows, its columns' names, and the encoding that makes others like it."""
    requests, table = formula.terms, formula.table
    distinct = {request.label: request for term in requests.values() for request in term}
    try:
        learnt = {label: _learn_variable(request, table) for label, request in distinct.items()}
    except ValueError:
        table.refuse_missing(formula.columns, IN_A_FIT)
        raise
    spanned: set[Coding] = {frozenset()} if intercept else set()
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
    encoding = Encoding(terms, formula.text)
    values = {label: variable.values for label, variable in learnt.items()}
    return design_of(encoding, values, table, IN_A_FIT), tuple(names), encoding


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


def _learn_variable(request: Request, table: Table) -> Learnt:
    label = request.label
    expression, result = settle(request.expression, table, label)
    values = read_values(result, label, table.n_rows, request.is_factor)
    if any(map(_may_span_rows, nodes(expression))) and not has_gaps(values):
        _refuse_dependence(expression, result, table, label)
    if isinstance(values, Categories):
        return _learn_factor(request._replace(expression=expression), values)
    about = getattr(result, "__formulaic_metadata__", None)
    width = values.n_columns if hasattr(values, "n_columns") else 1
    fields = list(result) if isinstance(result, dict) else about and about.column_names
    is_matrix = fields or width > 1 or np.ndim(result) == 2
    names = [f"{label}[{field}]" for field in fields or range(width)] if is_matrix else [label]
    whole = Variable(label, expression, width)
    reduced = replace(whole, width=width - 1, reference=0), names[1:]
    return Learnt(
        values, (whole, names), (lambda: reduced) if about and about.spans_intercept else None
    )


def _learn_factor(request: Request, values: Categories) -> Learnt:
    label, levels = request.label, _levels(request, values)
    if not (request.is_factor or values.is_declared) and "column" in request.expression:
        refuse_unlikely_factor(label, levels, len(values.codes))
    whole = Variable(label, request.expression, len(levels), levels)

    def reduced() -> tuple[Variable, list[str]]:
        if request.contrasts is None:
            names = [f"{label}[T.{level}]" for level in levels[1:]]
            return replace(whole, width=len(names), reference=0), names
        return _with_contrasts(whole, levels, request.contrasts)

    return Learnt(values, (whole, [f"{label}[{level}]" for level in levels]), reduced)


def _levels(request: Request, values: Categories) -> list[Any]:
    """Those in use, in their declared order or else sorted."""
    used = dict.fromkeys(values.levels[used_codes(values)].tolist())
    if request.levels is not None:
        if unlisted := [level for level in used if level not in request.levels]:
            raise ValueError(
                f"{request.label} has values that are not among its levels: {quoted(unlisted)}"
            )
        return [
            level
            for level in dict.fromkeys(plain(np.array(request.levels, object)).tolist())
            if level in used
        ]
    try:
        return list(used) if values.is_ordered else sorted(used)
    except TypeError:
        raise TypeError(f"the levels of {request.label} cannot be sorted: {quoted(used)}") from None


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


def refuse_unlikely_factor(name: str, levels: list[Any], n_rows: int) -> None:
    """Plain text that is really numbers, perhaps with a few marks such as "n/a"; or an ID."""
    allowed = (1 - NEARLY_ALL) * len(levels)
    words: Iterator[Any] = (level for level in levels if not NUMBER.fullmatch(str(level)))
    stray = [word for word, _ in zip(words, range(int(allowed) + 1), strict=False)]
    if levels and len(stray) <= allowed:
        raise TypeError(
            f"column {name!r} has numbers stored as text{f', beside {quoted(stray)}' * bool(stray)}"
            ". Convert it to numbers; or, if they are labels, make it a categorical or use C()"
        )
    if len(levels) > max(MOST_LEVELS, NEARLY_ALL * n_rows):
        raise ValueError(
            f"column {name!r} has {len(levels):,} distinct texts in {n_rows:,} rows, like an ID. "
            "Drop it; or, if it is meant as a factor, make it a categorical or use C()"
        )


def settle(expression: Expression, table: Table, label: str) -> tuple[Expression, Any]:
    """Evaluate it, and fix what it takes from all the rows, so that each then stands alone.

    A transform keeps its state, and a summary such as x.mean() becomes a constant.
    """
    if "column" in expression:
        return expression, table.column(expression["column"])
    if "value" in expression:
        return {"value": _as_data(expression["value"])}, _as_data(expression["value"])
    args = [settle(arg, table, label) for arg in expression["args"]]
    keywords = {name: settle(arg, table, label) for name, arg in expression["keywords"].items()}
    values = {name: value for name, (_, value) in keywords.items()}
    try:
        result = call(expression["call"], [value for _, value in args], values)
    except Exception as error:
        raise ValueError(f"{label} cannot be computed: {error}") from error
    if np.isscalar(result) or (np.ndim(result) == 1 and len(result) != table.n_rows):
        return settle({"value": result}, table, label)
    settled = {name: arg for name, (arg, _) in keywords.items()}
    if "_state" in values:
        settled["_state"] = {"value": _as_data(values["_state"])}
    return expression | {"args": [arg for arg, _ in args], "keywords": settled}, result


def _refuse_dependence(expression: Expression, result: Any, table: Table, label: str) -> None:
    """A rank, a lag or a cut into equal parts would give a row another value in a prediction."""
    rows = np.arange(table.n_rows)[: 0 : -max(2, table.n_rows // ROWS_TRIED)]
    columns = {name: plain(table.column(name))[rows] for name in columns_of(expression)}
    whole = np.asarray(as_matrix(result))[rows]
    with suppress(Exception):
        again = np.asarray(as_matrix(evaluate(expression, Table(columns, lambda c: c, len(rows)))))
        is_float = whole.dtype.kind == "f"
        if np.allclose(again, whole, 1e-9, 0, True) if is_float else np.array_equal(again, whole):
            return
    raise ValueError(
        f"in {label}, a row's value depends on the other rows, so no prediction could repeat it. "
        "Add it to the frame as a column"
    )


def _may_span_rows(node: Expression) -> bool:
    """Whether it calls the caller's own function, or does arithmetic with a list."""
    has_list = any(isinstance(arg.get("value"), list) for arg in node.get("args", ()))
    return has_list or not isinstance(node.get("call", ""), str)


def _as_data(value: Any) -> Any:
    """As JSON holds it, where it can."""
    if isinstance(value, dict):
        own = {key: _as_data(item) for key, item in value.items()}
        is_list = own and own.keys() == set(range(len(own)))
        return [own[k] for k in range(len(own))] if is_list else own
    if isinstance(value, list | tuple):
        return list(map(_as_data, value))
    is_array = isinstance(value, np.ndarray | np.generic) or is_a(value, "pandas", "Series")
    return value.tolist() if is_array else value

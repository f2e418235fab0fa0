"""The saved form of a model's levels and transforms. Nothing in it is text to be evaluated."""

from math import isfinite
from typing import Any

lazy from .._inputs.table.expressions import FUNCTIONS, STATEFUL
lazy from .._problem.terms import Encoding, Expression, Term, Variable, nodes

type Record = dict[str, Any] | None

VARIABLE_FIELDS = "label", "expression", "width", "levels", "reference", "contrasts"


def encoding_record(encoding: Encoding | None) -> Record:
    if encoding is None:
        return None
    terms = [
        {"label": term.label, "penalised": term.penalised, "products": _products(term)}
        for term in encoding.terms
    ]
    return {"formula": encoding.formula, "terms": terms}


def _products(term: Term) -> list[list[dict[str, Any]]]:
    return [[{k: getattr(v, k) for k in VARIABLE_FIELDS} for v in own] for own in term.products]


def read_encoding(record: Record, n_columns: int | None = None) -> Encoding | None:
    if record is None:
        return None
    terms = [
        Term(
            str(term["label"]),
            [list(map(_variable, own)) for own in term["products"]],
            bool(term["penalised"]),
        )
        for term in record["terms"]
    ]
    encoding = Encoding(terms, record["formula"])
    if n_columns not in (None, sum(encoding.widths)):
        raise ValueError("its terms do not match its coefficients")
    return encoding


def _variable(fields: dict[str, Any]) -> Variable:
    variable = Variable(**fields)
    _check(variable.expression)
    levels, contrasts = variable.levels, variable.contrasts
    sound = type(variable.label) is str and type(variable.width) is int and variable.width >= 0
    if contrasts is not None:
        sound &= [len(row) for row in contrasts] == [variable.width] * len(variable.places)
    elif levels is not None:
        sound &= (
            len(variable.places) == len(levels) == variable.width + (variable.reference is not None)
        )
    if not sound:
        raise ValueError(f"its variable {variable.label!r} is damaged")
    return variable


def _check(expression: Expression) -> None:
    """Only a pickle can hold a function itself. A name must be one of ours."""
    for node in nodes(expression):
        match node:
            case {"column": str(), **rest} | {"value": _, **rest} if not rest:
                continue
            case {"call": function, "args": list(), "keywords": dict(), **rest} if not rest:
                if callable(function) or function in (*FUNCTIONS, *STATEFUL):
                    continue
        raise ValueError("its terms name a function that is not known, or are damaged")


def refuse_unsaved(record: Record) -> None:
    """Refuse what JSON cannot hold, or would give back as something else."""
    for term in record["terms"] if record else ():
        if not _is_data(term):
            raise TypeError(
                f"{term['label']} cannot be saved: pickle the model instead. A saved model holds "
                "arithmetic, I, log, exp, sqrt, C, center, scale, poly, bs and cr, and levels that "
                "are text or numbers"
            )


def _is_data(value: Any) -> bool:
    if type(value) is dict:
        return all(type(key) is str and _is_data(item) for key, item in value.items())
    if type(value) is list:
        return all(map(_is_data, value))
    return (
        value is None
        or type(value) in (str, int, bool)
        or (type(value) is float and isfinite(value))
    )

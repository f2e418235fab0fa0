"""The saved form of a model's levels and transforms. Nothing in it is text to be evaluated."""

from datetime import date, datetime
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
lazy import pandas as pd

from .._base.libraries import is_a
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
    return [list(map(_fields, product)) for product in term.products]


def _fields(variable: Variable) -> dict[str, Any]:
    return {name: getattr(variable, name) for name in VARIABLE_FIELDS} | {
        "levels": variable.levels and list(map(level_record, variable.levels))
    }


def level_record(level: Any) -> Any:
    """An interval or a date as data, if that gives it back. Any other level is left as it is."""
    record: dict[str, Any]
    if type(level) is str:
        return level
    if isinstance(level, np.datetime64) and level == (rounded := level.astype("M8[us]")):
        level = rounded.item()
    if is_a(level, "pandas", "Interval") and isinstance(level.left, Real):
        record = {"interval": [str(level.left), str(level.right), level.closed]}
    elif is_a(level, "pandas", "Period"):
        record = {"period": [str(level.start_time), level.freqstr]}
    elif isinstance(level, date):
        record = {"time" if isinstance(level, datetime) else "date": level.isoformat()}
    else:
        return level
    return record if read_level(record) == level else level


def read_level(record: Any) -> Any:
    match record:
        case {"interval": [str(left), str(right), str(closed)]}:
            return pd.Interval(float(left), float(right), closed)
        case {"period": [str(start), str(frequency)]}:
            return pd.Period(start, frequency)
        case {"time": str(text)}:
            return datetime.fromisoformat(text)
        case {"date": str(text)}:
            return date.fromisoformat(text)
    return record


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
    has_empty_product = any([] in term.products for term in terms)
    if has_empty_product or n_columns not in (None, sum(encoding.widths)):
        raise ValueError("its terms do not match its coefficients")
    return encoding


def _variable(fields: dict[str, Any]) -> Variable:
    if (levels := fields["levels"]) is not None:
        levels = list(map(read_level, levels))
    variable = Variable(**fields | {"levels": levels})
    _check(variable.expression)
    if not _is_sound(variable):
        raise ValueError(f"its variable {variable.label!r} is damaged")
    return variable


def _is_sound(variable: Variable) -> bool:
    width, levels, reference = variable.width, variable.levels, variable.reference
    if type(variable.label) is not str or type(width) is not int or width < 0:
        return False
    if reference is not None and (type(reference) is not int or not 0 <= reference <= width):
        return False
    if levels is None:
        return variable.contrasts is None
    if None in (distinct := set(levels)) or len(distinct) < len(levels):
        return False
    if variable.contrasts is None:
        return len(levels) == width + (reference is not None)
    matrix = np.array(variable.contrasts, np.float64)
    return matrix.shape == (len(levels), width) and bool(np.isfinite(matrix).all())


def _check(expression: Expression) -> None:
    """Only a pickle can hold a function itself. A name must be one of ours."""
    for node in nodes(expression):
        match node:
            case {"column": str(), **rest} | {"value": _, **rest} if not rest:
                continue
            case {"call": function, "args": list(), "keywords": dict(named), **rest} if not rest:
                if callable(function) or function in (STATEFUL if "_state" in named else FUNCTIONS):
                    continue
        raise ValueError("its terms name a function that is not known, or are damaged")


def refuse_unsaved(record: Record) -> None:
    """Refuse what JSON cannot hold, or would give back as something else."""
    for term in record["terms"] if record else ():
        if not is_data(term):
            raise TypeError(
                f"{term['label']} cannot be saved: pickle the model instead. A saved model holds "
                "arithmetic, I, log, exp, sqrt, C, center, scale, poly, bs and cr, and levels that "
                "are text, numbers, intervals or dates"
            )


def is_data(value: Any) -> bool:
    if type(value) is dict:
        return all(type(key) is str and is_data(item) for key, item in value.items())
    if type(value) is list:
        return all(map(is_data, value))
    return (
        value is None
        or type(value) in (str, int, bool)
        or (type(value) is float and isfinite(value))
    )

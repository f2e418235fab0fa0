"""From a formula, which formulaic parses, to terms whose variables are trees of data."""

import ast
import builtins
import operator
import sys
from collections import ChainMap
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import formulaic
import numpy as np
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names
from scipy.special import exp10

from ..._base.public import PACKAGE
from ..._problem.terms import Expression, columns_of
from .census import Request
from .expressions import FUNCTIONS, SIDE_BY_SIDE, STATEFUL, call
from .learning import Formula
from .table import Table

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.BitAnd: "logical_and",
    ast.BitOr: "logical_or",
    ast.Invert: "logical_not",
}
KEPT_FORMULAS = 16
C_OPTIONS = "contrasts", "levels"
# formulaic's own exp10 is x**10
KNOWN = TRANSFORMS | {"exp10": exp10, "sqrt": np.sqrt, "abs": np.abs}
NAMED = [
    *((name, getattr(np, name)) for name in FUNCTIONS),
    *((name, TRANSFORMS[name]) for name in STATEFUL),
]


@lru_cache(KEPT_FORMULAS)
def _parsed(text: str, available: tuple[str, ...]) -> Any:
    """To parse takes as long as a small fit, and a bootstrap asks for one formula many times."""
    return formulaic.Formula(text, _context={"__formulaic_variables_available__": list(available)})


def parse(text: str, table: Table, others: list[str]) -> tuple[Formula, Expression]:
    """Its right side, and its response. A `.` leaves out the columns in `others`."""
    available = tuple(name for name in table.positions if name not in others)
    try:
        parsed: Any = _parsed(text, available)
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"the formula {text!r} cannot be parsed: {error}") from None
    sides = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    if not all(isinstance(side, formulaic.SimpleFormula) for side in sides) or (
        {len(term.factors) for term in parsed.lhs} != {1} or len(parsed.lhs) == 2
    ):
        raise ValueError(
            f"the formula must be like 'y ~ a + b', with one response, but is {text!r}. "
            "For counts, write 'successes ~ ...' and pass trials or, for three or more classes, "
            "'a + b + c ~ ...'"
        )
    reader = Reader(table, _callers_variables())
    terms = {str(t): list(map(reader.request, t.factors)) for t in parsed.rhs if str(t) != "1"}
    each = {str(term): reader.request(term.factors[0]).expression for term in parsed.lhs}
    several = {"call": SIDE_BY_SIDE, "args": [], "keywords": each}
    response = several if len(each) > 1 else next(iter(each.values()))
    return Formula(text, terms, len(terms) < len(parsed.rhs), table), response


def _callers_variables() -> Mapping[str, Any]:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == PACKAGE:
        frame = frame.f_back
    return ChainMap(frame.f_locals, frame.f_globals, vars(builtins))


class Reader:
    """A name is a column, or else one of the caller's variables, whose value is taken now."""

    def __init__(self, table: Table, variables: Mapping[str, Any]) -> None:
        self.table, self.variables = table, variables
        self.aliases: dict[str, str] = {}  # of the names between backticks

    def request(self, factor: Any) -> Request:
        label, method = factor.expr, factor.eval_method.value
        if method == "lookup":
            return Request(label, self._column(label))
        if method == "literal":
            raise ValueError(f"the formula has the constant {label} in a term: put it inside I()")
        code = sanitize_variable_names(label, dict.fromkeys(self.table.positions), self.aliases)
        match ast.parse(code, mode="eval").body:
            case ast.Call(ast.Name("C"), [values, *args], keywords):
                options = dict(zip(C_OPTIONS, map(self._constant, args), strict=False))
                options |= {str(k.arg): self._constant(k.value) for k in keywords}
                if len(args) > len(C_OPTIONS) or options.keys() - C_OPTIONS:
                    raise ValueError(f"C() takes a column, contrasts and levels, but is {label}")
                request = Request(label, self._read(values), True, **options)
            case tree:
                request = Request(label, self._read(tree))
        if not columns_of(request.expression):
            raise ValueError(f"{label} uses none of the frame's columns")
        return request

    def _column(self, name: str) -> Expression:
        self.table.require([name], "the formula names a column that the frame lacks")
        return {"column": name}

    def _read(self, node: ast.expr) -> Expression:
        match node:
            case ast.Name() | ast.Attribute() if self._name(node) in self.table.positions:
                return {"column": self._name(node)}
            case ast.Name(name) if name in self.variables or name in KNOWN:
                return {"value": self.variables.get(name, KNOWN.get(name))}
            case ast.Name():
                return self._column(self._name(node))
            case ast.Constant(value):
                return {"value": value}
            case ast.List(items) | ast.Tuple(items):
                return {"value": list(map(self._constant, items))}
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return self._call(OPERATORS[type(op)], self._read(operand))
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if type(op) in OPERATORS:
                return self._call(OPERATORS[type(op)], self._read(a), self._read(b))
            case ast.Attribute(owner, name):
                return self._call(operator.attrgetter(name), self._read(owner))
            case ast.Subscript(owner, key):
                return self._call(operator.getitem, self._read(owner), self._read(key))
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                return self._column(name)
            case ast.Call(ast.Name("I" | "C"), [inner], []):
                return self._read(inner)
            case ast.Call():
                return self._read_call(node)
        raise ValueError(
            f"the formula cannot hold {ast.unparse(node)!r}: add it to the frame as a column"
        )

    def _read_call(self, node: ast.Call) -> Expression:
        args = list(map(self._read, node.args))
        keywords = {str(keyword.arg): self._read(keyword.value) for keyword in node.keywords}
        match node.func:
            case ast.Name(name) if name in KNOWN or name in self.variables:
                function = {"value": KNOWN[name] if name in KNOWN else self.variables[name]}
            case ast.Name(name):
                remedy = ": pass offset=... instead" * (name == "offset")
                raise ValueError(f"the formula calls {name}, which is not defined{remedy}")
            case other:
                function = self._read(other)
        if "value" not in function:  # a method of a column
            return self._call(operator.call, function, *args, **keywords)
        own = function["value"]
        if getattr(own, "__is_stateful_transform__", False):
            keywords["_state"] = {"value": {}}
        if own is TRANSFORMS["bs"]:  # by default it raises for a new value outside the old range
            keywords.setdefault("extrapolation", {"value": "extend"})
        return self._call(next((k for k, v in NAMED if v is own), own), *args, **keywords)

    def _call(
        self, function: str | Callable[..., Any], /, *args: Expression, **keywords: Expression
    ) -> Expression:
        if any("value" not in arg for arg in (*args, *keywords.values())):
            return {"call": function, "args": list(args), "keywords": keywords}
        values = {name: arg["value"] for name, arg in keywords.items()}
        if isinstance(function, str):
            return {"value": call(function, [arg["value"] for arg in args], values)}
        return {"value": function(*(arg["value"] for arg in args), **values)}

    def _constant(self, node: ast.expr) -> Any:
        if "value" not in (expression := self._read(node)):
            raise ValueError(f"{ast.unparse(node)} must not depend on a column here")
        return expression["value"]

    def _name(self, node: ast.expr) -> str:
        name = ast.unparse(node)
        return self.aliases.get(name, name)

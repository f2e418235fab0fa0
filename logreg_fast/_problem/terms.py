"""How a table's columns become a design's, as data that a model keeps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import prod
from typing import Any

# {"column": name}, {"value": constant}, or {"call": function, "args": [...], "keywords": {...}}
type Expression = dict[str, Any]


@dataclass(frozen=True)
class Variable:
    """A factor, if it has `levels`; or else numbers. It makes `width` columns."""

    label: str
    expression: Expression
    width: int
    levels: list[Any] | None = None
    reference: int | None = None  # the position of the level, or of the column, that is left out
    contrasts: list[list[float]] | None = None  # for each level, its values in place of indicators

    @cached_property
    def places(self) -> dict[Any, int]:
        """Each level's column, or its row of `contrasts`; -1 for the reference."""
        levels = list(self.levels or ())
        left_out = {} if self.reference is None else {levels.pop(self.reference): -1}
        return dict(zip(levels, range(len(levels)), strict=True)) | left_out


@dataclass(frozen=True)
class Term:
    """Its columns are those of each product in turn, whose first variable changes fastest."""

    label: str
    products: list[list[Variable]]
    penalised: bool  # so it keeps every level, and an unseen one has a coefficient of 0

    @property
    def width(self) -> int:
        return sum(prod(variable.width for variable in product) for product in self.products)


@dataclass(frozen=True)
class Encoding:
    """`formula` is only ever shown."""

    terms: list[Term]
    formula: str | None = None

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """By label. One that is in several products may have a reference in only some."""
        return {v.label: v for term in self.terms for product in term.products for v in product}

    @cached_property
    def columns(self) -> list[str]:
        """Those of the table that the terms read."""
        return list({k: None for v in self.variables.values() for k in columns_of(v.expression)})

    @cached_property
    def widths(self) -> list[int]:
        return [term.width for term in self.terms]

    @cached_property
    def positions(self) -> dict[str, range]:
        """Of each term's columns in the design."""
        ends = accumulate(self.widths)
        return {t.label: range(end - t.width, end) for t, end in zip(self.terms, ends, strict=True)}

    @cached_property
    def plain_terms(self) -> list[tuple[str, int, dict[Any, int] | None]] | None:
        """If each term is just a number or a factor: its column, first position and places."""
        found: list[tuple[str, int, dict[Any, int] | None]] = []
        for term, positions in zip(self.terms, self.positions.values(), strict=True):
            match term.products:
                case [[Variable(expression={"column": name}, levels=None, width=1)]]:
                    found.append((name, positions.start, None))
                case [
                    [Variable(expression={"column": name}, levels=list(), contrasts=None) as own]
                ]:
                    found.append((name, positions.start, own.places))
                case _:
                    return None
        return found


def nodes(expression: Expression) -> Iterator[Expression]:
    yield expression
    for child in (*expression.get("args", ()), *expression.get("keywords", {}).values()):
        yield from nodes(child)


def columns_of(expression: Expression) -> list[str]:
    return [node["column"] for node in nodes(expression) if "column" in node]

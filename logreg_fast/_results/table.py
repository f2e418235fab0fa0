"""Tables of statistics: as text, as HTML and as a data frame."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import FrozenInstanceError
from html import escape
from typing import Any, NamedTuple, Self

import numpy as np
lazy import pandas as pd

from .._base.public import public
from .._base.types import Floats
from .fitted import ReadOnly

LEAST_P_VALUE = 1e-300  # a little below this, the tail underflows
MOST_ROWS, ROWS_AT_EACH_END = 60, 5  # that a table of observations shows
NUMBER = "#.5g"
# Every column that a table may have, in order, with its heading and its format
COLUMNS = {
    "estimate": ("estimate", NUMBER),
    "std_error": ("std error", NUMBER),
    "z": ("{z}", ".2f"),
    "statistic": ("{statistic}", NUMBER),
    "df": ("df", "d"),
    "p_value": ("p-value", "#.3g"),
    "lower": ("lower {level}", NUMBER),
    "upper": ("upper {level}", NUMBER),
    "odds_ratio": ("odds ratio", NUMBER),
    "odds_ratio_lower": ("lower {level}", NUMBER),
    "odds_ratio_upper": ("upper {level}", NUMBER),
    "deviance_residual": ("deviance residual", NUMBER),
    "pearson_residual": ("Pearson residual", NUMBER),
    "leverage": ("leverage", NUMBER),
    "cooks_distance": ("Cook's distance", NUMBER),
}


@public
class Table(ReadOnly):
    """Statistics, with an array for each column. It is immutable, and prints as a table.

    The arrays' last axis has the `names` and, unless `classes` is None, their first has those.
    Intervals are at the confidence `level`.
    """

    names: Sequence[Any]
    classes: tuple[Any, ...] | None
    level: float
    _df: int | None = None  # of t and F tests; None for z and chi-squared tests
    _title = "Average marginal effects on the probability"
    _unit = "term"  # what has the names

    def __init__(self, **attributes: Any) -> None:
        vars(self).update(attributes)
        self.__post_init__()

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def to_frame(self) -> Any:
        """A pandas frame, indexed by name, or by class and name."""
        index = pd.Index(self.names, name=self._unit)
        if self.classes is not None:
            index = pd.MultiIndex.from_product([self.classes, index], names=["class", self._unit])
        return pd.DataFrame({k: values.ravel() for k, values in self._arrays.items()}, index=index)

    def __repr__(self) -> str:
        rows = [list(map(_printable, row)) for row in self._rows()]
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        heading, *lines = (_line(row, widths, len(self._arrays)) for row in rows)
        rule, (title, *notes) = "-" * len(heading), self._captions()
        return "\n".join([_printable(title), rule, heading, rule, *lines, rule, *notes])

    def _repr_html_(self) -> str:
        (heading, *rows), (title, *notes) = self._rows(), map(escape, self._captions())
        n = len(heading) - len(self._arrays)
        body = "".join(f"<tr>{_cells('th', row[:n])}{_cells('td', row[n:])}</tr>\n" for row in rows)
        return (
            f'<table class="tex2jax_ignore mathjax_ignore">\n<caption>{title}</caption>\n'
            f"<thead><tr>{_cells('th', heading)}</tr></thead>\n<tbody>\n{body}</tbody>\n"
            f"</table>\n<p>{'<br>'.join(notes)}</p>"
        )

    @property
    def _arrays(self) -> dict[str, Floats]:
        return {name: vars(self)[name] for name in COLUMNS if name in vars(self)}

    def _captions(self) -> list[str]:
        """The title, then any notes."""
        notes = [] if self._df is None else [f"{self._df:,} residual degrees of freedom"]
        return [self._title, *notes]

    def _reason(self, index: tuple[int, ...]) -> str:
        """Why that row's first column has no finite value."""
        return "undefined"

    def _rows(self) -> Iterator[list[str]]:
        """The heading, then a row for each name. The middle of many observations is left out."""
        z, statistic = ("z", "chi-squared") if self._df is None else ("t", "F")
        words = {"z": z, "statistic": statistic, "level": f"{100 * self.level:.10g}%"}
        labels = ["class"] * (self.classes is not None) + [self._unit]
        yield (heading := [*labels, *(COLUMNS[name][0].format(**words) for name in self._arrays)])
        if self._unit == "row" and (n := len(self.names)) > MOST_ROWS:
            yield from (self._row((i,)) for i in range(ROWS_AT_EACH_END))
            yield ["..."] * len(heading)
            yield from (self._row((i,)) for i in range(n - ROWS_AT_EACH_END, n))
        else:
            yield from map(self._row, np.ndindex(next(iter(self._arrays.values())).shape))

    def _row(self, index: tuple[int, ...]) -> list[str]:
        values = {name: array[index] for name, array in self._arrays.items()}
        cells = [_number(name, value) for name, value in values.items()]
        if not np.isfinite(next(iter(values.values()))):
            cells[0] = self._reason(index)
        labels = [] if self.classes is None else [str(self.classes[index[0]])]
        return [*labels, str(self.names[index[-1]]), *cells]


@public
class Interval(NamedTuple):
    """Estimates and their confidence limits, all of one shape."""

    estimate: Any
    lower: Any
    upper: Any


@public
class OddsRatios(Table, Interval):
    """A `Table` that also unpacks as its `estimate`, `lower` and `upper`."""

    _title = "Odds ratios"
    _make = Interval._make  # type: ignore[assignment]

    def __new__(cls, estimate: Floats, lower: Floats, upper: Floats, **_: Any) -> Self:
        return tuple.__new__(cls, (estimate, lower, upper))

    def _reason(self, index: tuple[int, ...]) -> str:
        return "undefined" if np.isnan(self.estimate[index]) else "inf"


def _number(column: str, value: float) -> str:
    if column == "p_value" and value < LEAST_P_VALUE:
        return f"<{LEAST_P_VALUE}"
    return "" if np.isnan(value) else format(value, COLUMNS[column][1]).removesuffix(".")


def _printable(text: str) -> str:
    """With line breaks and a terminal's control codes spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _width(text: str) -> int:
    """In a terminal, where an accent takes no cell and an ideograph takes two."""
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in ("W", "F") else 1 for c in spacing)


def _line(row: list[str], widths: list[int], n_numbers: int) -> str:
    """Labels to the left, and numbers to the right."""
    sides = "<" * (len(row) - n_numbers) + ">" * n_numbers
    cells = zip(row, sides, widths, strict=True)
    padded = (f"{text:{side}{width + len(text) - _width(text)}}" for text, side, width in cells)
    return "  ".join(padded).rstrip()


def _cells(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

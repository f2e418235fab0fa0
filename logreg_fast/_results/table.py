"""Tables of estimates: as text, as HTML and as a data frame."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
lazy import pandas as pd

from .._base.public import public
from .._base.types import Floats
from .model import ReadOnly

COLUMNS = dict.fromkeys(("estimate", "std_error", "z", "p_value", "lower", "upper"), "#.5g")
COLUMNS |= {"z": ".2f", "p_value": "#.3g"}  # the format of each
LEAST_P_VALUE = 1e-300  # a little below this, the tail underflows


@public
@dataclass(frozen=True, eq=False, repr=False)
class Table(ReadOnly):
    """Estimates with their tests, and intervals at a confidence `level`. It prints as a table.

    The arrays' last axis has the `names` and, in a multinomial fit, their first has the `classes`.
    """

    names: tuple[str, ...]
    classes: tuple[Any, ...] | None
    estimate: Floats
    std_error: Floats
    z: Floats
    p_value: Floats
    lower: Floats
    upper: Floats
    level: float
    _df: int | None = field(default=None, kw_only=True)  # of t tests; None for z tests

    def to_frame(self) -> Any:
        """A pandas frame, indexed by term or, for a multinomial fit, by class and term."""
        index = pd.Index(self.names, name="term")
        if self.classes is not None:
            index = pd.MultiIndex.from_product([self.classes, self.names], names=["class", "term"])
        return pd.DataFrame({name: getattr(self, name).ravel() for name in COLUMNS}, index=index)

    def __repr__(self) -> str:
        rows = [list(map(_printable, row)) for row in self._rows()]
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        heading, *lines = (_line(row, widths) for row in rows)
        rule, (title, *notes) = "-" * len(heading), self._captions()
        return "\n".join([_printable(title), rule, heading, rule, *lines, rule, *notes])

    def _repr_html_(self) -> str:
        (heading, *rows), (title, *notes) = self._rows(), map(escape, self._captions())
        n = len(heading) - len(COLUMNS)
        body = "".join(f"<tr>{_cells('th', row[:n])}{_cells('td', row[n:])}</tr>\n" for row in rows)
        return (
            f'<table class="tex2jax_ignore mathjax_ignore">\n<caption>{title}</caption>\n'
            f"<thead><tr>{_cells('th', heading)}</tr></thead>\n<tbody>\n{body}</tbody>\n"
            f"</table>\n<p>{'<br>'.join(notes)}</p>"
        )

    def _captions(self) -> list[str]:
        """The title, then any notes."""
        return ["Average marginal effects on the probability"]

    def _reason(self, index: tuple[int, ...]) -> str:
        """Why that term has no finite estimate."""
        return "undefined"

    def _rows(self) -> Iterator[list[str]]:
        """The heading, then a row for each estimate."""
        limits = [f"{side} {100 * self.level:.10g}%" for side in ("lower", "upper")]
        labels = ["term"] if self.classes is None else ["class", "term"]
        statistic = "z" if self._df is None else "t"
        yield [*labels, "estimate", "std error", statistic, "p-value", *limits]
        for index in np.ndindex(self.estimate.shape):
            cells = {k: _number(getattr(self, k)[index], style) for k, style in COLUMNS.items()}
            if not np.isfinite(self.estimate[index]):
                cells["estimate"] = self._reason(index)
            if self.p_value[index] < LEAST_P_VALUE:
                cells["p_value"] = f"<{LEAST_P_VALUE}"
            labels = [] if self.classes is None else [str(self.classes[index[0]])]
            yield [*labels, self.names[index[-1]], *cells.values()]


def _number(value: float, style: str) -> str:
    return "" if np.isnan(value) else format(value, style).removesuffix(".")


def _printable(text: str) -> str:
    """With line breaks and a terminal's control codes spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _width(text: str) -> int:
    """In a terminal, where an accent takes no cell and an ideograph takes two."""
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in ("W", "F") else 1 for c in spacing)


def _line(row: list[str], widths: list[int]) -> str:
    """Labels to the left, and numbers to the right."""
    sides = "<" * (len(row) - len(COLUMNS)) + ">" * len(COLUMNS)
    cells = zip(row, sides, widths, strict=True)
    padded = (f"{text:{side}{width + len(text) - _width(text)}}" for text, side, width in cells)
    return "  ".join(padded).rstrip()


def _cells(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

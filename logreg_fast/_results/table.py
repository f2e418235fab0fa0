"""Tables of estimates: as text, as HTML and as a data frame."""

import unicodedata
from dataclasses import dataclass, field
from html import escape
from typing import Any, NamedTuple

import numpy as np

from .._base.public import public
from .._base.types import Floats

COLUMNS = ("estimate", "std_error", "z", "p_value", "lower", "upper")
LEAST_P_VALUE = 1e-300  # a little below this, the tail underflows


@public
class Interval(NamedTuple):
    """Estimates and their confidence limits, all of one shape."""

    estimate: Any
    lower: Any
    upper: Any


@public
class LikelihoodRatioTest(NamedTuple):
    """Twice the gain in log-likelihood, the parameters that it cost, and its chi-squared tail."""

    statistic: float
    df: int
    p_value: float


@public
@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Estimates with their tests and intervals. It prints as a table.

    Attributes
    ----------
    names : tuple of str
        The terms, along the arrays' last axis.
    classes : tuple or None
        For a multinomial fit, the labels along their first axis.
    estimate, std_error, z, p_value, lower, upper : array
    level : float
        The confidence level of `lower` and `upper`.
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

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def to_frame(self) -> Any:
        """A pandas frame, indexed by term or, for a multinomial fit, by class and term."""
        import pandas as pd

        index = pd.Index(self.names, name="term")
        if self.classes is not None:
            index = pd.MultiIndex.from_product([self.classes, self.names], names=["class", "term"])
        return pd.DataFrame({name: getattr(self, name).ravel() for name in COLUMNS}, index=index)

    def __repr__(self) -> str:
        rows = [[_printable(cell) for cell in row] for row in self._rows()]
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        lines = [_line(row, widths) for row in rows]
        rule = "-" * len(lines[0])
        text = [_printable(self._title()), rule, lines[0], rule, *lines[1:], rule, *self._notes()]
        return "\n".join(text)

    def _repr_html_(self) -> str:
        heading, *rows = self._rows()
        n_labels = len(heading) - len(COLUMNS)
        body = "".join(
            f"<tr>{_cells('th', row[:n_labels])}{_cells('td', row[n_labels:])}</tr>\n"
            for row in rows
        )
        notes = "<br>".join(map(escape, self._notes()))
        return (
            f'<table class="tex2jax_ignore mathjax_ignore">\n'
            f"<caption>{escape(self._title())}</caption>\n"
            f"<thead><tr>{_cells('th', heading)}</tr></thead>\n<tbody>\n{body}</tbody>\n"
            f"</table>\n<p>{notes}</p>"
        )

    def _title(self) -> str:
        return "Average marginal effects on the probability"

    def _notes(self) -> list[str]:
        return []

    def _reason(self, index: tuple[int, ...]) -> str:
        """Why that term has no finite estimate."""
        return "undefined"

    def _rows(self) -> list[list[str]]:
        """The heading, then a row for each estimate."""
        limits = [f"{side} {100 * self.level:.10g}%" for side in ("lower", "upper")]
        labels = ["term"] if self.classes is None else ["class", "term"]
        statistic = "z" if self._df is None else "t"
        rows = [[*labels, "estimate", "std error", statistic, "p-value", *limits]]
        for index in np.ndindex(self.estimate.shape):
            estimate, error, z, p, lower, upper = (getattr(self, c)[index] for c in COLUMNS)
            labels = [] if self.classes is None else [str(self.classes[index[0]])]
            rows.append(
                [
                    *labels,
                    self.names[index[-1]],
                    _number(estimate) if np.isfinite(estimate) else self._reason(index),
                    _number(error),
                    _number(z, ".2f"),
                    f"<{LEAST_P_VALUE}" if p < LEAST_P_VALUE else _number(p, "#.3g"),
                    _number(lower),
                    _number(upper),
                ]
            )
        return rows


def _number(value: float, style: str = "#.5g") -> str:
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
    cells = []
    for place, (text, width) in enumerate(zip(row, widths, strict=True)):
        gap = " " * (width - _width(text))
        cells.append(text + gap if place < len(row) - len(COLUMNS) else gap + text)
    return "  ".join(cells).rstrip()


def _cells(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

"""What the plots share: their axes, legends and checks."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
lazy from matplotlib import pyplot, ticker
lazy from matplotlib.axes import Axes

from .._base.libraries import is_dask
from .._base.messages import described, quoted, refuse
from .._base.types import Floats, Indices, Names
from .._inputs.features import read_fitted
from .._inputs.labels import places
from .._results.model import Model

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # or "$" and "%" would be markup


def require[T](value: object, kind: type[T], name: str, source: str) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must come from {source}, but has type {type(value).__name__}")
    return value


def require_in_memory(X: Any) -> None:
    if is_dask(X):
        raise TypeError("a plot needs X in memory: pass X.compute(), or a sample of it")


def read_points(X: Any, model: Model) -> Floats:
    require_in_memory(X)
    design, names = read_fitted(X, model.coef.shape[-1], model.feature_names)
    design.refuse_not_finite(names)
    if not design.n_rows:
        raise ValueError("X has no rows to draw")
    return np.column_stack([design.column(j) for j in range(design.n_columns)]).astype(np.float64)


def class_numbers(model: Model, labels: Any) -> Indices:
    numbers = places(labels, model.classes)
    refuse(numbers < 0, labels, "y", f"must be one of {quoted(model.classes)}")
    return numbers


def labelled_axes(
    ax: Axes | None, x_label: str, y_label: str = "", size: tuple[float, float] | None = None
) -> Axes:
    if ax is None:
        ax = pyplot.subplots(layout="constrained", figsize=size)[1]
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, but is {described(ax)}")
    ax.set_xlabel(x_label, **LITERAL)
    if y_label:
        ax.set_ylabel(y_label, **LITERAL)
    return ax


def column_name(names: Names, column: int) -> str:
    return f"column {column}" if names is None else names[column]


def add_legend(ax: Axes, handles: Sequence[Any], labels: Iterable[Any], **style: Any) -> None:
    """Show labels as they are: matplotlib would drop "_a" and typeset "$a$"."""
    legend = ax.legend(handles, [""] * len(handles), **style)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), **LITERAL)


def with_round_ticks(ax: Axes) -> Axes:
    """Mark a logarithmic x axis with round numbers, however much or little it spans."""
    (least, most), style = ax.get_xlim(), "{x:g}"
    ticks: ticker.Locator = ticker.LogLocator(subs=(1, 2, 5) if most < 1000 * least else (1,))
    if most < 1.01 * least:  # few ticks, since they need many digits
        ticks, style = ticker.MaxNLocator(4), "{x:.15g}"
    elif most < 5 * least:
        ticks = ticker.AutoLocator()
    ax.xaxis.set(major_locator=ticks, major_formatter=style, minor_locator=ticker.NullLocator())
    return ax

"""The wording of errors and warnings."""

import reprlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .types import Names

LISTED = 12  # the most items that a message names


def column_label(names: Names, column: int) -> str:
    name = str(column) if names is None else names[column]
    return f"column {name}" if name == str(column) else f"column {name!r}"


def listing(labels: Sequence[str], most: int = LISTED) -> str:
    rest = len(labels) - most
    return ", ".join(labels[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def described(value: object) -> str:
    """Words for a value of the wrong type, however large it is."""
    if isinstance(value, str | bytes):
        return f"the text {reprlib.repr(value)}"
    return "None" if value is None else f"an object of type {type(value).__name__}"


def place(index: Sequence[int], names: Names = None, unit: str = "row") -> str:
    """Words for a position in an array, with a leading space."""
    if len(index) > 2:
        return f" at index {tuple(index)}"
    parts = [f"{unit} {i}" for i in index[:1]] + [column_label(names, j) for j in index[1:2]]
    return " at " + ", ".join(parts) if parts else ""


def first_true(mask: Any) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(np.argmax(mask), np.shape(mask)))


def refuse(bad: Any, values: Any, name: str, rule: str, unit: str = "row") -> None:
    """Raise for the first of `values` that is marked in `bad`."""
    if np.count_nonzero(bad):
        index = first_true(bad)
        raise ValueError(f"{name} {rule}, but is {values[index]}{place(index, unit=unit)}")


def quoted(labels: Iterable[Any]) -> str:
    """A list of labels for a message."""
    return listing([repr(k.item() if isinstance(k, np.generic) else k) for k in labels])

"""Give the public names their public path."""

from typing import TypeVar

T = TypeVar("T")

PACKAGE = "logreg_fast"


def public(value: T) -> T:
    """Pickles then name it as `logreg_fast.<name>`, so outlive any move of the file that has it."""
    value.__module__ = PACKAGE
    return value

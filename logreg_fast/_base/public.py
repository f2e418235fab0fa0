"""The package as its users name it."""

PACKAGE = "logreg_fast"
__version__ = "0.3.0"


def public[T](value: T) -> T:
    """Pickles then name it as `logreg_fast.<name>`, so outlive any move of the file that has it."""
    value.__module__ = PACKAGE
    return value

"""Moved to `Optimum`."""

from .optimum import Optimum

spans_constant = Optimum.spans_constant

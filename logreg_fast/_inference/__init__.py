"""Standard errors, tests and intervals for unpenalised and Firth fits."""

from .entry import infer
from .result import Inference

__all__ = ["Inference", "infer"]

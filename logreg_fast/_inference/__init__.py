"""Standard errors, tests and intervals for unpenalised and Firth fits."""

from ._infer import infer
from ._result import Inference

__all__ = ["Inference", "infer"]

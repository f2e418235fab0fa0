"""Standard errors, tests and intervals for unpenalised and Firth fits."""

from .effects import one_offset
from .entry import infer
from .peaks import finish_firth
from .problem import restate
from .result import Inference

__all__ = ["Inference", "finish_firth", "infer", "one_offset", "restate"]

"""Pictures of fits. Each function draws on `ax`, or on a new figure, and returns the axes."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError("the plots need matplotlib: pip install matplotlib")

from ._curves import calibration, response_curve
from ._forest import odds_ratios
from ._models import coefficient_path, cross_validation, decision_boundary

__all__ = ["calibration", "decision_boundary", "odds_ratios", "response_curve"]
__all__ += ["coefficient_path", "cross_validation"]

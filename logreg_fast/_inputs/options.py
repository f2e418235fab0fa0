"""The arguments that steer a fit: numbers, flags and the first guess."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from .._base.messages import refuse
from .._base.types import Floats
from .._problem.layout import Layout
from .._solving.newton import DEFAULT_MAX_ITER, DEFAULT_TOL, LEAST_TOL, Settings
from .arrays import as_real

MAX_THREADS = 1024
MAX_ITER = 2**31


def non_negative(value: Any, name: str) -> float:
    if type(value) is not float and not (type(value) is int and value.bit_length() < 64):
        array = as_real(value, name)
        if array.ndim:
            raise TypeError(f"{name} must be one number, but has shape {array.shape}")
        value = float(array)
    if not 0 <= value < math.inf:
        raise ValueError(f"{name} must be finite and not negative, but is {value}")
    return float(value)


def whole_number(value: Any, name: str, least: int) -> int:
    if type(value) is not int and not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, but is {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, but is {value}")
    return int(value)


def flag(value: object, name: str) -> bool:
    if value is not True and value is not False and not isinstance(value, np.bool_):
        raise TypeError(f"{name} must be True or False, but is {value!r}")
    return bool(value)


def thread_count(n_threads: int | None) -> int:
    """As the core takes it: 0 for the default."""
    if n_threads is None:
        return 0
    if whole_number(n_threads, "n_threads", 1) > MAX_THREADS:
        raise ValueError(f"n_threads must be at most {MAX_THREADS}, but is {n_threads}")
    return int(n_threads)


def read_settings(tol: float, max_iter: int) -> Settings:
    if tol is DEFAULT_TOL and max_iter is DEFAULT_MAX_ITER:
        return Settings()
    tol = max(non_negative(tol, "tol"), LEAST_TOL)
    return Settings(tol, min(whole_number(max_iter, "max_iter", 0), MAX_ITER))


def read_start(start: Any, layout: Layout, intercept: bool) -> Floats:
    """From the parameters that are fitted, as a matrix or flat."""
    w = layout.zeros()
    given, values = layout.fitted(w, intercept), as_real(start, "start")
    if values.shape not in (given.shape, (given.size,)):
        raise ValueError(f"start has shape {values.shape}, but the fit has {given.size} parameters")
    refuse(~np.isfinite(values.ravel()), values.ravel(), "start", "must be finite", "position")
    w[:, layout.known(intercept)] = values.reshape(given.shape)
    return w

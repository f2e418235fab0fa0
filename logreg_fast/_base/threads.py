"""Hold NumPy's and SciPy's BLAS to the caller's `n_threads`, as the core is held."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

lazy from threadpoolctl import ThreadpoolController

from .._native import core

_lock = Lock()
_limits: list[Any] = []  # one for each call under way


@cache
def _controller() -> Any:
    """It finds the libraries that are loaded by now, which takes longer than a small fit."""
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


@contextmanager
def blas_threads(n_threads: int) -> Iterator[None]:
    """A limit holds for the whole process, so calls that overlap lift theirs in reverse order."""
    if not n_threads:
        yield
        return
    with _lock:
        limit = min(n_threads, core.default_threads())
        _limits.append(_controller().limit(limits=limit, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()

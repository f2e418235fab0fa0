"""The elementwise kernels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.public import public
from .._base.types import Floats
from .._inputs.arrays import as_real
from .._native import core


@public
def sigmoid(z: ArrayLike, out: Floats | None = None) -> Any:
    """``1 / (1 + exp(-z))`` in float64, within 4 ulp in both tails.

    `out`, if given, is a float64 array of z's shape, and may be `z` itself.
    """
    return _elementwise(z, out, logarithmic=False)


@public
def log1pexp(z: ArrayLike, out: Floats | None = None) -> Any:
    """``log(1 + exp(z))`` in float64, within 4 ulp in both tails.

    `out`, if given, is a float64 array of z's shape, and may be `z` itself.
    """
    return _elementwise(z, out, logarithmic=True)


def _elementwise(z: ArrayLike, out: Floats | None, logarithmic: bool) -> Any:
    values = np.asarray(as_real(z, "z"), np.float64, "C")
    if not values.flags.aligned:
        values = values.copy()
    if out is None:
        result = np.empty(values.shape)
        core.elementwise(values, result, logarithmic, 0)
        return result if result.ndim else result[()]
    if not isinstance(out, np.ndarray) or out.dtype != np.float64:
        raise TypeError("out must be a float64 array")
    if out.shape != values.shape or not out.flags.writeable:
        raise ValueError(f"out must be writable and have z's shape, {values.shape}")
    if out.flags.carray and (out is values or not np.may_share_memory(out, values)):
        core.elementwise(values, out, logarithmic, 0)
    else:
        out[...] = _elementwise(values, None, logarithmic)
    return out

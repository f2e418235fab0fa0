"""`sigmoid` and `log1pexp`."""

import mpmath
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

import logreg_fast as lf

EXACT = {
    "sigmoid": lambda z: 1 / (1 + mpmath.exp(-z)),
    "log1pexp": lambda z: mpmath.log1p(mpmath.exp(z)),
}
each_kernel = pytest.mark.parametrize("name", EXACT)


@each_kernel
@pytest.mark.parametrize(
    ("low", "high"), [(-750, -700), (-700, -40), (-40, -1), (-1, 1), (1, 40), (40, 750)]
)
def test_within_4_ulp(name, low, high):
    # Odd multiples of log(2) / 2 are where the range reduction of exp changes branch.
    seams = np.log(2) * (np.round(np.linspace(low, high, 40) / np.log(2)) + 0.5)
    z = np.r_[np.random.default_rng(0).uniform(low, high, 400), seams, low, high]
    with mpmath.workdps(40):
        exact = [EXACT[name](mpmath.mpf(value)) for value in z]
        errors = [
            abs(mpmath.mpf(found) - value) / mpmath.mpf(np.spacing(float(value)))
            for found, value in zip(getattr(lf, name)(z), exact, strict=True)
        ]
    assert max(errors) <= 4


def test_special_values():
    z = np.array([-np.inf, -1e308, -1e10, -800, 800, 1e10, 1e308, np.inf, np.nan])
    assert_array_equal(lf.sigmoid(z), [0, 0, 0, 0, 1, 1, 1, 1, np.nan])
    assert_array_equal(lf.log1pexp(z), [0, 0, 0, 0, *z[4:]])
    tiny = np.array([0.0, -0.0, 5e-324, -1e-300, 1e-20])
    assert_array_equal(lf.sigmoid(tiny), 0.5)
    assert_allclose(lf.log1pexp(tiny), np.log(2), rtol=5e-16)


@each_kernel
def test_every_length_fills_out_and_no_more(name):
    rng = np.random.default_rng(1)
    for n in [*range(35), 63, 64, 65, 255, 257, 511, 513, 300_001]:
        z, buffer = rng.normal(0, 20, n), np.full(n + 17, -1.0)
        out = buffer[1 : n + 1]
        assert getattr(lf, name)(z, out=out) is out
        assert_allclose(out, getattr(reference, name)(z), rtol=2e-15)
        assert_array_equal(np.r_[buffer[0], buffer[n + 1 :]], -1)


@each_kernel
@pytest.mark.parametrize(
    "z",
    [
        0.3,
        [1, -2, 3],
        np.arange(-12, 12).reshape(2, 3, 4),
        np.linspace(-5, 5, 12).reshape(3, 4).T,
        np.linspace(-5, 5, 30)[::-3],
        np.linspace(-5, 5, 7).astype(">f8"),
        np.empty((0, 3)),
    ],
    ids=["scalar", "list", "integers", "transposed", "strided", "big-endian", "empty"],
)
def test_any_array_like(name, z):
    result = getattr(lf, name)(z)
    assert np.shape(result) == np.shape(z)
    assert_allclose(result, getattr(reference, name)(z), rtol=2e-15)


@each_kernel
def test_in_place(name):
    z = np.linspace(-30, 30, 101)
    expected = getattr(lf, name)(z)
    getattr(lf, name)(z, out=z)
    assert_array_equal(z, expected)


@each_kernel
@pytest.mark.parametrize(
    "out",
    [np.zeros(4), np.zeros(5, int), np.broadcast_to(0.0, 5)],
    ids=["short", "integers", "read-only"],
)
def test_unusable_out_is_refused(name, out):
    with pytest.raises((ValueError, TypeError), match="out"):
        getattr(lf, name)(np.ones(5), out=out)


def test_subnormal_numbers_are_not_flushed():
    lf.sigmoid(np.ones(100))
    assert np.array([1e-308]) / 1000 > 0

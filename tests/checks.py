"""Assertions that several test files share."""

import numpy as np
import reference
from numpy.testing import assert_allclose

import logreg_fast as lf

#: The relative excess of the objective that `fit` promises at its default settings.
TOL = 1e-9


def assert_same_fit(model, expected, tol=1e-6):
    assert model.converged
    assert np.shape(model.coef) == np.shape(expected.coef)
    assert_allclose(model.coef, expected.coef, rtol=tol, atol=tol)
    assert_allclose(model.intercept, expected.intercept, rtol=tol, atol=tol)


def assert_same_bits(model, expected):
    assert model.coef.tobytes() == expected.coef.tobytes()
    assert np.array_equal(model.intercept, expected.intercept)
    assert model.log_likelihood == expected.log_likelihood


def fit_to_optimum(X, y, judge=reference.excess, **options):
    """Fit at default settings, and assert that `judge` finds nothing better."""
    model = lf.fit(X, y, **options)
    assert model.converged
    assert judge(model, X, y, **options) <= TOL
    return model

"""`fit` on small problems with known answers: units, weights, offsets and its controls."""

import numpy as np
import pytest
import reference
from checks import TOL, assert_same_fit
from datasets import (
    B_INTERCEPT,
    B_SLOPES,
    binary_and_multinomial,
    data_b,
    each_family,
    each_layout,
    family_problem,
    synthetic,
)
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.datasets import load_breast_cancer

import logreg_fast as lf


def test_maximum_likelihood_is_the_default():
    X, y = data_b()
    model = lf.fit(X, y)
    assert_same_fit(model, reference.Model(B_SLOPES, B_INTERCEPT), 5e-6)
    assert_same_fit(model, reference.fit(X, y), 1e-8)


@each_layout
@binary_and_multinomial
@pytest.mark.parametrize(
    ("scale", "shift"),
    [
        ([1e-4, 1, 1e4], 0),
        ([1e-30, 1, 1e30], 0),
        (1, [1e4, 0, 0]),
        ([1e6, 1, 1], [1.7e9, 0, 0]),
    ],
    ids=["scaled", "scaled beyond float32", "shifted", "timestamp"],
)
def test_units_do_not_matter(store, n_classes, scale, shift):
    X, y = data_b() if n_classes == 2 else synthetic(500, 3, 3)
    expected, moved = reference.fit(X, y), store(X * scale + shift)
    model = lf.fit(moved, y)
    assert model.converged
    assert_allclose(model.coef * scale, expected.coef, atol=1e-6)
    assert_allclose(model.predict_proba(moved), expected.predict_proba(X), atol=1e-6)


def test_shift_in_float32():
    X, y = data_b()
    X = np.add(X, [1e4, 0, 0]).astype(np.float32)
    assert_same_fit(lf.fit(X, y), reference.fit(X, y))


@pytest.mark.parametrize("scale", [-1e100, 4e-208, 1e200])
def test_extreme_units_get_the_answer_or_a_clear_error(scale):
    X, y = data_b()
    X[:, 1] *= scale
    try:
        outcome = lf.fit(X, y)
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert "column 1" in outcome
    else:
        assert_allclose(outcome.coef * [1, scale, 1], B_SLOPES, atol=1e-5)


@binary_and_multinomial
@pytest.mark.parametrize(
    "options", [{}, {"l2": 2}, {"l1": 4, "l2": 1, "standardize": True}], ids=str
)
def test_integer_weights_are_repeated_rows(n_classes, options):
    X, y = synthetic(120, 4, n_classes)
    weights = np.arange(120) % 4
    repeated = lf.fit(X.repeat(weights, axis=0), y.repeat(weights), **options)
    assert_same_fit(lf.fit(X, y, weights=weights, **options), repeated, 1e-7)


@pytest.mark.parametrize("weight", [1e-12, 1e12])
def test_the_scale_of_the_weights_does_not_matter(weight):
    X, y = data_b()
    assert_same_fit(lf.fit(X, y, weights=np.full(500, weight)), reference.fit(X, y))


def test_counts_proportions_and_rows_agree():
    expected = reference.Model(np.array([np.log(9)]), -np.log(3))
    assert_same_fit(lf.fit([0, 1], [10, 30], trials=[40, 40]), expected)
    assert_same_fit(lf.fit([0, 1], [0.25, 0.75], weights=[40, 40]), expected)
    assert_same_fit(lf.fit([0, 0, 1, 1], [0, 1, 0, 1], weights=[30, 10, 10, 30]), expected)


def test_rows_without_trials_count_for_nothing():
    model = lf.fit([0, 1, 5], [10, 30, 0], trials=[40, 40, 0])
    assert_same_fit(model, reference.Model(np.array([np.log(9)]), -np.log(3)))


def test_dose_response():
    model = lf.fit(np.arange(1, 7), [28, 53, 93, 126, 172, 197], trials=250)
    assert_allclose([model.intercept, *model.coef], [-2.643675, 0.673993], atol=1e-6)
    assert -model.intercept / model.coef[0] == pytest.approx(3.92241, abs=1e-5)
    assert list(model.classes) == [0, 1]


def test_no_columns():
    y = data_b()[1]
    model = lf.fit(np.empty((500, 0)), y)
    assert model.coef.shape == (0,)
    assert model.intercept == pytest.approx(logit(y.mean()), abs=1e-9)
    three = lf.fit(np.empty((6, 0)), [0, 1, 1, 2, 2, 2])
    assert_allclose(three.predict_proba(np.empty((1, 0))), [[1 / 6, 2 / 6, 3 / 6]], atol=1e-9)


@each_family
@pytest.mark.parametrize("spread", [0.1, 5, 300])
def test_any_start_reaches_the_optimum(family, spread):
    X, y, options = family_problem(family, 200, 4)
    start = np.random.default_rng(0).normal(0, spread, lf.Objective(X, y, **options).size)
    assert_same_fit(lf.fit(X, y, start=start, **options), reference.fit(X, y, **options))


@binary_and_multinomial
def test_starting_at_the_optimum_saves_iterations(n_classes):
    X, y = synthetic(400, 5, n_classes, strength=3)
    cold = lf.fit(X + 7, y, l2=0.1)
    warm = lf.fit(X + 7, y, l2=0.1, start=cold)
    assert_same_fit(warm, cold)
    assert warm.n_iter <= 2 < cold.n_iter


def test_running_out_of_iterations_is_reported():
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.warns(lf.ConvergenceWarning, match="max_iter"):
        model = lf.fit(X, y, l2=1, max_iter=1)
    assert (model.converged, model.n_iter) == (False, 1)
    assert reference.excess(model, X, y, l2=1) > TOL


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-13])
def test_tol_bounds_the_relative_excess(tol):
    X, y = synthetic(3000, 40, rho=0.9, strength=2)
    model = lf.fit(X, y, l2=1, tol=tol)
    assert model.converged
    assert reference.excess(model, X, y, l2=1) <= tol

"""`l1`, `penalty_factor`, `standardize` and `bounds` in `fit`."""

import numpy as np
import pytest
import reference
from checks import TOL, assert_same_fit, fit_to_optimum
from datasets import (
    binary_and_multinomial,
    data_b,
    dense_and_sparse,
    each_dtype,
    each_family,
    each_layout,
    family_problem,
    synthetic,
)
from numpy.testing import assert_allclose, assert_array_equal

import logreg_fast as lf

FACTORS = [1, 0, 2, 0.5, 1, 3, 1, 1]
BOUNDS = [-np.inf, -0.1, 0, 0.05, -1, -np.inf, 0, -0.2], [np.inf, 0.1, np.inf, 1, -0.1, 0, 0, 0.2]
PENALTIES = {
    "lasso": {"l1": 6},
    "elastic net": {"l1": 4, "l2": 10},
    "ridge with factors": {"l2": 20, "penalty_factor": FACTORS},
    "lasso with factors": {"l1": 6, "penalty_factor": FACTORS},
    "standardized ridge": {"l2": 20, "standardize": True},
    "bounds": {"bounds": BOUNDS},
    "no intercept": {"l1": 6, "intercept": False, "standardize": True},
    "all": {"l1": 3, "l2": 2, "penalty_factor": FACTORS, "standardize": True, "bounds": BOUNDS},
}


@each_family
@dense_and_sparse
@pytest.mark.parametrize("penalty", PENALTIES.values(), ids=PENALTIES)
def test_optimality_conditions(family, store, penalty):
    X, y, options = family_problem(family, 200, 8)
    X = X * np.geomspace(0.2, 5, 8)
    model = fit_to_optimum(store(X), y, **options, **penalty)
    assert reference.kkt_violation(model, X, y, **options, **penalty) <= TOL


@binary_and_multinomial
@each_layout
@each_dtype
def test_zeros_are_exact(n_classes, store, dtype):
    X, y = synthetic(150, 20, n_classes, rho=0.6, density=0.7)
    X = store(X.astype(dtype))
    model, expected = fit_to_optimum(X, y, l1=4), reference.fit(X, y, l1=4)
    assert 0 < np.count_nonzero(expected.coef) < expected.coef.size
    assert_array_equal(model.coef == 0, expected.coef == 0)


def test_the_first_column_enters_at_the_largest_gradient():
    X, y = data_b()
    largest = np.abs(X.T @ (y - y.mean())).max()
    assert np.count_nonzero(lf.fit(X, y, l1=1.001 * largest).coef) == 0
    assert np.count_nonzero(lf.fit(X, y, l1=0.999 * largest).coef) == 1


def test_bounds_are_met_exactly_in_the_users_units():
    X, y = data_b()
    model = lf.fit(X * [3, 0.7, 1] + 11, y, bounds=(-0.3, 0.1), l2=1, standardize=True)
    assert list(model.coef) == [0.1, -0.3, 0.1]


def test_equal_bounds_act_as_an_offset():
    X, y = data_b()
    model = lf.fit(X, y, bounds=([2, -np.inf, -np.inf], [2, np.inf, np.inf]))
    assert_allclose(model.coef, [2, *reference.fit(X[:, 1:], y, offset=2 * X[:, 0]).coef], 1e-6)


def test_factors_are_not_rescaled():
    X, y = data_b()
    model = lf.fit(X, y, l1=2, l2=3, penalty_factor=[5, 5, 5])
    assert_same_fit(model, reference.fit(X, y, l1=10, l2=15))


@dense_and_sparse
def test_standardize_is_the_fit_to_scaled_columns(store):
    X, y = data_b()
    X = X * [1e-3, 1, 1e3] + [0, 50, 0]
    model = lf.fit(store(X), y, l1=10, l2=5, standardize=True)
    expected = reference.fit(X / X.std(axis=0), y, l1=10, l2=5)
    assert_allclose(model.coef * X.std(axis=0), expected.coef, atol=1e-6)


@pytest.mark.filterwarnings("ignore::logreg_fast.AliasingWarning")
@dense_and_sparse
def test_standardize_leaves_a_constant_column_at_zero(store):
    X, y = data_b()
    model = lf.fit(store(np.column_stack([X, np.full(500, 0.1)])), y, l1=5, standardize=True)
    assert_allclose(model.coef, [*reference.fit(X, y, l1=5, standardize=True).coef, 0], 1e-6)


def test_a_column_that_matters_only_beside_another_is_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 200))
    y = X[:, 0] + 0.3 * rng.logistic(size=300) > 0
    X[:, 199] -= np.polyval(np.polyfit(y, X[:, 199], 1), y)
    X[:, 0] += 2 * X[:, 199]
    assert fit_to_optimum(X, y, l1=8).coef[199] < 0


@binary_and_multinomial
@pytest.mark.parametrize(("n", "p", "l1"), [(20_000, 30, 20), (40, 150, 0.05), (300, 60, 1e-2)])
def test_correlated_columns(n_classes, n, p, l1):
    fit_to_optimum(*synthetic(n, p, n_classes, rho=0.95, strength=2), l1=l1)


def test_copies_of_a_column():
    X, y = data_b()
    model = fit_to_optimum(X[:, [0, 1, 2, 0]], y, l1=5)
    assert model.coef[0] + model.coef[3] == pytest.approx(reference.fit(X, y, l1=5).coef[0], 1e-5)


def test_warm_start_from_another_strength():
    X, y = synthetic(200, 30, rho=0.5)
    for before, after in [(1, 10), (10, 1)]:
        model = lf.fit(X, y, l1=after, start=lf.fit(X, y, l1=before))
        assert reference.excess(model, X, y, l1=after) <= TOL

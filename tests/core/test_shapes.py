"""Problems large enough for sampling and matrix-free steps, arranged to mislead them."""

import numpy as np
import pytest
import reference
from checks import TOL, fit_to_optimum
from datasets import (
    binary_and_multinomial,
    dense_and_sparse,
    draw_labels,
    each_dtype,
    each_layout,
    sparse_text,
    synthetic,
)

import logreg_fast as lf

N = 65_537


@each_layout
@each_dtype
@binary_and_multinomial
def test_tall_with_raw_units(store, dtype, n_classes):
    X, y = synthetic(30_001, 11, n_classes, rho=0.9, strength=2)
    fit_to_optimum(store(((X + 20) * np.geomspace(1e-3, 1e3, 11)).astype(dtype)), y)


@binary_and_multinomial
@pytest.mark.parametrize("key", ["label", "column"])
def test_sorted_rows(n_classes, key):
    X, y = synthetic(N, 8, n_classes, strength=2)
    order = np.argsort(y if key == "label" else X[:, 0])
    fit_to_optimum(X[order], y[order])


@pytest.mark.parametrize("period", [2, 7, 16, 64])
def test_periodic_rows(period):
    X, y = synthetic(N, 6, strength=2)
    first = np.arange(N) % period == 0
    X[:, 0] = first
    X[first, 1] *= 100
    fit_to_optimum(X, np.where(first, 1 - y, y))
    fit_to_optimum(X, y, weights=1.0 - first, l2=1e-3)
    fit_to_optimum(X[:, 1:], first)


@dense_and_sparse
@binary_and_multinomial
def test_rare_level(store, n_classes):
    X, y = synthetic(N, 5, n_classes)
    rows = 1001 + 10_007 * np.arange(6)
    X[:, 2] = 0
    X[rows, 2], y[rows] = 1, np.arange(6) % n_classes
    model = fit_to_optimum(store(X), y)
    assert not (model.aliased | model.separated).any()


@pytest.mark.parametrize("events", [3, 40])
def test_rare_events(events):
    X, _ = synthetic(150_000, 4)
    y = np.zeros(len(X), int)
    y[np.flatnonzero(X[:, 0] > 1.5)[5::200][:events]] = 1
    fit_to_optimum(X, y)


def test_a_few_rows_hold_most_of_the_weight():
    X, y = synthetic(N, 6)
    fit_to_optimum(X, y, weights=np.where(np.arange(N) % 5003 == 77, 1e6, 1))


@dense_and_sparse
@pytest.mark.parametrize("l2", [1e-2, 10.0])
def test_many_uneven_classes_on_correlated_columns(store, l2):
    rng = np.random.default_rng(0)
    y = np.minimum(rng.geometric(0.15, 3000), 30)
    X = (rng.normal(size=(3000, 150)) + 0.2 * rng.normal(size=(31, 150))[y]).cumsum(axis=1) / 100
    model = lf.fit(store(X), y, l2=l2)
    assert model.converged
    assert reference.newton_decrement(model, X, y, l2=l2) < TOL


def test_a_light_class_among_many_gets_its_intercept():
    X, y = synthetic(4000, 200, 20, rho=0.9)
    y[y == 19], y[0] = 0, 19
    weights = np.where(y == 19, 1e-3, 1.0)
    model = lf.fit(X, y, l2=3000, weights=weights)
    assert weights @ model.predict_proba(X)[:, 19] == pytest.approx(1e-3, rel=0.01)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_signal_in_the_small_difference_of_two_columns(n_classes):
    """Its pivot is 1e-16 of the Hessian's entries. A ridge fit turns with the columns."""
    rng = np.random.default_rng(0)
    y, start = rng.integers(n_classes, size=4000), 1e8 * rng.normal(size=4000)
    end = start + rng.normal(size=4000) + (y == 1)
    turned = lf.fit(np.column_stack([end - start, end + start]) / 2**0.5, y, l2=1)
    model = lf.fit(np.column_stack([start, end]), y, l2=1)
    assert model.log_likelihood == pytest.approx(turned.log_likelihood, rel=1e-6)


def test_heavy_tails():
    rng = np.random.default_rng(0)
    X = rng.standard_cauchy((N, 6))
    fit_to_optimum(X, draw_labels(rng, np.clip(X, -20, 20), strength=3))


def test_near_separation():
    fit_to_optimum(*synthetic(N, 8, strength=300))


@pytest.mark.parametrize("rho", [0, 0.99])
def test_hundreds_of_columns(rho):
    fit_to_optimum(*synthetic(4000, 400, rho=rho, strength=2), l2=1)


@binary_and_multinomial
@each_layout
@pytest.mark.parametrize("l2", [1e-3, 10])
def test_wide_dense(n_classes, store, l2):
    X, y = synthetic(60, 3001, n_classes)
    fit_to_optimum(store(X + 2), y, judge=reference.newton_decrement, l2=l2)


@binary_and_multinomial
def test_wide_with_every_option(n_classes):
    X, y = synthetic(30, 150, n_classes)
    rng = np.random.default_rng(1)
    options = {
        "weights": np.r_[0, rng.uniform(0.1, 5, 29)],
        "offset": rng.normal(size=30 if n_classes == 2 else (30, 3)),
        "penalty_factor": np.r_[0, rng.uniform(0.1, 5, 149)],
    }
    fit_to_optimum(X, y, l2=1, standardize=True, **options)
    fit_to_optimum(X.astype(np.float32), y, l2=1, intercept=False)


@binary_and_multinomial
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_wide_sparse(n_classes, layout):
    X, y = sparse_text(2000, 20_000, 25, n_classes)
    fit_to_optimum(X.asformat(layout), y, judge=reference.newton_decrement, l2=0.1)
    fit_to_optimum(X.asformat(layout), y, judge=reference.kkt_violation, l1=1)


def test_hundreds_of_classes():
    X, y = synthetic(2000, 6, 300, strength=2)
    assert fit_to_optimum(X, y, judge=reference.newton_decrement, l2=1).coef.shape == (300, 6)


@dense_and_sparse
def test_tiny_classes(store):
    X, y = synthetic(30_000, 5, 3)
    y[[12_345, 777, 20_001]] = 3, 4, 4
    fit_to_optimum(store(X), y, l2=0.1)


@binary_and_multinomial
@pytest.mark.parametrize("penalty", [{"l2": 0.1}, {"l1": 0.2}], ids=str)
def test_most_columns_occur_once(n_classes, penalty):
    X, y = sparse_text(600, 40_000, 12, n_classes, skew=2)
    model = fit_to_optimum(X, y, reference.kkt_violation, **penalty)
    again = lf.fit(X, y, start=model, **penalty)
    assert again.n_iter < model.n_iter
    assert reference.kkt_violation(again, X, y, **penalty) <= TOL


@dense_and_sparse
@pytest.mark.parametrize("n", [400, N])
def test_a_column_a_billion_spreads_from_zero(store, n):
    X, y = synthetic(n, 3)
    X[:, 0] = (X[:, 0] + 1e9) - 1e9  # so that the shift below rounds nothing
    far = lf.fit(store(X + np.array([1e9, 0, 0])), y)
    assert far.converged
    assert far.log_likelihood == pytest.approx(lf.fit(X, y).log_likelihood, rel=1e-9)


def test_nearly_separated_classes_with_heavy_tails():
    X, y = synthetic(1500, 60, 6, rho=0.5, strength=30)
    X *= 100 * np.exp(np.random.default_rng(1).normal(0, 0.3, X.shape))
    assert fit_to_optimum(X, y, l2=1e-3).n_iter < 300

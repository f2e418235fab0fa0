"""Fits that iterate on a coarse copy of X end where exact arithmetic does."""

import numpy as np
import pytest
import scipy.sparse
from datasets import synthetic

import logreg_fast as lf
from logreg_fast._inputs.data import read_data
from logreg_fast._inputs.penalty import read_penalty
from logreg_fast._solving.newton import Settings, run


def solve(X, y, l2, n_threads=1, **rows):
    data = read_data(X, y, n_threads=n_threads, **rows)
    penalty = read_penalty(data, True, None, False, None, 0.0, l2)
    return run(penalty.solver(data.objective(True)), data, Settings(), None)


def assert_optimal(solution, X, y, l2, **rows):
    """By the exact loss and gradient, which know nothing of the copy."""
    objective = read_data(X, y, **rows).objective(False)
    loss, gradient = objective.loss_gradient(solution.w)
    slopes = solution.w[:, 1:]
    gap = np.sum((gradient.reshape(solution.w.shape)[:, 1:] + l2 * slopes) ** 2) / (2 * l2)
    assert solution.converged
    assert solution.loss == pytest.approx(loss, rel=1e-11)
    assert gap < 1e-6 * (loss + l2 / 2 * np.sum(slopes**2))


def used_the_copy(solution):
    return solution.work.passes % 1 > 0 or solution.work.products % 1 > 0


@pytest.mark.parametrize("n_classes", [2, 3, 4, 7, 11])
@pytest.mark.parametrize(("dtype", "order"), [(np.float64, "C"), (np.float32, "F")])
def test_dense(n_classes, dtype, order):
    X, y = synthetic(403, 701, n_classes)
    X = (X + 5).astype(dtype, order=order)
    solution = solve(X, y, 30.0, n_threads=1)
    assert used_the_copy(solution)
    assert solution.n_iter < 45
    assert_optimal(solution, X, y, 30.0)


@pytest.mark.parametrize("n_classes", [2, 5, 12, 19])
@pytest.mark.parametrize("n_columns", [800, 12_000], ids=["L-BFGS", "products"])
def test_sparse_with_weights_an_offset_and_a_full_column(n_classes, n_columns):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random(501, n_columns, 400 / n_columns, rng=rng) / 8
    X = scipy.sparse.hstack([X, 9 + rng.random((501, 1))], format="csr")
    y = rng.integers(n_classes, size=501)
    offset = rng.normal(size=(501, n_classes) if n_classes > 2 else 501)
    rows = {"weights": rng.integers(3, size=501), "offset": offset}
    solution = solve(X, y, 2.0, n_threads=3, **rows)
    assert used_the_copy(solution) or n_columns > 800  # there, only with narrower registers
    assert_optimal(solution, X, y, 2.0, **rows)


def test_conjugate_gradients_take_their_products_from_the_copy():
    X, y = synthetic(20, 60_000)
    solution = solve(X, y, 100.0)
    assert solution.work.products % 1 > 0
    assert_optimal(solution, X, y, 100.0)


def test_the_copy_saves_most_reads_of_x():
    solution = solve(*synthetic(6000, 500), 1.0)
    assert solution.work.passes < 0.7 * solution.n_iter


def test_many_cheap_steps_do_not_call_for_a_dear_hessian():
    solution = solve(*synthetic(1250, 500, rho=0.5), 1.0)
    assert solution.n_iter > 40
    assert solution.work.hessians == 0


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_values_beyond_float32_only_cost_time(scale):
    X, y = synthetic(700, 600)
    plain, scaled = lf.fit(X, y, l2=20), lf.fit(X * scale, y, l2=20 * scale**2)
    np.testing.assert_allclose(scaled.coef * scale, plain.coef, atol=1e-4)


def test_columns_that_the_copy_cannot_tell_apart():
    X, y = synthetic(5000, 300)
    near = X.copy()
    near[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
    np.testing.assert_allclose(
        lf.fit(near, y).predict_proba(near), lf.fit(X, y).predict_proba(X), atol=1e-4
    )

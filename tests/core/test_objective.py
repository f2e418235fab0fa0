"""`Objective` against the reference."""

import numpy as np
import pytest
import reference
from datasets import (
    B_INTERCEPT,
    B_SLOPES,
    FAMILIES,
    STORAGES,
    data_b,
    each_dtype,
    each_family,
    each_layout,
    each_storage,
    family_problem,
)
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import logreg_fast as lf

EDGES = [edge + step for edge in (4, 8, 16, 32, 64, 128, 256, 512, 1024) for step in (-1, 0, 1)]


def assert_close(found, expected):
    assert np.shape(found) == np.shape(expected)
    assert_allclose(found, expected, rtol=1e-11, atol=1e-11 * np.abs(expected).max())


def assert_matches_reference(X, y, options, spread=0.5):
    ours, twin = lf.Objective(X, y, **options), reference.Objective(X, y, **options)
    assert ours.size == twin.size
    w, v = np.random.default_rng(twin.size).normal(0, spread, (2, twin.size))
    loss, gradient = ours.loss_gradient(w)
    assert_close(loss, twin.loss(w))
    assert_close(ours.loss(w), loss)
    assert_close(gradient, twin.gradient(w))
    assert_close(ours.hessian_product(w, v), twin.hessian_product(w, v))
    assert_close(ours.hessian(w), twin.hessian(w))


@each_family
@each_storage
@each_dtype
def test_every_family_storage_and_dtype(family, store, dtype):
    for extras in (False, True):
        X, y, options = family_problem(family, 203, 7, extras=extras)
        options |= {"l2": 0.7 * extras, "intercept": extras}
        assert_matches_reference(store(X.astype(dtype)), y, options)


@pytest.mark.parametrize("storage", ["C", "F", "csr", "csc"])
@pytest.mark.parametrize("family", ["binary", "multinomial"])
def test_block_edges(family, storage):
    widths = [*range(1, 19), 23, 31, 32, 33, 47, 63, 64, 65, 129]
    rng = np.random.default_rng(list(STORAGES).index(storage))
    for n, p in zip(EDGES, rng.permutation(widths), strict=True):
        X, y, options = family_problem(family, n, p, extras=rng.random() < 0.5, seed=n)
        X = STORAGES[storage](X.astype(rng.choice(["f4", "f8"])))
        assert_matches_reference(X, y, options | {"l2": 0.1})


@each_layout
def test_every_count_of_classes(store):
    for n_classes in [*range(3, 10), 15, 16, 17, 33]:
        X, y, options = family_problem("multinomial", 131, 5, n_classes=n_classes)
        assert_matches_reference(store(X), y, options)


@each_layout
@pytest.mark.parametrize("family", ["binary", "multinomial"])
def test_enough_rows_for_threads(family, store):
    X, y, options = family_problem(family, 30_011, 13)
    assert_matches_reference(store(X), y, options)


@each_family
@pytest.mark.parametrize("spread", [30, 1e3, 1e8])
def test_extreme_scores(family, spread):
    X, y, options = family_problem(family, 77, 4)
    assert_matches_reference(X, y, options | {"l2": 1.0}, spread)


@pytest.mark.parametrize("score", [20, 40, 300])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_well_fitted_rows_keep_their_tails(score, n_classes):
    X, w = ([[-1.0], [1.0]], np.ones(1)) if n_classes == 2 else (np.eye(3), np.eye(3).ravel())
    ours, twin = (
        module.Objective(X, range(n_classes), intercept=False) for module in (lf, reference)
    )
    loss, gradient = ours.loss_gradient(score * w)
    assert_allclose(loss, twin.loss(score * w), rtol=1e-12)
    assert_allclose(gradient, twin.gradient(score * w), rtol=1e-12)
    assert_allclose(ours.hessian(score * w), twin.hessian(score * w), rtol=1e-12)


@pytest.mark.parametrize("family", FAMILIES[::3])
def test_results_are_independent_of_earlier_calls(family):
    X, y, options = family_problem(family, 90, 3)
    ours, twin = lf.Objective(X, y, **options), reference.Objective(X, y, **options)
    w, v = np.zeros(twin.size), np.arange(twin.size, dtype=float)
    gradient, product = ours.loss_gradient(w)[1], ours.hessian_product(w, v)
    w[1] = 2.0
    assert_close(ours.hessian_product(w, v), twin.hessian_product(w, v))
    assert_close(ours.loss_gradient(w)[1], twin.gradient(w))
    assert_close(gradient, twin.gradient(0 * w))
    assert_close(product, twin.hessian_product(0 * w, v))


def test_only_x_is_read_in_place():
    X, y, options = family_problem("proportions", 90, 3)
    objective, w = lf.Objective(X, y, **options), np.ones(4)
    loss = objective.loss(w)
    for array in (y, *options.values()):
        array[:] = 0
    assert objective.loss(w) == loss


def test_plugs_into_scipy():
    objective = lf.Objective(*data_b())
    result = minimize(
        objective.loss_gradient,
        np.zeros(objective.size),
        jac=True,
        hessp=objective.hessian_product,
        method="Newton-CG",
        tol=1e-10,
    )
    assert_allclose(result.x, [B_INTERCEPT, *B_SLOPES], atol=1e-5)


def test_vectors_of_the_wrong_length_are_refused():
    objective = lf.Objective(*data_b())
    for method in (objective.loss, objective.loss_gradient, objective.hessian):
        with pytest.raises(ValueError, match=r"\bw\b"):
            method(np.zeros(3))
    with pytest.raises(ValueError, match=r"\bv\b"):
        objective.hessian_product(np.zeros(4), np.zeros(5))

"""Columns in their own buffers, factors and blocks, each against the dense design of its values."""

import numpy as np
import pytest
from datasets import draw_labels
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from logreg_fast._native import core

STRUCTURES = [kind for kind in core.Structure if kind is not core.Structure.SCHUR]
DTYPES = [bool, "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def chunked(rng, n, dtype, width=1):
    values = (rng.integers(0, 5, (n, width)) + rng.random((n, width))).astype(dtype)
    return np.split(values, np.sort(rng.integers(0, n + 1, 3)))


def columns(rng, n):
    groups = [chunked(rng, n, dtype, 1 + (dtype == "f4")) for dtype in DTYPES]
    groups[0] = [rng.random((n, 1)) < 0.3]
    return core.ColumnsDesign(groups), np.hstack([np.vstack(g).astype(float) for g in groups])


def contiguous_columns(rng, n):
    """In runs of one type, of every length up to more than are multiplied at once."""
    groups = [
        [np.asfortranarray(chunk) for chunk in chunked(rng, n, dtype, 1 + i % 6)]
        for i, dtype in enumerate(DTYPES[1:])
    ]
    return core.ColumnsDesign(groups), np.hstack([np.vstack(g).astype(float) for g in groups])


def far_from_zero(rng, n):
    X = np.asfortranarray(rng.integers(0, 9, (n, 3)) + 10**12)
    return core.ColumnsDesign([[X]]), X.astype(float)


def bytes_by_rows(rng, n):
    X = rng.integers(-3, 4, (n, 37)).astype(np.int8)
    return core.ColumnsDesign([[X]]), X.astype(float)


def reversed_view(rng, n):
    X = rng.integers(0, 9, (2 * n, 6)).astype(np.uint16)[::-2, ::2]
    return core.ColumnsDesign([[X]]), X.astype(float)


def factor(rng, n, n_levels, dtype, first):
    codes = rng.integers(-1, n_levels + 1, n).astype(dtype)
    indicators = codes[:, None] == np.arange(first, n_levels)
    return core.FactorDesign(codes, n_levels - first, first), indicators.astype(float)


def csr(rng, n):
    X = sparse.random_array((n, 9), density=0.3, rng=rng).toarray()
    X[:, 4] = 50 + rng.normal(size=n)
    stored = sparse.csr_array(X)
    arrays = stored.data, stored.indices.astype(np.int32), stored.indptr.astype(np.int64)
    return core.CsrDesign(*arrays, 9), X


def dense(rng, n):
    X = (3 + rng.normal(size=(n, 20))).astype(np.float32)
    return core.DenseDesign(X), X.astype(float)


def side_by_side(*parts):
    designs, matrices = zip(*parts, strict=True)
    return core.BlocksDesign(designs), np.hstack(matrices)


KINDS = {
    "columns": columns,
    "contiguous columns": contiguous_columns,
    "bytes by rows": bytes_by_rows,
    "a reversed view": reversed_view,
    "one factor": lambda rng, n: side_by_side(factor(rng, n, 6, np.int8, 1)),
    "dense blocks": lambda rng, n: side_by_side(dense(rng, n), columns(rng, n)),
    "every kind": lambda rng, n: side_by_side(
        factor(rng, n, 4, np.int32, 0),
        columns(rng, n),
        csr(rng, n),
        dense(rng, n),
        factor(rng, n, 30, np.int16, 1),
        bytes_by_rows(rng, n),
    ),
}


@pytest.fixture(params=KINDS.values(), ids=KINDS)
def make(request):
    return lambda n: request.param(np.random.default_rng(n), n)


def objective_of(design, y, weights, centre, n_threads=1):
    if y.max() > 1:
        family = core.Multinomial(y.astype(np.int32), y.max() + 1, weights, None)
    else:
        family = core.Binomial(y.astype(float), weights, None)
    return core.LocalObjective(design, family, centre, n_threads, True)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("n", "n_threads"), [(7, 1), (700, 1), (6000, 2)])
def test_derivatives(make, n, n_threads, n_classes):
    design, X = make(n)
    rng = np.random.default_rng(0)
    y, weights = np.arange(n) % n_classes, rng.uniform(0.5, 2, n)
    ours = objective_of(design, y, weights, True, n_threads)
    plain = objective_of(core.DenseDesign(X), y, weights, ours.centre.copy())
    w, v = rng.normal(scale=0.05, size=(2, n_classes if n_classes > 2 else 1, X.shape[1] + 1))
    results = [
        [*o.loss_gradient(w), o.hessian_product(v), *map(o.hessian, STRUCTURES)]
        for o in (ours, plain)
    ]
    for found, expected in zip(*results, strict=True):
        assert_allclose(found, expected, rtol=1e-10, atol=1e-11 * np.abs(expected).max())


@pytest.mark.parametrize("n", [1, 300])
def test_predictions_and_ranges(make, n):
    design, X = make(n)
    w = np.random.default_rng(0).normal(size=(3, X.shape[1] + 1))
    found, finite = core.predict(design, w, None, core.Output.PREDICTORS, 1)
    assert finite
    assert_allclose(found, w[:, 0] + X @ w[:, 1:].T, atol=1e-11)
    members = np.c_[np.ones(n), np.arange(n) < 3].astype(np.uint8)
    expected = [[X.min(0), X[:3].min(0)], [X.max(0), X[:3].max(0)]]
    assert_array_equal(core.extremes_by_group(design, members), expected)


@pytest.mark.parametrize("l1", [None, 20.0])
def test_a_fit_with_sampled_curvature(make, l1):
    design, X = make(30_000)
    y = draw_labels(np.random.default_rng(0), (X - X.mean(0)) / X.std(0), 2)
    values = []
    for objective in (objective_of(d, y, None, True) for d in (design, core.DenseDesign(X))):
        ridge = objective.layout, True, 1.0, None
        penalty = core.ElasticNet(*ridge, l1, None, None) if l1 else core.Penalty(*ridge)
        values.append(core.Solver(objective, penalty).minimise(None, 1e-14, 100))
    assert_allclose(*values, atol=1e-5)


def test_integers_far_from_zero_keep_their_digits():
    design, X = far_from_zero(np.random.default_rng(0), 500)
    y, w = np.arange(500) % 2, np.full((1, 4), 0.1)
    ours = objective_of(design, y, None, True)
    plain = objective_of(core.DenseDesign(X - ours.centre), y, None, None)
    assert_allclose(ours.loss_gradient(w)[1], plain.loss_gradient(w)[1], rtol=1e-12)


def test_every_float16():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    design = core.ColumnsDesign([[halves[:, None]]])
    found, _ = core.predict(design, np.array([[0.0, 1.0]]), None, core.Output.PREDICTORS, 1)
    finite = np.isfinite(halves)
    assert_array_equal(np.isfinite(found), finite)
    assert_array_equal(found[finite], halves[finite].astype(float))


def test_parts_that_do_not_fit_together_are_refused():
    with pytest.raises(ValueError, match="same rows"):
        core.ColumnsDesign([[np.zeros((3, 1))], [np.zeros((4, 1))]])
    with pytest.raises(ValueError, match="real numbers"):
        core.ColumnsDesign([[np.zeros((3, 1), complex)]])
    with pytest.raises(ValueError, match="same rows"):
        core.BlocksDesign([core.DenseDesign(np.zeros((n, 1))) for n in (3, 4)])


def test_used_levels():
    codes = np.r_[np.zeros(1000), -1, 3, 9].astype(np.int8)
    assert core.used_levels(codes, 5).tolist() == [True, False, False, True, False]

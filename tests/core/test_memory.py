"""Memory, as tracemalloc sees it: the core allocates through NumPy."""

import gc
import tracemalloc

import numpy as np
import pytest
import reference
from checks import TOL
from datasets import each_dtype, sparse_text, synthetic

import logreg_fast as lf


def traced(call):
    """The result of a second call, and the bytes that it kept and that it held at its peak."""
    call()
    gc.collect()
    tracemalloc.start()
    try:
        result = call()
        gc.collect()
        return result, *tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


@each_dtype
@pytest.mark.parametrize("order", "CF")
def test_tall_data_is_read_in_place(dtype, order):
    rng = np.random.default_rng(0)
    X = rng.random(30_000_000, dtype).reshape((300_000, 100), order=order)
    y = rng.random(len(X)) < X[:, 0]
    model, _, peak = traced(lambda: lf.fit(X, y, l2=1))
    assert model.converged
    assert peak < 0.15 * X.nbytes
    assert traced(lambda: model.predict_proba(X))[2] < 0.15 * X.nbytes


@pytest.mark.parametrize("penalty", [{"l2": 1}, {"l1": 0.3}], ids=str)
def test_a_million_sparse_columns(penalty):
    X, y = sparse_text(2000, 1_000_000, 20, skew=1)
    model, _, peak = traced(lambda: lf.fit(X, y, n_threads=2, **penalty))
    assert model.converged
    assert reference.kkt_violation(model, X, y, **penalty) <= TOL
    assert peak < 40 * 8 * (X.nnz + sum(X.shape))


def test_wide_dense_data_needs_no_square_matrix():
    X, y = synthetic(50, 20_000)
    assert traced(lambda: lf.fit(X, y, l2=1))[2] < 3 * X.nbytes

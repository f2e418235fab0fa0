"""Predictions for a few rows read the coefficients in place, and equal those for many."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from datasets import synthetic
from estimators.comparison import METHODS
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import logreg_fast as lf

WIDE = 2**16


def built(n_classes, n_columns, dtype=np.float64, order="C"):
    """A Model and an estimator with the same random coefficients."""
    shape = (n_classes if n_classes > 2 else 1, 1 + n_columns)
    w = np.random.default_rng(0).normal(size=shape).astype(dtype)
    model = lf.fit(np.eye(n_classes), np.arange(n_classes), l2=1)
    estimator = lf.LogisticRegression()
    estimator.coef_, estimator.intercept_ = w[:, 1:].copy(order), w[:, 0].copy()
    estimator.classes_ = model.classes
    return replace(model, _w=w.astype(np.float64, order)), estimator


def expected(model, X):
    eta = X @ np.atleast_2d(model.coef).T + model.intercept
    logs = special.log_softmax(np.c_[0 * eta, eta] if eta.shape[1] == 1 else eta, axis=1)
    return eta[:, 0] if eta.shape[1] == 1 else eta, np.exp(logs), logs, logs.argmax(axis=1)


def with_long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def with_repeats(X):
    X = sparse.csr_array(X)
    return sparse.csr_array(
        (np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr), X.shape
    )


STORES = [
    *(np.array, np.asfortranarray, np.float32, np.int64, lambda X: np.repeat(X, 2, 1)[:, ::2]),
    *(sparse.csr_array, sparse.csr_matrix, sparse.coo_array, with_long_indices, with_repeats),
    *(lambda X, dtype=dtype: sparse.csr_array(X.astype(dtype)) for dtype in "fqb"),
]


@pytest.mark.parametrize("n_classes", [2, 3, 11])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "fill"),
    [(1, 3, 1), (1, 50, 0.2), (8, 21, 0.1), (9, 21, 1), (300, 90, 0.002)],
)
def test_any_rows_and_coefficients(n_classes, dtype, order, n_rows, n_columns, fill):
    rng, shape = np.random.default_rng(1), (n_rows, n_columns)
    X = rng.integers(-3, 4, shape) * (rng.random(shape) < fill) * 1.0
    model, estimator = built(n_classes, n_columns, dtype, order)
    for i, store in enumerate(STORES):
        method, values = METHODS[i % 4], expected(model, X)[i % 4]
        assert_allclose(getattr(model, method)(store(X)), values, atol=1e-12)
        found = getattr(estimator, method)(store(X))
        assert_allclose(found, values, 1e-7 if found.dtype == np.float32 else 1e-10, 1e-12)


def peak_bytes(call, X):
    call(X)
    tracemalloc.start()
    try:
        call(X)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("n_classes", [2, 9])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_memory_follows_the_rows(n_classes, dtype):
    model, estimator = built(n_classes, WIDE, dtype)
    row = sparse.csr_array(([1.0, 2, 3], [900, WIDE - 1, 0], [0, 3]), (1, WIDE))
    thinned = pickle.loads(pickle.dumps(estimator)).sparsify()
    for fit in (model, estimator, thinned):
        for X in (row, row.tocoo(), row.astype(np.int8)):
            assert_allclose(fit.predict_proba(X), expected(model, X)[1], 1e-6)
            assert peak_bytes(fit.predict_proba, X) < WIDE
    for n_rows in (1, 12) if dtype == np.float64 else (1,):
        assert peak_bytes(estimator.predict_proba, np.ones((n_rows, WIDE))) < WIDE


def test_sparsified_coefficients_may_lack_any_entry():
    estimator = built(4, 6)[1]
    estimator.coef_ *= np.array([[0] * 6, [1] * 6, [0, 0, 1, 0, 0, 0], [1, 0, 0, 0, 0, 1]])
    X = sparse.csr_array(np.vstack([np.eye(6), np.zeros(6)]))
    values = estimator.decision_function(X)
    estimator.sparsify()
    for i in range(7):
        assert_allclose(estimator.decision_function(X[[i]]), values[[i]])


def test_a_wide_fit_with_many_classes_keeps_each_columns_coefficients_together():
    X, y = sparse.eye_array(16, WIDE, format="csr"), np.arange(16) % 8
    estimator = lf.LogisticRegression().fit(X, y)
    assert estimator.coef_.flags.f_contiguous
    assert_array_equal(estimator.predict(X), y)
    model = lf.fit(X, y, l2=1)
    assert model.coef.strides[0] == model.coef.itemsize
    assert_allclose(model.predict_proba(X), estimator.predict_proba(X))


def test_an_offset_reaches_a_sparse_row():
    X, y = synthetic(100, 4, 3)
    model, row, offset = lf.fit(X, y, l2=1), sparse.csr_array(X[:1]), np.array([[1.0, 2, 4]])
    assert_allclose(model.decision_function(row, offset=offset), expected(model, row)[0] + offset)


@pytest.mark.parametrize("which", [0, 1])
def test_faults_in_one_row_are_named(which):
    fit = built(3, 4)[which]
    for store in (np.array, sparse.csr_array):
        with pytest.raises(ValueError, match="X has NaN"):
            fit.predict(store([[0, np.nan, 0, 0]]))
        with pytest.raises(ValueError, match="X has 5"):
            fit.predict(store(np.ones((1, 5))))
    for name, values, message in [
        ("indices", [4], "out of range"),
        ("indices", [-1], "out of range"),
        ("indices", [2**32], "out of range"),
        ("indptr", [0, 2], "malformed"),
    ]:
        row = sparse.csr_array([[0, 1.0, 0, 0]])
        setattr(row, name, np.array(values))
        with pytest.raises(ValueError, match=message):
            fit.predict(row)


def test_attributes_that_disagree_are_refused():
    estimator = built(3, 4)[1]
    estimator.classes_ = np.arange(2)
    with pytest.raises(ValueError, match="coef_ has shape"):
        estimator.predict_proba(np.ones((1, 4)))


@pytest.mark.parametrize("hold", [pd.DataFrame, pa.table, pl.from_pandas])
@pytest.mark.parametrize("options", [{"l2": 1}, {"absorb": "g"}], ids=str)
def test_a_row_of_a_categorical_costs_nothing_for_the_other_levels(hold, options):
    levels, rng = [f"level {i}" for i in range(20_000)], np.random.default_rng(0)
    frame = pd.DataFrame({"g": pd.Categorical(levels * 2, levels), "x": rng.normal(size=40_000)})
    model, row = lf.fit(frame, np.arange(40_000) // 20_000, **options), hold(frame[14:15])
    row = row.cast({"g": pl.Enum(levels)}) if isinstance(row, pl.DataFrame) else row
    assert_allclose(model.predict_proba(row), model.predict_proba(frame)[14:15])
    tracemalloc.start()
    model.predict_proba(row)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * len(levels)

"""Every family, storage and dtype gives the reference's fit and predictions."""

import numpy as np
import pytest
import reference
from checks import assert_same_fit, fit_to_optimum
from datasets import (
    binary_and_multinomial,
    data_b,
    each_dtype,
    each_family,
    each_layout,
    each_storage,
    family_problem,
    synthetic,
    with_int64_indices,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import logreg_fast as lf


def assert_predicts_as_reference(model, X, offset=None):
    twin = reference.Model(model.coef, model.intercept, model.classes)
    for method in ("decision_function", "predict_proba", "predict_log_proba"):
        found, expected = (getattr(each, method)(X, offset=offset) for each in (model, twin))
        assert found.shape == expected.shape
        assert_allclose(found, expected, rtol=1e-11, atol=1e-13)
    assert_array_equal(model.predict(X, offset=offset), twin.predict(X, offset))


@each_family
@each_storage
@each_dtype
def test_fit_and_predictions(family, store, dtype):
    for extras in (False, True):
        X, y, options = family_problem(family, 257, 6, extras=extras)
        X = store(X.astype(dtype))
        options |= {"l2": 0.5} if extras else {}
        model, expected = lf.fit(X, y, **options), reference.fit(X, y, **options)
        assert_same_fit(model, expected)
        assert model.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-8)
        assert_predicts_as_reference(model, X, options.get("offset"))


@each_family
@each_layout
def test_without_an_intercept(family, store):
    X, y, options = family_problem(family, 150, 4)
    model = lf.fit(store(X + 1), y, intercept=False, **options)
    assert_same_fit(model, reference.fit(X + 1, y, intercept=False, **options))
    assert_array_equal(model.intercept, 0)


@binary_and_multinomial
@each_layout
@each_dtype
def test_odd_sizes(n_classes, store, dtype):
    for n, p in [(5, 1), (15, 2), (33, 17), (63, 9), (129, 33), (513, 15), (8191, 7)]:
        X, y = synthetic(n, p, n_classes, density=0.7, seed=n)
        X = store(X.astype(dtype))
        model = fit_to_optimum(X, y, l2=0.3)
        assert_predicts_as_reference(model, X)
        assert_predicts_as_reference(model, X[:1])


def scrambled(matrix):
    """The same matrix with each entry split in two, and each row's or column's in reverse order."""
    ends = zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True)
    order = np.concatenate([np.tile(np.arange(start, stop)[::-1], 2) for start, stop in ends])
    parts = matrix.data[order] / 2, matrix.indices[order], 2 * matrix.indptr
    return with_int64_indices(type(matrix)(parts, shape=matrix.shape))


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(
    "options",
    [{}, {"l2": 3}, {"l1": 9}, {"l1": 9, "l2": 3, "standardize": True}, {"bounds": (0, 1)}],
    ids=str,
)
def test_unsorted_and_duplicate_entries(kind, options):
    X, y = data_b()
    matrix, untouched = scrambled(kind(X)), scrambled(kind(X))
    model = lf.fit(matrix, y, **options)
    assert_same_fit(model, reference.fit(X, y, **options))
    assert_allclose(model.predict_proba(matrix), model.predict_proba(X), rtol=1e-12)
    for part in ("data", "indices", "indptr"):
        assert_array_equal(getattr(matrix, part), getattr(untouched, part))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
@pytest.mark.parametrize("dtype", ["?", "i1", "f4"])
def test_duplicates_add_up_as_in_scipy_whatever_its_flag_says(layout, dtype):
    X, y = synthetic(60, 3, density=0.5)
    matrix = scrambled(sparse.csc_array(X) if layout == "csc" else sparse.csr_array(X))
    matrix = matrix.asformat(layout)
    matrix.data = (9 * matrix.data).astype(dtype)
    matrix.has_canonical_format = True
    assert_same_fit(lf.fit(matrix, y), reference.fit(matrix.toarray(), y))


BUFFERS = {
    "read-only": lambda a: np.frombuffer(a.tobytes(), a.dtype),
    "strided": lambda a: a.repeat(2)[::2],
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "64-bit": lambda a: a.astype(a.dtype.kind + "8"),
    "unsigned": lambda a: a.astype("u4"),
}


@pytest.mark.parametrize("convert", BUFFERS.values(), ids=BUFFERS)
@pytest.mark.parametrize("part", ["data", "indices", "indptr"])
@pytest.mark.parametrize("split", [lambda matrix: matrix, scrambled], ids=["plain", "scrambled"])
def test_sparse_buffers_of_any_kind(split, part, convert):
    X, y = synthetic(60, 3, density=0.5)
    X = 2 * np.ceil(np.abs(X))
    matrix = split(sparse.csr_array(X))
    setattr(matrix, part, convert(getattr(matrix, part)))
    found, expected = (lf.cross_validate(each, y, strengths=[1]) for each in (matrix, X))
    assert_allclose(found.scores, expected.scores, rtol=1e-6)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
def test_spare_room_after_the_last_entry_is_not_read(kind):
    X, y = synthetic(60, 3, density=0.5)
    matrix = kind(X)
    matrix.data = np.append(matrix.data, np.nan)
    matrix.indices = np.append(matrix.indices, np.int32(-1))
    assert_same_fit(lf.fit(matrix, y), reference.fit(X, y))


def test_a_sparse_vector_is_one_column():
    X, y = synthetic(60, 1, density=0.5)
    assert_same_fit(lf.fit(sparse.coo_array(X[:, 0]), y), reference.fit(X, y))


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_every_scipy_format(layout, kind):
    X, y = synthetic(60, 3, density=0.5)
    matrix = getattr(sparse, f"{layout}_{kind}")(X)
    model = lf.fit(matrix, y)
    assert_same_fit(model, reference.fit(X, y))
    assert_predicts_as_reference(model, matrix)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
def test_sparse_with_stored_zeros_integers_or_no_entries(kind):
    X, y = synthetic(80, 4, density=0.4)
    matrix = kind(X)
    matrix.data[::3] = 0
    for each in (matrix, kind(X > 0), kind((9 * X).astype(np.int16)), kind((80, 4))):
        assert_same_fit(lf.fit(each, y, l2=1), reference.fit(each, y, l2=1))

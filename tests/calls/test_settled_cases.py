"""Inputs on which other libraries go wrong, and their known answers, through every call."""

import numpy as np
import pytest
import reference
from datasets import B_INTERCEPT, B_SLOPES, data_b
from every_call import each_call
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logit
from sklearn.datasets import load_breast_cancer, load_iris

import logreg_fast as lf

X, Y = data_b()
B = np.r_[B_INTERCEPT, B_SLOPES]

each_penalised_call = each_call(but=["infer"])
each_function = each_call(but=["estimator"])
# fit_many reports bad data by a warning, and raises when that problem's model is asked for.
failures_may_warn = pytest.mark.filterwarnings("ignore:.* fits failed")


def parameters(model):
    return np.r_[model.intercept, model.coef]


@each_penalised_call
@pytest.mark.parametrize("order", [1, -1])
def test_raw_breast_cancer(call, order):
    X, y = (part[::order] for part in load_breast_cancer(return_X_y=True))
    model = call(X, y, l2=1)
    assert reference.penalised_objective(model, X, y, l2=1) == pytest.approx(53.79461, abs=5e-6)
    assert model.intercept == pytest.approx(28.089, abs=5e-4)


@each_call()
@pytest.mark.parametrize(
    ("scale", "shift"),
    [([1e-4, 1, 1e4], 0), (1, [1e4, 0, 0]), ([1e6, 1, 1], [1.7e9, 0, 0]), ([-1e100, 1, 1], 0)],
    ids=["scaled", "shifted", "timestamp", "huge"],
)
def test_units_do_not_matter(call, scale, shift):
    model = call(X * scale + shift, Y)
    assert_allclose([model.intercept + np.sum(model.coef * shift), *model.coef * scale], B, 0, 1e-5)


@each_call()
def test_a_shift_in_float32(call):
    rounded = np.add(X, [1e4, 0, 0]).astype(np.float32)
    assert_allclose(parameters(call(rounded, Y)), parameters(reference.fit(rounded, Y)), 1e-5)


@each_call()
def test_one_huge_value_is_not_mistaken_for_convergence(call):
    row, dirty = np.flatnonzero(Y == 0)[0], X.copy()
    dirty[row, 0] = -1e100
    expected = reference.fit(np.delete(X, row, axis=0), np.delete(Y, row))
    assert_allclose(parameters(call(dirty, Y)), parameters(expected), atol=1e-5)


@each_penalised_call
def test_heavy_weights(call):
    on_negatives = call(X, Y, weights=np.where(Y == 0, 1e4, 1), l2=1)
    assert_allclose(parameters(on_negatives)[:2], [-8.92273, 0.77626], atol=1e-5)
    on_one_row = call(X, Y, weights=np.r_[1000, np.ones(499)], l2=1)
    assert_allclose(parameters(on_one_row), [1.50354, 1.85103, -1.73073, 1.27255], atol=1e-5)


@each_function
@pytest.mark.parametrize("offset", [10, -60, 1000])
def test_a_constant_offset_moves_only_the_intercept(call, offset):
    model = call(X, Y, offset=np.full(500, offset))
    assert_allclose([model.intercept + offset, *model.coef], B, atol=1e-5)


@each_penalised_call
@pytest.mark.parametrize("penalty", [{"l2": 1e7}, {"l1": 1e4}], ids=str)
def test_the_intercept_is_not_penalised(call, penalty):
    assert call(X, np.arange(500) < 450, **penalty).intercept == pytest.approx(np.log(9), abs=1e-6)


@each_function
def test_counts(call):
    model = call(np.repeat([[0.0], [1.0]], 5, axis=0), np.repeat([2, 6], 5), trials=8)
    assert_allclose(parameters(model), np.log([1 / 3, 9]), atol=1e-6)


@each_function
def test_no_columns(call):
    assert_allclose(parameters(call(X[:, :0], Y)), [logit(Y.mean())], atol=1e-9)


@each_call()
def test_only_constant_columns(call):
    with pytest.warns(lf.AliasingWarning):
        assert_allclose(parameters(call(np.ones((500, 2)), Y)), [logit(Y.mean()), 0, 0], 1e-6)


@each_call()
def test_the_later_copy_of_a_column_is_left_at_zero(call):
    with pytest.warns(lf.AliasingWarning):
        model = call(X[:, [0, 1, 2, 0]], Y)
    assert_allclose(parameters(model)[:4], B, atol=1e-5)
    assert model.coef[3] == 0


@each_call()
def test_complete_separation(call):
    x = np.resize([-3.0, -2, -1, 1, 2, 3], (30, 1))
    with pytest.warns(lf.SeparationWarning):
        model = call(x, x[:, 0] > 0)
    assert_allclose(model.predict_proba(x)[:, 1], x[:, 0] > 0, atol=1e-8)


@each_call()
def test_quasi_complete_separation(call):
    with pytest.warns(lf.SeparationWarning):
        model = call(np.repeat([[0.0], [0.0], [1.0]], 10, axis=0), np.repeat([0, 1, 1], 10))
    assert_allclose(model.predict_proba(np.array([[0.0], [1.0]]))[:, 1], [0.5, 1], atol=1e-7)


@each_function
def test_setosa_is_separated(call):
    with pytest.warns(lf.SeparationWarning):
        assert_array_equal(call(*load_iris(return_X_y=True)).separated.sum(axis=1), [4, 0, 0])


def halved_and_unsorted(matrix):
    """The parts of a CSR matrix with int64 indices, that holds each entry as two halves."""
    n, p = matrix.shape
    indices = np.tile(np.r_[np.arange(p)[::-1], np.arange(p)], n)
    return np.c_[matrix[:, ::-1], matrix].ravel() / 2, indices, 2 * p * np.arange(n + 1)


@each_call(but=["infer", "dask"])
@pytest.mark.parametrize("penalty", [{}, {"l1": 9}, {"l2": 9}], ids=str)
def test_untidy_sparse_matrices(call, penalty):
    by_row, by_column = halved_and_unsorted(X), halved_and_unsorted(X.T)
    expected = parameters(reference.fit(X, Y, **penalty))
    for matrix in sparse.csr_array(by_row, X.shape), sparse.csc_array(by_column, X.shape):
        assert_allclose(parameters(call(matrix, Y, **penalty)), expected, atol=1e-5)


@each_call(but=["infer", "estimator"])
@pytest.mark.parametrize(
    ("options", "kept"),
    [({"bounds": (0, None)}, [0, 2]), ({"l1": 1e6, "penalty_factor": [0, 1, 1]}, [0])],
    ids=["bounds", "factors"],
)
def test_exact_zeros_leave_the_fit_to_the_other_columns(call, options, kept):
    model = call(X, Y, **options)
    assert_array_equal(np.flatnonzero(model.coef), kept)
    expected = parameters(reference.fit(X[:, kept], Y))
    assert_allclose([model.intercept, *model.coef[kept]], expected, atol=1e-5)


def with_value(value):
    return np.where(np.arange(1500).reshape(500, 3) == 22, value, X)


REFUSED = {
    "NaN": ({"X": with_value(np.nan)}, "X has NaN.* row 7, column 1"),
    "infinity": ({"X": with_value(np.inf)}, "X has infinity at row 7, column 1"),
    "tiny column": ({"X": X * [1, 4e-208, 1]}, "column 1 is so small"),
    "complex": ({"X": X + 0j}, "X must hold real numbers"),
    "lengths": ({"y": Y[1:]}, "y has .*499"),
    "no rows": ({"X": X[:0], "y": Y[:0]}, "X has no rows"),
    "one class": ({"y": 0 * Y}, "only one class"),
    "one class with weight": ({"weights": Y}, "only one class.*zero weights"),
    "negative weights": ({"weights": Y - 0.5}, "weights must not be negative.*row"),
    "too many successes": ({"y": 3 * Y, "trials": 2}, "must not exceed trials.*row"),
    "continuous y": ({"y": X[:, 0]}, r"proportions in \[0, 1\].*row"),
}


@each_function
@failures_may_warn
@pytest.mark.parametrize(("arguments", "message"), REFUSED.values(), ids=REFUSED)
def test_bad_data_are_refused_by_name(call, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(**{"X": X, "y": Y} | arguments)

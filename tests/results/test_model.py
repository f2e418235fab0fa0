"""`Model`: its attributes and predictions."""

import pickle

import numpy as np
import pytest
from datasets import binary_and_multinomial, data_b, synthetic
from numpy.testing import assert_allclose, assert_array_equal

import logreg_fast as lf


def test_binary_attributes():
    model = lf.fit(*data_b())
    assert isinstance(model, lf.Model)
    assert model.coef.shape == model.aliased.shape == model.separated.shape == (3,)
    assert isinstance(model.intercept, float)
    assert isinstance(model.log_likelihood, float)
    assert model.converged is True
    assert model.n_iter > 0
    assert model.feature_names is None
    assert not (model.aliased | model.separated).any()


@pytest.mark.parametrize("l2", [0, 1])
def test_multinomial_parameters_sum_to_zero(l2):
    model = lf.fit(*synthetic(300, 5, 4), l2=l2)
    assert model.coef.shape == model.aliased.shape == model.separated.shape == (4, 5)
    assert model.intercept.shape == (4,)
    assert_allclose(np.column_stack([model.intercept, model.coef]).sum(axis=0), 0, atol=1e-10)


@binary_and_multinomial
def test_immutable(n_classes):
    model = lf.fit(*synthetic(100, 2, n_classes))
    with pytest.raises(AttributeError):
        model.coef = model.coef * 2
    arrays = [model.coef, model.classes, model.aliased, model.separated]
    assert not any(array.flags.writeable for array in arrays)
    assert n_classes == 2 or not model.intercept.flags.writeable


def test_holds_no_training_data():
    assert len(pickle.dumps(lf.fit(*synthetic(20_000, 3)))) < 4000


@pytest.mark.parametrize("score", [-1000, -40, 40, 1000])
def test_binary_tails(score):
    model = lf.fit(*data_b())
    X, offset = np.zeros((1, 3)), np.array([score - model.intercept])
    expected = -np.logaddexp(0, [[score, -score]])
    assert_allclose(model.predict_log_proba(X, offset=offset), expected, rtol=1e-12)
    assert_allclose(model.predict_proba(X, offset=offset), np.exp(expected), rtol=1e-12)


@pytest.mark.parametrize("score", [40, 1000])
def test_multinomial_tails(score):
    model = lf.fit(*synthetic(100, 2, 3))
    X, offset = np.zeros((1, 2)), np.array([[score, 0, -score]]) - model.intercept
    expected = np.array([[-np.exp(-score), -score, -2 * score]])
    assert_allclose(model.predict_log_proba(X, offset=offset), expected, rtol=1e-12)
    assert_allclose(model.predict_proba(X, offset=offset), np.exp(expected), rtol=1e-12)


def test_one_dimensional_x_is_one_feature():
    X, y = data_b()
    model = lf.fit(X[:, 0], y)
    assert_array_equal(model.coef, lf.fit(X[:, :1], y).coef)
    assert_allclose(model.decision_function([1, 2]), model.intercept + model.coef * [1, 2])


@pytest.mark.parametrize("number", [2, 2.0, np.float32(2), np.array(2.0)], ids=repr)
def test_a_number_is_one_row_of_one_column(number):
    X, y = data_b()
    model = lf.fit(X[:, 0], y)
    assert_array_equal(model.predict_proba(number), model.predict_proba([[2]]), strict=True)
    with pytest.raises(ValueError, match="the model has 3"):
        lf.fit(X, y).predict_proba(number)


def test_relative_to():
    X, y = synthetic(300, 2, 3)
    model = lf.fit(X, np.array(["a", "b", "c"])[y])
    relative = model.relative_to("b")
    assert_allclose(relative.coef, model.coef - model.coef[1], atol=1e-15)
    assert relative.intercept[1] == 0
    assert model.intercept[1] != 0
    assert_allclose(relative.predict_proba(X), model.predict_proba(X), rtol=1e-12)
    with pytest.raises(ValueError, match="zebra"):
        model.relative_to("zebra")


@pytest.mark.parametrize("dtype", ["i8", "f4", "U1", "M8[ns]", "m8[ns]"])
def test_relative_to_either_of_two_classes(dtype):
    X, y = data_b()
    model = lf.fit(X, y.astype(dtype))
    first, second = map(model.relative_to, model.classes)
    assert_array_equal(first.predict_proba(X), model.predict_proba(X))
    assert_array_equal(second.classes, model.classes[::-1])
    assert_array_equal(second.decision_function(X), -model.decision_function(X))
    with pytest.raises(ValueError, match="not a class"):
        model.relative_to("zebra")

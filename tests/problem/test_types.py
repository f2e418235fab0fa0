"""Each storage format, family and penalty keeps the contract of its base class."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.special import softmax

from logreg_fast._inputs.features import read_features
from logreg_fast._problem.design import Design
from logreg_fast._problem.family import Family, family_for
from logreg_fast._problem.layout import Layout
from logreg_fast._problem.penalty import ElasticNet, Penalty
from logreg_fast._problem.response import Response

assert_allclose = partial(np.testing.assert_allclose, atol=1e-12)

RNG = np.random.default_rng(0)
X = RNG.integers(-2, 3, (30, 4)) * (RNG.random((30, 4)) < 0.6) * np.array([1.0, 1, 0, 2])
WITH_ONES = np.column_stack([np.ones(30), X])
FORMATS = {
    "by rows": X,
    "by columns": np.asfortranarray(X),
    "float32": X.astype(np.float32),
    "sparse": sparse.csr_array(X),
}


@pytest.fixture(params=FORMATS)
def design(request):
    return read_features(FORMATS[request.param])[0]


@pytest.fixture(params=[2, 4])
def family(request):
    return family_for(np.arange(request.param))


def values_of(design):
    return np.column_stack([design.column(j) for j in range(design.n_columns)])


@pytest.mark.parametrize("base", [Design, Family, Penalty])
def test_a_subclass_that_lacks_a_method_cannot_be_made(base):
    with pytest.raises(TypeError, match="abstract"):
        type("Unfinished", (base,), {})(X)


def test_products(design):
    rng = np.random.default_rng(1)
    w, weights, centre = rng.normal(size=(3, 5)), rng.random((2, 30)), np.array([1.0, 0, 0, -2])
    centred = WITH_ONES - np.append(0, centre)
    assert_allclose(design.times(w), WITH_ONES @ w.T)
    assert_allclose(design.gram(weights[0], None, 1), WITH_ONES.T * weights[0] @ WITH_ONES)
    assert_allclose(design.with_ones(centre) @ w.T, centred @ w.T)
    assert_allclose(values_of(design.combine_columns(w.T)), WITH_ONES @ w.T)
    assert_allclose(design.column_sums(weights), weights @ WITH_ONES)


def test_parts(design):
    assert_array_equal(values_of(design.take_rows(np.array([5, 2, 5]))), X[[5, 2, 5]])
    assert_array_equal(values_of(design.take_columns(np.array([0, 3]), 1)), X[:, [0, 3]])
    blocks = [values_of(design.take_rows(rows)) for rows in design.row_blocks(20)]
    assert len(blocks) > 1
    assert_array_equal(np.vstack(blocks), X)


def test_searches(design):
    assert design.find(lambda values: values > 2) == tuple(np.argwhere(X > 2)[0])
    assert design.find(lambda values: values > 9) is None
    assert design.columns_with(lambda values: values != 0).tolist() == [True, True, False, True]


def test_a_family_agrees_with_the_softmax_of_its_classes(family):
    rng = np.random.default_rng(2)
    eta = rng.normal(size=(30, family.n_predictors))
    y = rng.integers(len(family.classes), size=30).astype(family.code_type)
    expected = softmax(family.to_classes(eta), axis=1)
    assert_allclose(family.inverse_link(eta), expected)
    assert_allclose(family.from_classes(family.to_classes(eta)), eta)
    assert_array_equal(family.label(family.shown(eta, 1)), expected.argmax(axis=1))
    assert_array_equal(family.observed(y), np.eye(len(family.classes))[y][:, family.events])
    assert_allclose(Response(y, family).losses([eta]), -np.log(expected[np.arange(30), y]).sum())


def test_centred_parameters_give_the_same_predictors():
    w, centre, layout = np.arange(10.0).reshape(2, 5), X.mean(axis=0), Layout(2, 4)
    moved = layout.at_centre(w, centre)
    assert_allclose(
        (X - centre) @ layout.slopes(moved).T + layout.intercepts(moved), WITH_ONES @ w.T
    )
    assert_allclose(layout.at_zero(moved, centre), w)


def test_only_the_ways_that_bounds_leave_open_violate():
    lower, upper = np.array([0, 0, -np.inf, 1]), np.full(4, np.inf)
    penalty = ElasticNet(l1=2.0, lower=lower, upper=upper)
    ratios = penalty.kkt_ratios(penalty.dual_norms(np.array([[3.0, -3, 1, 0]])))
    assert ratios.tolist() == [0, 1.5, 0.5, np.inf]

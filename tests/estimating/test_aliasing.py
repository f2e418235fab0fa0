"""Dependent columns: the later one is fixed at zero, marked and named."""

import numpy as np
import pandas as pd
import pytest
import reference
from checks import TOL, fit_to_optimum
from datasets import (
    binary_and_multinomial,
    data_b,
    each_family,
    each_layout,
    family_problem,
    synthetic,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit

import logreg_fast as lf


def assert_aliased(X, y, columns, **options):
    with pytest.warns(lf.AliasingWarning, match=rf"\b{columns[0]}\b"):
        model = lf.fit(X, y, **options)
    mask = np.isin(np.arange(X.shape[1]), columns)
    assert model.converged
    assert_array_equal(model.aliased, np.broadcast_to(mask, model.coef.shape))
    assert_array_equal(model.coef[..., mask], 0)
    assert not model.separated.any()
    rest = reference.Model(model.coef[..., ~mask], model.intercept)
    assert reference.excess(rest, reference.as_dense(X)[:, ~mask], y, **options) <= TOL
    return model


@each_family
@each_layout
def test_copy_of_a_column(family, store):
    X, y, options = family_problem(family, 300, 3)
    assert_aliased(store(X[:, [0, 1, 0, 2]]), y, [2], **options)


@pytest.mark.parametrize("scale", [1, 1e-9, 1e9])
def test_linear_combination_in_any_units(scale):
    X, y = data_b()
    wider = np.column_stack([X, scale * (X[:, 0] - 0.3 * X[:, 2] + 100)])
    model = assert_aliased(wider, y, [3])
    assert_allclose(model.predict_proba(wider), reference.fit(X, y).predict_proba(X), atol=1e-7)


@binary_and_multinomial
@pytest.mark.parametrize("n", [300, 40_000])
def test_full_one_hot_codes(n_classes, n):
    X, y = synthetic(n, 2, n_classes)
    rows = np.arange(n)
    X = np.column_stack([np.eye(3)[rows % 3], X, np.eye(4)[rows % 4]])
    assert_aliased(X, y, [2, 8])
    assert_aliased(X, y, [8], intercept=False)


@each_layout
def test_only_constant_columns(store):
    y = data_b()[1]
    model = assert_aliased(store(np.tile([0.1, 0, 1e9], (500, 1))), y, [0, 1, 2])
    assert model.intercept == pytest.approx(logit(y.mean()), abs=1e-9)


def test_rows_without_weight_identify_nothing():
    X, y = data_b()
    ignored = np.arange(500) < 10
    assert_aliased(np.column_stack([X, ignored]), y, [3], weights=1.0 - ignored)


def test_warning_names_the_feature():
    X, y = data_b()
    with pytest.warns(lf.AliasingWarning, match="inches"):
        lf.fit(pd.DataFrame({"metres": X[:, 0], "inches": X[:, 0] / 0.0254}), y)


def test_year_and_its_square_are_kept():
    X, y = data_b()
    year = np.round(2000 + 5 * X[:, 0])
    assert not fit_to_optimum(np.column_stack([year, year**2]), y).aliased.any()


def test_columns_that_differ_in_two_rows_are_kept():
    X, y = synthetic(60_000, 3)
    X[:, 2] = X[:, 1]
    X[[12_345, 43_211], 2] += 1
    y[[12_345, 43_211]] = 0, 1
    assert not fit_to_optimum(X, y).aliased.any()


def test_ridge_shares_the_effect_between_copies():
    X, y = data_b()
    model = fit_to_optimum(X[:, [0, 0, 1]], y, l2=1)
    assert model.coef[0] == pytest.approx(model.coef[1], abs=1e-7)
    assert not model.aliased.any()


@pytest.mark.parametrize("seed", [2, 4])
def test_a_chain_of_near_copies_does_not_make_every_later_column_aliased(seed):
    """Rows that are proportional but for float32's rounding leave many tiny pivots."""
    rng = np.random.default_rng(seed)
    words = np.repeat((rng.random((30, 90)) < 0.06) * rng.random((30, 90)), 3, axis=0)
    X = np.c_[(words * rng.uniform(0.5, 1, (90, 1))).astype(np.float32), np.eye(90)[:, :60]]
    with pytest.warns(lf.AliasingWarning), pytest.warns(lf.SeparationWarning):
        model = lf.fit(X, rng.integers(0, 2, 90))
    ranks = [np.linalg.matrix_rank(np.c_[np.ones(90), A]) for A in (X, X[:, ~model.aliased])]
    assert ranks[0] == ranks[1]


@pytest.mark.parametrize("n_rounded", [1, 100])
def test_a_column_that_varies_only_by_rounding_is_aliased(n_rounded):
    X, y = synthetic(600, 2)
    rounded = np.where(np.arange(600) < n_rounded, 0.1 + 0.2, 0.3)
    with pytest.warns(lf.AliasingWarning, match="column 2"):
        model = lf.fit(np.column_stack([X, rounded]), y)
    assert model.converged
    assert model.coef == pytest.approx([*lf.fit(X, y).coef, 0])

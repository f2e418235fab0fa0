"""Separated data: the columns are named, and the rest take their limits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import reference
from checks import fit_to_optimum
from datasets import data_b, each_layout, sparse_text, synthetic
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_iris

import logreg_fast as lf
from logreg_fast._estimating.null_space import find_null_space
from logreg_fast._estimating.pairs import RULED_OUT
from logreg_fast._estimating.search import Search
from logreg_fast._inputs.data import read_data

STEP = np.array([-3.0, -2, -1, 1, 2, 3])


def fit_separated(X, y, match=None, **options):
    with pytest.warns(lf.SeparationWarning, match=match):
        model = lf.fit(X, y, **options)
    assert np.isfinite(model.coef).all()
    return model


@pytest.mark.parametrize("x", [STEP, 1e-8 * STEP, 1e8 * STEP, STEP + 1e6])
def test_complete(x):
    model = fit_separated(x, STEP > 0, "column 0")
    assert list(model.separated) == [True]
    assert_allclose(model.predict_proba(x)[:, 1], STEP > 0, atol=1e-8)
    assert model.log_likelihood == pytest.approx(0, abs=1e-8)


def test_quasi_complete():
    model = fit_separated([0, 1], [10, 10], trials=[20, 10])
    assert list(model.separated) == [True]
    assert model.intercept == pytest.approx(0, abs=1e-7)
    assert_allclose(model.predict_proba([0, 1])[:, 1], [0.5, 1], atol=1e-8)


def test_warning_names_the_feature_and_the_remedies():
    fit_separated(pd.DataFrame({"dose": STEP}), STEP > 0, r"(?si)(?=.*dose)(?=.*firth)(?=.*l2)")


@each_layout
@pytest.mark.parametrize("n", [400, 300_000])
def test_three_separated_rows(store, n):
    X, y = synthetic(n, 3)
    rows = [7, n // 2 + 1, n - 3]
    X[:, 1] = 0
    X[rows, 1], y[rows] = 1, 0
    model = fit_separated(store(X), y, "column 1")
    assert list(model.separated) == [False, True, False]
    assert_allclose(model.predict_proba(X[rows])[:, 1], 0, atol=1e-8)
    rest = reference.Model(model.coef[::2], model.intercept)
    assert reference.excess(rest, np.delete(X, rows, axis=0)[:, ::2], np.delete(y, rows)) <= 1e-9


def test_separation_by_a_combination_of_columns():
    X, y = data_b()
    lifted = (y == 1) & (np.arange(500) < 20)
    X = np.round(64 * X) / 64
    model = fit_separated(np.column_stack([X, X[:, 0] + lifted]), y)
    assert list(model.separated) == [True, False, False, True]
    assert_allclose(model.coef[1:3], reference.fit(X[~lifted], y[~lifted]).coef[1:], atol=1e-6)


def test_a_row_without_weight_does_not_hide_separation():
    model = fit_separated([*STEP, 3], [*(STEP > 0), False], weights=[1] * 6 + [0])
    assert model.separated.all()


def test_raw_breast_cancer_is_completely_separated():
    X, y = load_breast_cancer(return_X_y=True)
    model = fit_separated(X, y)
    assert model.separated.all()
    assert_allclose(model.predict_proba(X)[:, 1], y, atol=1e-8)


def test_more_columns_than_rows():
    X, y = synthetic(12, 30)
    with pytest.warns(lf.AliasingWarning):
        model = fit_separated(X, y)
    assert_array_equal(model.aliased, np.arange(30) >= 11)
    assert_allclose(model.predict_proba(X)[:, 1], y, atol=1e-8)


def test_iris():
    iris = load_iris()
    X, y = iris.data, iris.target_names[iris.target]
    model = fit_separated(X, y, "setosa")
    assert model.separated[0].all()
    proba = model.predict_proba(X)
    assert_allclose(proba[:, 0], y == "setosa", atol=1e-8)
    assert_allclose(proba[50:, 1:], reference.fit(X[50:], y[50:]).predict_proba(X[50:]), atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_the_null_space_of_rows_that_are_proportional_but_for_rounding(seed):
    """As tf-idf rows in float32 are. Their two classes exclude the first, so both must move."""
    rng = np.random.default_rng(seed)
    X = np.repeat(rng.random((3, 30)), 3, axis=0) * rng.uniform(0.5, 1, (9, 1))
    data = read_data(X.astype(np.float32), np.arange(9) % 3)
    y, offset = (1 + np.arange(9) % 2).astype(np.int32), np.tile([-RULED_OUT, 0, 0], (9, 1))
    data = data.with_response(replace(data.response, y=y, offset=offset))
    free = np.arange(3)[:, None] > np.zeros(31)
    space = find_null_space(data, free)
    assert np.count_nonzero(free & ~space.dependent) == 9
    moves = data.predictors(space.through(rng.normal(size=free.shape)).at_zero().w)
    assert_allclose(moves[:, 1], moves[:, 2], rtol=0, atol=1e-12)


def test_a_limit_that_is_not_reached_is_not_claimed(monkeypatch):
    X, y = data_b()
    monkeypatch.setattr(Search, "_ways_to_limit", lambda self, w, shares: [2 * w])
    with pytest.warns(UserWarning, match="separated|Rounding") as caught:
        model = lf.fit(np.column_stack([X, y * (np.arange(500) < 20)]), y)
    assert [warning.category for warning in caught] == [lf.SeparationWarning, lf.ConvergenceWarning]
    assert "at their limits" not in str(caught[0].message)
    assert not model.converged


def test_a_wide_fit_falls_back_on_its_guide_with_what_signs_showed(monkeypatch):
    X, y = sparse_text(1500, 450, 4)
    X = X[:, np.unique(X.indices)]
    expected, ways = fit_separated(X, y), Search._ways_to_limit
    monkeypatch.setattr(Search, "_ways_to_limit", lambda *args: list(ways(*args))[-1:])
    with pytest.warns(UserWarning, match="separated|Rounding"):
        model = lf.fit(X, y)
    assert model.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-3)


def test_strong_but_finite_effect_is_not_flagged():
    x = np.linspace(-1, 1, 2000)
    y = x > 0
    y[[999, 1000]] = True, False
    model = fit_to_optimum(x, y)
    assert model.coef[0] > 1000
    assert not model.separated.any()


@pytest.mark.parametrize("penalty", [{"l2": 1e-6}, {"l1": 1e-3}, {"bounds": (-5, 5)}], ids=str)
def test_a_penalty_or_bound_gives_a_finite_optimum(penalty):
    assert not fit_to_optimum(STEP, STEP > 0, **penalty).separated.any()


def test_the_warning_names_the_separated_classes():
    fit_separated(*load_iris(return_X_y=True), match="^Rows of class 0 are separated")
    fit_separated(STEP, [0, 0, 1, 1, 2, 2], match="^Rows of classes 0, 1, 2 are separated")


@pytest.mark.parametrize("n", [2000, 200_000])
def test_a_separated_level_of_the_rare_class(n):
    """Its rows begin far on their wrong side, so one step takes them past all curvature."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4))
    y = X[:, 0] - 5 > rng.logistic(size=n)
    X[:, 3] = 0
    X[np.flatnonzero(y)[:3], 3] = 1
    assert_array_equal(fit_separated(X, y).separated, [False, False, False, True])


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda X, y: lf.path(X, y, strengths=[0]), "strengths above 0"),
        (lambda X, y: lf.fit(X, y, bounds=(0, None)), "l2="),
        (lf.LogisticRegression(alpha=0).fit, "alpha above 0"),
        (lf.LogisticRegressionCV(alphas=[0], cv=2).fit, "alphas above 0"),
    ],
)
def test_warnings_offer_the_calls_own_remedies(call, remedy):
    x = np.arange(12.0)[:, None]
    with pytest.warns(lf.SeparationWarning) as caught:
        call(x, x[:, 0] > 5)
    for message in (str(warning.message) for warning in caught):
        assert remedy in message
        assert "firth" not in message


@pytest.mark.parametrize("seed", range(4))
def test_a_far_column_stays_finite_beside_levels_that_stand_in_for_the_intercept(seed):
    rng, marked = np.random.default_rng(seed), np.arange(300) < 5
    levels, year = np.eye(5)[rng.integers(5, size=300)], rng.integers(2018, 2021, 300)
    X, y = np.column_stack([levels, year, 2000 + marked]), marked | (rng.random(300) < 0.5)
    with pytest.warns(lf.SeparationWarning):
        result = lf.infer(X, y, intercept=False)
    rest = lf.infer(X[5:, :6], y[5:], intercept=False)
    assert result.separated.tolist() == [True] * 5 + [False, True]
    assert result.z[5] == pytest.approx(rest.z[5], rel=1e-6)

"""The estimators pass scikit-learn's checks, and give its answers."""

import inspect

import numpy as np
import pytest
from datasets import binary_and_multinomial, data_b, dense_and_sparse, synthetic
from estimators.comparison import EXACT, METHODS, MODERN, assert_same_attributes, each_estimator
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.utils import estimator_checks

import logreg_fast as lf


@estimator_checks.parametrize_with_checks(
    [
        lf.LogisticRegression(),
        lf.LogisticRegression(l1_ratio=0.5),
        lf.LogisticRegressionCV(Cs=3, cv=3),
    ]
)
@pytest.mark.filterwarnings("ignore:The least populated class", "ignore:Can't check dok")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@each_estimator
def test_column_name_check(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@each_estimator
def test_same_parameters(kind):
    ours, theirs = (
        {name: p.default for name, p in inspect.signature(k).parameters.items()}
        for k in (kind, getattr(linear_model, kind.__name__))
    )
    assert theirs.keys() <= ours.keys() <= {*theirs, "alpha", "alphas", "penalty", "n_jobs"}
    settled = {k: v for k, v in theirs.items() if v not in ("deprecated", "warn", "auto")}
    settled |= {name: None for name in ("alpha", "alphas", "C", "Cs") if name in ours}
    assert (settled | MODERN if "Cs" in ours else settled).items() <= ours.items()
    assert ours.get("use_legacy_attributes", False) is False


@binary_and_multinomial
@dense_and_sparse
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 0},
        {"alpha": 20, "fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {1: 4}},
        {"l1_ratio": 0.6, "alpha": 10, "solver": "saga", "max_iter": 10_000, "random_state": 0},
    ],
    ids=str,
)
def test_same_answers(n_classes, store, options):
    X, y = synthetic(150, 4, n_classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, 150)
    ours = lf.LogisticRegression(**options).fit(store(X), y, weights)
    theirs = linear_model.LogisticRegression(**EXACT | options).fit(X, y, weights)
    assert_same_attributes(ours, theirs, 1e-6)
    for method in METHODS:
        assert_allclose(getattr(ours, method)(store(X)), getattr(theirs, method)(X), atol=1e-6)


@pytest.mark.parametrize("fitted", [np.float32, np.float64, np.int64, np.uint8])
@pytest.mark.parametrize("given", [np.float32, np.float64, np.int64, np.uint8])
def test_same_dtypes(fitted, given):
    X, y = data_b()
    ours, theirs = (
        module.LogisticRegression().fit((X + 5).astype(fitted), y) for module in (lf, linear_model)
    )
    assert_same_attributes(ours, theirs, 0.05)
    X = (X + 5).astype(given)
    for method in METHODS:
        assert getattr(ours, method)(X).dtype == getattr(theirs, method)(X).dtype


@binary_and_multinomial
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"refit": False, "fit_intercept": False},
        {"scoring": "accuracy"},
        {"scoring": "neg_brier_score"},
        {"l1_ratios": [0.2, 0.9], "solver": "saga", "tol": 1e-9, "max_iter": 10_000},
    ],
    ids=str,
)
def test_same_cross_validated_answers(n_classes, options):
    X, y = synthetic(120, 3, n_classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, 120)
    options = MODERN | {"alphas": [3.0, 10.0, 0.5], "cv": 3, "random_state": 0} | options
    ours = lf.LogisticRegressionCV(**options).fit(X, y, weights)
    theirs = linear_model.LogisticRegressionCV(**EXACT | options).fit(X, y, weights)
    assert_same_attributes(ours, theirs, 1e-6)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))

"""`LogisticRegression`: its parameters and predictions."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import reference
from checks import TOL
from datasets import data_b, synthetic
from estimators.comparison import each_estimator
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import exceptions, linear_model
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer

import logreg_fast as lf


@pytest.mark.parametrize(
    ("options", "penalty"),
    [
        ({"penalty": "l2", "l1_ratio": None, "dual": True, "solver": "liblinear"}, {"l2": 0.5}),
        ({"penalty": "l1", "solver": "saga", "n_jobs": -1}, {"l1": 0.5}),
        ({"penalty": "elasticnet", "l1_ratio": 0.2}, {"l1": 0.1, "l2": 0.4}),
        ({"penalty": None}, {}),
    ],
)
def test_the_penalty_argument(options, penalty):
    X, y = data_b()
    model = lf.LogisticRegression(C=2, **options).fit(X, y)
    assert_allclose(model.coef_[0], reference.fit(X, y, **penalty).coef, rtol=1e-7)


@pytest.mark.parametrize(
    ("options", "l2"),
    [({"alpha": 4}, 4), ({"alpha": 0}, 0), ({"alpha": 4, "C": "deprecated"}, 4), ({"C": 4}, 0.25)],
    ids=str,
)
def test_the_strength_by_either_name(options, l2):
    X, y = data_b()
    model = lf.LogisticRegression(**options).fit(X, y)
    assert_allclose(model.coef_[0], reference.fit(X, y, l2=l2).coef, rtol=1e-7)


@pytest.mark.parametrize("limits", [{}, {"tol": 1e-6}, {"max_iter": 200}, {"tol": 0}])
def test_default_and_stricter_limits_reach_the_optimum(limits):
    X, y = load_breast_cancer(return_X_y=True)
    fitted = lf.LogisticRegression(**limits).fit(X, y)
    model = reference.Model(fitted.coef_[0], fitted.intercept_[0])
    assert reference.excess(model, X, y, l2=1) <= TOL


@each_estimator
def test_a_looser_tol_is_obeyed(kind):
    X, y = load_breast_cancer(return_X_y=True)
    options = {"alphas": [1], "cv": 2} if kind is lf.LogisticRegressionCV else {}
    loose, exact = (kind(tol=tol, **options).fit(X, y) for tol in (0.3, 1e-4))
    assert loose.n_iter_.sum() < exact.n_iter_.sum()
    assert reference.excess(reference.Model(loose.coef_[0], loose.intercept_[0]), X, y, l2=1) < 0.09


@each_estimator
@pytest.mark.parametrize("max_iter", [0, 1])
@pytest.mark.parametrize("category", [lf.ConvergenceWarning, exceptions.ConvergenceWarning])
def test_a_lower_max_iter_is_obeyed_and_either_filter_catches_it(kind, max_iter, category):
    X, y = synthetic(2000, 12)  # enough for the folds to run in threads
    with warnings.catch_warnings(action="ignore", category=category):
        assert kind(max_iter=max_iter).fit(X, y).n_iter_.max() == max_iter
    with pytest.warns(category, match="raise max_iter") as caught:
        kind(max_iter=max_iter).fit(X, y)
    assert caught[0].filename == __file__ or kind is lf.LogisticRegressionCV
    with pytest.warns(lf.ConvergenceWarning) as caught:
        lf.fit(X, y, max_iter=max_iter)
    assert caught[0].category is lf.ConvergenceWarning


def test_warm_start():
    X, y = synthetic(300, 5, 3)
    model = lf.LogisticRegression(warm_start=True).fit(X, y)
    coef, n_iter = model.coef_, model.n_iter_
    assert model.fit(X, y).n_iter_ < n_iter
    assert_allclose(model.coef_, coef, atol=1e-8)
    assert model.fit(X[:, :2], y > 0).coef_.shape == (1, 2)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_class_without_weight_is_kept(n_classes, fit_intercept):
    X, y = synthetic(200, 4, n_classes)
    options = {"fit_intercept": fit_intercept}
    model = lf.LogisticRegression(**options).fit(X, y, y != 1)
    theirs = linear_model.LogisticRegression(tol=1e-12, max_iter=999, **options).fit(X, y, y != 1)
    assert_array_equal(model.classes_, np.arange(n_classes))
    assert_allclose(model.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_predictions_follow_the_attributes():
    X, y = data_b()
    model = lf.LogisticRegression().fit(X, y)
    model.coef_[0, 1] = 7
    model.intercept_ += 1
    assert_allclose(model.decision_function(X), X @ model.coef_[0] + model.intercept_)
    built = lf.LogisticRegression()
    built.coef_, built.intercept_, built.classes_ = [[1, 0, 0]], 0.0, ["no", "yes"]
    assert_array_equal(built.predict(X), np.where(X[:, 0] > 0, "yes", "no"))
    built.intercept_ = np.nan
    with pytest.raises(ValueError, match="intercept_ must be finite"):
        built.predict(X)


def test_log_probabilities_keep_their_tails():
    model = lf.LogisticRegression().fit(*data_b())
    far = np.array([[1000.0, 0, 0]])
    assert model.predict_log_proba(far)[0, 0] == pytest.approx(-model.decision_function(far)[0])


def test_column_names_reach_warnings_and_do_not_outlive_a_refit():
    X, y = data_b()
    frame = pd.DataFrame({"a": X[:, 0], "twin": X[:, 0]})
    with pytest.warns(lf.AliasingWarning, match="'twin'"):
        model = lf.LogisticRegression(C=np.inf).fit(frame, y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X[:, :2])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lf.LogisticRegression(C=0), "C must be positive"),
        (lf.LogisticRegression(C=-1), "C must be"),
        (lf.LogisticRegression(alpha=-1), "alpha must be"),
        (lf.LogisticRegression(alpha=2, C=2), "alpha or C, not both"),
        (lf.LogisticRegression(C=0.001).set_params(alpha=1), "alpha or C, not both"),
        (lf.LogisticRegression(alpha=500).set_params(C=1.0), "alpha or C, not both"),
        (lf.LogisticRegressionCV(alphas=10, Cs=[1]), "alphas or Cs, not both"),
        (lf.LogisticRegressionCV(alphas=[1], Cs=10), "alphas or Cs, not both"),
        (lf.LogisticRegression(l1_ratio=2), "l1_ratio must be in"),
        (lf.LogisticRegression("ridge"), "penalty must be"),
        (lf.LogisticRegression("elasticnet", l1_ratio=None), "l1_ratio must be given"),
        (lf.LogisticRegression(class_weight="even"), "class_weight must be"),
        (lf.LogisticRegression(class_weight={0: -1}), "class_weight must not be negative"),
        (lf.LogisticRegressionCV(Cs=[]), "Cs must be a list"),
        (lf.LogisticRegressionCV(Cs=[1, 0]), "Cs must be positive"),
        (lf.LogisticRegressionCV(alphas=[1, -1]), "alphas must be finite and not negative"),
        (lf.LogisticRegressionCV(alphas=3, Cs=np.ones(2)), "alphas or Cs, not both"),
        (lf.LogisticRegressionCV(l1_ratios=0.5), "l1_ratios must be a list"),
        (lf.LogisticRegressionCV(penalty=None), "nothing to choose"),
    ],
    ids=str,
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        pickle.loads(pickle.dumps(clone(model))).fit(*data_b())


@each_estimator
def test_the_estimators_sort_classes_and_match_rows_by_position(kind):
    X, y = data_b()
    declared = pd.Series(pd.Categorical.from_codes(y, ["control", "case"]), np.arange(500)[::-1])
    weights = pd.Series(1 + np.arange(500) % 2)
    fitted = kind().fit(pd.DataFrame(X), declared, weights)
    assert fitted.classes_.tolist() == ["case", "control"]
    assert_allclose(fitted.coef_, kind().fit(X, 1 - y, weights.to_numpy()).coef_)

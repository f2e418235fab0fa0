"""Paths, cross-validations and objectives keep a declared order. The estimators sort."""

import numpy as np
import pandas as pd
import pytest
from datasets import data_b
from numpy.testing import assert_allclose

import logreg_fast as lf

CALLS = {
    "path": lambda *data, **options: lf.path(*data, n_strengths=3, **options).coef,
    "cross_validate": lambda *data, **options: lf.cross_validate(*data, **options).best.coef,
    "Objective": lambda *data, **options: lf.Objective(*data, **options).loss(np.ones(4)),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
each_estimator = pytest.mark.parametrize("make", [lf.LogisticRegression, lf.LogisticRegressionCV])


@each_call
def test_the_last_class_is_the_event(call):
    X, y = data_b()
    declared = pd.Categorical.from_codes(y, ["control", "case"])
    assert_allclose(call(X, declared), call(X, y))
    assert_allclose(call(X, list(declared), classes=["control", "case"]), call(X, y))


@each_call
def test_shuffled_rows_are_refused(call):
    X, y = data_b()
    with pytest.raises(ValueError, match="different orders"):
        call(pd.DataFrame(X).sort_values(0), pd.Series(y))


@each_estimator
def test_the_estimators_sort_classes_and_match_rows_by_position(make):
    X, y = data_b()
    declared = pd.Series(pd.Categorical.from_codes(y, ["control", "case"]), np.arange(500)[::-1])
    weights = pd.Series(1 + np.arange(500) % 2)
    fitted = make().fit(pd.DataFrame(X), declared, weights)
    assert fitted.classes_.tolist() == ["case", "control"]
    assert_allclose(fitted.coef_, make().fit(X, 1 - y, weights.to_numpy()).coef_)


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda X, y: lf.path(X, y, strengths=[0]), "strengths above 0"),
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

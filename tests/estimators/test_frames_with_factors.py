"""The estimators on frames with factors."""

import pickle

import numpy as np
import pytest
from estimators.comparison import each_estimator
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from tables.frames import as_arrow, as_polars, one_hot, survey

import logreg_fast as lf


@each_estimator
@pytest.mark.parametrize("convert", [lambda X: X, as_polars, as_arrow])
def test_a_frame_fits_as_its_indicators_do(kind, convert):
    X, y = survey(n_classes=3)
    model, expected = kind().fit(convert(X), y), kind().fit(one_hot(X, False), y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (5, list(X))
    assert model.coef_names_.tolist() == list(lf.fit(X, y, l2=1).feature_names)
    saved = pickle.dumps(model)
    assert b"logreg_fast._" not in saved
    probabilities = pickle.loads(saved).predict_proba(convert(X.iloc[:, ::-1]))
    assert_allclose(probabilities, expected.predict_proba(one_hot(X, False)), atol=1e-6)
    assert not hasattr(clone(model), "coef_")
    model.fit(one_hot(X, False), y)
    assert not hasattr(model, "coef_names_")
    assert model.predict(one_hot(X, False)).tolist() == probabilities.argmax(axis=1).tolist()


def test_without_a_penalty_a_factor_has_a_reference():
    X, y = survey()
    assert_allclose(lf.LogisticRegression(alpha=0).fit(X, y).coef_[0], lf.fit(X, y).coef, 1e-6)


@pytest.mark.parametrize("convert", [lambda X: X, as_polars])
def test_searches_and_scorers(convert):
    X, y = survey()
    X.loc[0, "site"] = "west"  # which one fold never sees
    pipeline = make_pipeline(FunctionTransformer(), lf.LogisticRegression())
    grid = {"logisticregression__alpha": [10.0, 1.0]}
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=3).fit(convert(X), y)
    own = lf.LogisticRegressionCV(alphas=[10, 1], scoring="roc_auc", cv=3).fit(convert(X), y)
    assert_allclose(search.cv_results_["mean_test_score"], own.scores_.mean(axis=(0, 1)))
    scores = cross_val_score(pipeline, convert(X), y, scoring="roc_auc", cv=3)
    assert_allclose(scores, own.scores_[:, 0, 1])


def test_a_warm_start_from_other_levels():
    X, y = survey()
    model, kept = lf.LogisticRegression(warm_start=True), X.site != "east"
    model.fit(X[kept], y[kept]).fit(X, y)
    assert_allclose(model.coef_, lf.LogisticRegression().fit(X, y).coef_, atol=1e-6)
    assert model.fit(X, y).n_iter_ <= 1


def test_selectors_fail_rather_than_misread():
    X, y = survey()
    with pytest.raises(TypeError, match="cannot rank X's columns"):
        SelectFromModel(lf.LogisticRegression()).fit(X, y).get_support()
    with pytest.raises(TypeError, match="cannot rank X's columns"):
        RFE(lf.LogisticRegression()).fit(X, y)
    with pytest.raises(TypeError, match="fitted on a table"):
        lf.LogisticRegression().fit(X, y).predict(np.zeros((1, 5)))

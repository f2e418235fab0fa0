"""The estimators inside scikit-learn's pipelines, searches and wrappers, and in pickles."""

import pickle

import numpy as np
import pytest
import sklearn
from datasets import data_b, synthetic
from estimators.comparison import EXACT, each_estimator
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import logreg_fast as lf


def test_grid_search_over_a_pipeline_in_processes():
    X, y = data_b()
    searches = [
        GridSearchCV(
            make_pipeline(StandardScaler(), module.LogisticRegression(**EXACT)),
            {"logisticregression__alpha": [1e3, 1.0]},
            scoring="neg_log_loss",
            n_jobs=n_jobs,
        ).fit(X, y)
        for module, n_jobs in ((lf, 2), (linear_model, None))
    ]
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in searches))


@pytest.mark.parametrize("wrapper", [CalibratedClassifierCV, OneVsRestClassifier, RFE])
def test_inside_other_estimators(wrapper):
    X, y = synthetic(300, 4, 3)
    ours, theirs = (
        wrapper(module.LogisticRegression(**EXACT)).fit(X, y).predict_proba(X)
        for module in (lf, linear_model)
    )
    assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("lasso", [{"penalty": "l1"}, {"l1_ratio": 1}])
def test_feature_selection(lasso):
    X, y = data_b()
    noisy = np.column_stack([X, np.random.default_rng(1).normal(size=(500, 4))])
    selector = SelectFromModel(lf.LogisticRegression(C=0.05, **lasso)).fit(noisy, y)
    assert selector.get_support(indices=True).tolist() == [0, 1, 2]


def test_metadata_routing():
    X, y = data_b()
    weights, groups = np.linspace(0.1, 3, 500), np.arange(500) % 7
    pairs = list(GroupKFold(3).split(X, y, groups))
    expected = lf.LogisticRegressionCV(cv=pairs, Cs=[0.1, 1]).fit(X, y, weights)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        lf.LogisticRegressionCV().fit(X, y, groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = get_scorer("neg_log_loss").set_score_request(sample_weight=True)
        model = lf.LogisticRegressionCV(cv=GroupKFold(3), Cs=[0.1, 1], scoring=scorer)
        model.fit(X, y, sample_weight=weights, groups=groups)
        score = model.score(X, y, sample_weight=weights)
        plain = lf.LogisticRegression().set_fit_request(sample_weight=True)
        params = {"sample_weight": weights}
        scores = cross_val_score(plain, X, y, cv=pairs, scoring=scorer, params=params)
    assert_allclose(model.scores_, expected.scores_)
    assert_allclose(scores, expected.scores_[:, 0, 1])
    assert score == pytest.approx(expected.score(X, y, weights))


@each_estimator
def test_a_pickle_from_before_alpha_opens_whole(kind):
    model = kind().fit(*data_b())
    expected = model.get_params()
    for name in ("alpha", "alphas"):
        vars(model).pop(name, None)
    opened = pickle.loads(pickle.dumps(model))
    assert opened.get_params() == expected
    assert_allclose(kind(**opened.get_params()).fit(*data_b()).coef_, opened.coef_)


def test_pickles_in_another_process(python, tmp_path):
    models = [kind().fit(*data_b()) for kind in (lf.LogisticRegression, lf.LogisticRegressionCV)]
    (tmp_path / "models").write_bytes(pickle.dumps(models))
    script = "import pickle; print([m.coef_.tolist() for m in pickle.load(open('models', 'rb'))])"
    assert python(script) == str([model.coef_.tolist() for model in models])

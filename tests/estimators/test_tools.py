"""The estimators inside scikit-learn's pipelines, searches and wrappers, and in pickles."""

import pickle

import numpy as np
import pytest
import sklearn
from datasets import data_b, synthetic
from estimators.comparison import EXACT, each_estimator
from numpy.testing import assert_allclose
from old_release import FOLDER
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.callback import FitCallback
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


def test_a_pipeline_routes_weights_to_the_scorer():
    X, y = data_b()
    weights = np.linspace(0.1, 3, 500)
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = get_scorer("neg_log_loss").set_score_request(sample_weight=True)
        options = EXACT | {"alphas": [1.0], "scoring": scorer}
        ours, theirs = (
            make_pipeline(module.LogisticRegressionCV(**options)).fit(X, y)
            for module in (lf, linear_model)
        )
        expected = theirs.score(X, y, sample_weight=weights)
        assert ours.score(X, y, sample_weight=weights) == pytest.approx(expected)
        assert ours.score(X, y) != pytest.approx(expected)


class Recorder(FitCallback):
    def __init__(self):
        self.events = []

    def setup(self, estimator, context):
        self.events.append("setup")

    def on_fit_task_begin(self, estimator, context):
        self.events.append("begin")

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.events.append(fitted_estimator.coef_.tolist())

    def teardown(self, estimator, context):
        self.events.append("teardown")


@each_estimator
@pytest.mark.parametrize("routing", [False, True])
def test_callbacks_see_the_fit_as_one_task(kind, routing):
    recorder = Recorder()
    with sklearn.config_context(enable_metadata_routing=routing):
        model = kind().set_callbacks(recorder).fit(*data_b())
    assert recorder.events == ["setup", "begin", model.coef_.tolist(), "teardown"]


@pytest.mark.parametrize(
    ("kind", "stored", "given"),
    [
        (lf.LogisticRegression, {"C": 1.0}, {}),
        (lf.LogisticRegression, {"alpha": 1.0, "C": 1.0}, {}),
        (lf.LogisticRegression, {"alpha": 1.0, "C": 0.01}, {"C": 0.01}),
        (lf.LogisticRegression, {"alpha": 500, "C": 1.0}, {"alpha": 500}),
        (lf.LogisticRegressionCV, {"Cs": 10}, {}),
        (lf.LogisticRegressionCV, {"alphas": 10, "Cs": [10]}, {"Cs": [10]}),
        (lf.LogisticRegressionCV, {"alphas": 3, "Cs": 10}, {"alphas": 3}),
    ],
)
def test_in_an_old_pickle_a_stored_default_was_not_given(kind, stored, given):
    strengths = ("alpha", "alphas", "C", "Cs")
    state = {name: value for name, value in vars(kind()).items() if name not in strengths}
    opened = kind.__new__(kind)
    opened.__setstate__(state | stored)
    assert opened.get_params() == kind(**given).get_params()


@pytest.mark.parametrize("name", ["estimator", "searching estimator"])
def test_the_estimators_of_0_2_0_can_be_fitted_again(name):
    opened = pickle.loads((FOLDER / "objects.pickle").read_bytes())[name]
    fresh = type(opened)(**{"C": 2} if name == "estimator" else {"Cs": 2, "cv": 2})
    assert opened.get_params() == fresh.get_params()
    assert_allclose(opened.fit(*data_b()).coef_, fresh.fit(*data_b()).coef_)


def test_pickles_in_another_process(python, tmp_path):
    models = [kind().fit(*data_b()) for kind in (lf.LogisticRegression, lf.LogisticRegressionCV)]
    (tmp_path / "models").write_bytes(pickle.dumps(models))
    script = "import pickle; print([m.coef_.tolist() for m in pickle.load(open('models', 'rb'))])"
    assert python(script) == str([model.coef_.tolist() for model in models])

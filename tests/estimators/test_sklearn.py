"""The estimators: scikit-learn's own checks, its answers, and its tools."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import reference
import sklearn
from checks import TOL
from datasets import binary_and_multinomial, data_b, dense_and_sparse, synthetic
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import logreg_fast as lf

METHODS = ["decision_function", "predict_proba", "predict_log_proba", "predict"]
EXACT = {"solver": "newton-cholesky", "tol": 1e-12}
MODERN = {"scoring": "neg_log_loss", "l1_ratios": (0.0,), "use_legacy_attributes": False}
VERSION = tuple(map(int, sklearn.__version__.split(".")[:2]))

each_estimator = pytest.mark.parametrize("kind", [lf.LogisticRegression, lf.LogisticRegressionCV])
recent = pytest.mark.skipif(VERSION < (1, 9), reason="compares with scikit-learn 1.9 or later")


def as_installed(options):
    """The options of scikit-learn 1.9, as a user of the installed version writes them."""
    if VERSION < (1, 10):
        return options
    renamed = {"C": "alpha", "Cs": "alphas"}
    kept = {k: v for k, v in options.items() if k not in (*renamed, "use_legacy_attributes")}
    return kept | {new: np.divide(1, options[k]) for k, new in renamed.items() if k in options}


def assert_same_attributes(ours, theirs, tol):
    own, names = (
        {name for name in vars(model) if name.endswith("_") and name[0] != "_"}
        for model in (ours, theirs)
    )
    names.discard("solver_")
    assert own - names <= {"alpha_", "alphas_", "C_", "Cs_"}
    for name in names:
        mine, expected = np.asarray(getattr(ours, name)), np.asarray(getattr(theirs, name))
        assert (name, mine.shape, mine.dtype) == (name, expected.shape, expected.dtype)
        if name != "n_iter_":
            assert_allclose(mine, expected, rtol=tol, atol=tol, err_msg=name)


def each_check(*estimators):
    """`parametrize_with_checks`, as a list: pytest refuses scikit-learn 1.6's generator."""
    mark = estimator_checks.parametrize_with_checks(estimators)
    names, cases = mark.args
    return pytest.mark.parametrize(names, list(cases), **mark.kwargs)


@each_check(
    lf.LogisticRegression(),
    lf.LogisticRegression(l1_ratio=0.5),
    lf.LogisticRegressionCV(Cs=3, cv=3),
)
@pytest.mark.filterwarnings("ignore:The least populated class", "ignore:Can't check dok")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@each_estimator
def test_column_name_check(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@recent
@each_estimator
def test_same_parameters(kind):
    ours, theirs = (
        {name: p.default for name, p in inspect.signature(k).parameters.items()}
        for k in (kind, getattr(linear_model, kind.__name__))
    )
    assert theirs.keys() <= ours.keys() <= {*theirs, "alpha", "alphas", "penalty", "n_jobs"}
    settled = {k: v for k, v in theirs.items() if v not in ("deprecated", "warn", "auto")}
    assert (settled | MODERN if "Cs" in ours else settled).items() <= ours.items()


@recent
@binary_and_multinomial
@dense_and_sparse
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": np.inf},
        {"C": 0.05, "fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {1: 4}},
        {"l1_ratio": 0.6, "C": 0.1, "solver": "saga", "max_iter": 10_000, "random_state": 0},
    ],
    ids=str,
)
def test_same_answers(n_classes, store, options):
    X, y = synthetic(150, 4, n_classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, 150)
    options = as_installed(options)
    ours = lf.LogisticRegression(**options).fit(store(X), y, weights)
    theirs = linear_model.LogisticRegression(**EXACT | options).fit(X, y, weights)
    assert_same_attributes(ours, theirs, 1e-6)
    for method in METHODS:
        assert_allclose(getattr(ours, method)(store(X)), getattr(theirs, method)(X), atol=1e-6)


@recent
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


@recent
@binary_and_multinomial
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"refit": False, "fit_intercept": False},
        {"scoring": "accuracy"},
        pytest.param(
            {"scoring": "accuracy", "class_weight": "balanced"},
            marks=pytest.mark.skipif(VERSION >= (1, 10), reason="it puts class_weight in scores"),
        ),
        {"scoring": "neg_brier_score"},
        {"l1_ratios": [0.2, 0.9], "solver": "saga", "tol": 1e-9, "max_iter": 10_000},
    ],
    ids=str,
)
def test_same_cross_validated_answers(n_classes, options):
    X, y = synthetic(120, 3, n_classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, 120)
    options = as_installed(MODERN | {"Cs": [0.3, 0.1, 2.0], "cv": 3, "random_state": 0} | options)
    ours = lf.LogisticRegressionCV(**options).fit(X, y, weights)
    theirs = linear_model.LogisticRegressionCV(**EXACT | options).fit(X, y, weights)
    assert_same_attributes(ours, theirs, 1e-6)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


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


@pytest.mark.parametrize(("alphas", "Cs"), [(4, 4), ([0, 50, 2], [np.inf, 0.02, 0.5])], ids=str)
def test_the_grid_by_either_name(alphas, Cs):
    X, y = data_b()
    model = lf.LogisticRegressionCV(alphas=alphas).fit(X, y)
    assert_same_attributes(model, lf.LogisticRegressionCV(Cs=Cs).fit(X, y), 1e-8)
    assert model.alpha_ == model.alphas_[model.scores_.sum(axis=0).argmax()]


def test_without_refit_each_name_is_averaged_over_the_folds():
    model = lf.LogisticRegressionCV(alphas=[0.1, 1, 10], refit=False).fit(*synthetic(60, 3))
    best = model.alphas_[model.scores_[:, 0].argmax(axis=1)]
    assert len(set(best)) > 1
    assert_allclose([model.alpha_, model.C_], [best.mean(), (1 / best).mean()])


@pytest.mark.parametrize("limits", [{}, {"tol": 0.1}, {"max_iter": 1}, {"tol": 0}])
def test_copied_limits_still_reach_the_optimum(limits):
    X, y = load_breast_cancer(return_X_y=True)
    fitted = lf.LogisticRegression(**limits).fit(X, y)
    model = reference.Model(fitted.coef_[0], fitted.intercept_[0])
    assert reference.excess(model, X, y, l2=1) <= TOL


def test_warm_start():
    X, y = synthetic(300, 5, 3)
    model = lf.LogisticRegression(warm_start=True).fit(X, y)
    coef, n_iter = model.coef_, model.n_iter_
    assert model.fit(X, y).n_iter_ < n_iter
    assert_allclose(model.coef_, coef, atol=1e-8)
    assert model.fit(X[:, :2], y > 0).coef_.shape == (1, 2)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.filterwarnings("ignore:.*`iprint` options")  # from scikit-learn 1.6's own solver
def test_class_without_weight_is_kept(n_classes, fit_intercept):
    X, y = synthetic(200, 4, n_classes)
    options = {"fit_intercept": fit_intercept}
    model = lf.LogisticRegression(**options).fit(X, y, y != 1)
    theirs = linear_model.LogisticRegression(tol=1e-12, max_iter=999, **options).fit(X, y, y != 1)
    assert_array_equal(model.classes_, np.arange(n_classes))
    assert_allclose(model.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "f1"])
def test_class_weight_reaches_the_fits_but_not_their_scores(scoring):
    X, y = data_b()
    model = lf.LogisticRegressionCV(alphas=[1], class_weight={1: 5}, scoring=scoring).fit(X, y)
    plain = lf.LogisticRegression(class_weight={1: 5})
    assert_allclose(model.scores_.ravel(), cross_val_score(plain, X, y, scoring=scoring))


def test_folds_may_lack_a_class():
    model = lf.LogisticRegressionCV(cv=KFold(3)).fit(*load_iris(return_X_y=True))
    assert model.coefs_paths_.shape == (3, 1, 10, 3, 5)
    assert (model.scores_ < -5).all()


@binary_and_multinomial
def test_scorers_know_classes_that_held_out_rows_lack(n_classes):
    X, y = synthetic(30, 2, n_classes)
    scorer = get_scorer("neg_log_loss")
    by_scorer, by_name = (
        lf.LogisticRegressionCV(Cs=[1], cv=KFold(15), scoring=scoring).fit(X, y).scores_
        for scoring in (scorer, "neg_log_loss")
    )
    assert_allclose(by_scorer, by_name)
    assert "labels" not in repr(scorer)


@pytest.mark.parametrize("scoring", ["f1", pytest.param("neg_brier_score", marks=recent)])
def test_scorers_take_the_later_label_as_the_event(scoring):
    X, y = data_b()
    model = lf.LogisticRegressionCV(Cs=[1], scoring=scoring)
    assert_allclose(model.fit(X, np.array(["no", "yes"])[y]).scores_, model.fit(X, y).scores_)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("alpha", [[2, 4], [2, 4]]),
        ("C", [[0.5, 0.25], [0.5, 0.25]]),
        ("l1_ratio", [[0, 0], [1, 1]]),
    ],
)
def test_scorers_see_the_penalty_of_each_fit(name, expected):
    model = lf.LogisticRegressionCV(
        alphas=[2, 4], l1_ratios=[0, 1], cv=2, scoring=lambda fit, X, y: getattr(fit, name)
    )
    assert_array_equal(model.fit(*data_b()).scores_, [expected] * 2)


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


def test_grid_search_over_a_pipeline_in_processes():
    X, y = data_b()
    ((name, values),) = as_installed({"C": [1e-3, 1.0]}).items()
    searches = [
        GridSearchCV(
            make_pipeline(StandardScaler(), module.LogisticRegression(**EXACT)),
            {f"logisticregression__{name}": values},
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


@pytest.mark.parametrize("lasso", [{"penalty": "l1"}, pytest.param({"l1_ratio": 1}, marks=recent)])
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


@each_estimator
def test_pickle_in_another_process(kind, python, tmp_path):
    model = kind().fit(*data_b())
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    script = "import pickle; print(pickle.load(open('model.pickle', 'rb')).coef_.tolist())"
    assert python(script) == str(model.coef_.tolist())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lf.LogisticRegression(C=0), "C must be positive"),
        (lf.LogisticRegression(C=-1), "C must be"),
        (lf.LogisticRegression(alpha=-1), "alpha must be"),
        (lf.LogisticRegression(alpha=2, C=2), "alpha or C, not both"),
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
        (lf.LogisticRegressionCV(use_legacy_attributes=True), "use_legacy_attributes"),
    ],
    ids=str,
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*data_b())


@pytest.mark.parametrize(
    ("module", "name", "package"),
    [("sklearn", "LogisticRegression", "scikit-learn"), ("matplotlib", "plot", "matplotlib")],
)
def test_missing_extra_says_how_to_install_it(module, name, package, python):
    script = f"""
        import sys, logreg_fast as lf
        assert "{name}" in dir(lf) and "{module}" not in sys.modules
        sys.modules["{module}"] = None
        assert "{name}" not in dir(lf)
        try:
            lf.{name}
        except ImportError as error:
            print(error)
    """
    assert python(script).endswith(f"pip install {package}")


def test_dir_lists_the_public_names():
    public = {name for name in dir(lf) if not name.startswith("__")}
    assert public == {*lf.__all__, "plot", "LogisticRegression", "LogisticRegressionCV"}

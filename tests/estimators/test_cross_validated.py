"""`LogisticRegressionCV`: its grid, folds and scorers."""

import numpy as np
import pytest
from datasets import binary_and_multinomial, data_b, synthetic
from estimators.comparison import EXACT, MODERN, assert_same_attributes
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.datasets import load_iris
from sklearn.metrics import f1_score, get_scorer, make_scorer
from sklearn.model_selection import KFold, cross_val_score

import logreg_fast as lf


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


@pytest.mark.parametrize("scoring", ["f1", "neg_brier_score", "average_precision", "roc_auc"])
@pytest.mark.parametrize("labels", [["no", "yes"], [1, 2]])
def test_scorers_take_the_later_label_as_the_event(scoring, labels):
    X, y = data_b()
    named = np.array(labels)[y]
    model = lf.LogisticRegressionCV(Cs=[1], cv=2, scoring=scoring).fit(X, named)
    plain = lf.LogisticRegression()
    assert_allclose(model.scores_.ravel(), cross_val_score(plain, X, y, cv=2, scoring=scoring))
    assert model.score(X, named) == pytest.approx(get_scorer(scoring)(plain.fit(X, y), X, y))


def test_a_scorers_own_event_is_kept():
    X, y = data_b()
    model = lf.LogisticRegressionCV(Cs=[1], scoring=make_scorer(f1_score, pos_label=0)).fit(X, y)
    assert model.score(X, y) == f1_score(y, model.predict(X), pos_label=0)


@binary_and_multinomial
@pytest.mark.parametrize("refit", [True, False])
def test_legacy_attributes(n_classes, refit):
    X, y = synthetic(120, 3, n_classes)
    options = MODERN | {"alphas": [3.0, 10.0, 0.5], "cv": 4, "refit": refit}
    options["use_legacy_attributes"] = True
    ours = lf.LogisticRegressionCV(**options).fit(X, y)
    with pytest.warns(FutureWarning):
        theirs = linear_model.LogisticRegressionCV(**EXACT | options).fit(X, y)
    for name in ("scores_", "coefs_paths_"):
        assert list(getattr(ours, name)) == list(getattr(theirs, name))
        for label, expected in getattr(theirs, name).items():
            assert_allclose(getattr(ours, name)[label], expected, atol=1e-6, strict=True)
    for name in ("alpha_", "l1_ratio_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), strict=True)
    assert (ours.n_iter_.shape, ours.C_.shape) == (theirs.n_iter_.shape, theirs.alpha_.shape)
    ours.set_params(l1_ratios=None).fit(X, y)
    assert (ours.scores_[1].shape, ours.coefs_paths_[1].shape) == ((4, 3), (4, 3, 4))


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

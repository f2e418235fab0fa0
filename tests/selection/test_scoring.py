"""Cross-validation picks the best model, whichever way its score points."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from datasets import data_b, synthetic
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.model_selection import KFold

import logreg_fast as lf

STRENGTHS = [1000, 60, 30, 10, 1]


def search(X, y, scoring, **options):
    folds = KFold(3, shuffle=True, random_state=0)
    return lf.cross_validate(X, y, folds=folds, scoring=scoring, strengths=STRENGTHS, **options)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_auc_is_scikit_learns(n_classes, weighted):
    X, y = synthetic(400, 3, n_classes)
    options = {"weights": np.random.default_rng(0).integers(0, 4, 400)} if weighted else {}
    ours = search(X.round(), y, "auc", **options)  # rounded, so that scores tie
    theirs = search(X.round(), y, partial(metrics.roc_auc_score, multi_class="ovr"), **options)
    assert_allclose(ours.scores, theirs.scores)
    assert ours.best_index == theirs.best_index == ours.mean.argmax() > 0


def test_auc_of_counts_is_that_of_their_trials():
    X, y = data_b()
    successes = y + np.arange(500) % 3
    pairs = list(KFold(3).split(X))
    doubled = [[np.r_[rows, rows + 500] for rows in pair] for pair in pairs]
    options = {"scoring": "auc", "strengths": STRENGTHS}
    counts = lf.cross_validate(X, successes, trials=3, folds=pairs, **options)
    weights, labels = np.r_[successes, 3 - successes], np.repeat([1, 0], 500)
    rows = lf.cross_validate(np.r_[X, X], labels, weights=weights, folds=doubled, **options)
    assert_allclose(counts.scores, rows.scores)


def test_auc_needs_two_classes_in_a_fold():
    with pytest.raises(ValueError, match="two classes in every held-out fold"):
        lf.cross_validate(*data_b(), folds=[(np.arange(1, 500), [0])], scoring="auc")


def test_the_choices_and_the_repr_follow_the_sign():
    loss = search(*data_b(), metrics.log_loss)
    gain = pickle.loads(pickle.dumps(search(*data_b(), lambda y, p: -metrics.log_loss(y, p))))
    assert_allclose(gain.scores, -loss.scores)
    assert_allclose(gain.mean, -loss.mean)
    assert 0 < gain.one_se_index == loss.one_se_index < gain.best_index == loss.best_index
    assert f"{gain.mean.max():.4g}" in repr(gain)


@pytest.mark.parametrize(
    ("metric", "higher"),
    [
        (metrics.roc_auc_score, True),
        (metrics.average_precision_score, True),
        (lambda y, p: metrics.recall_score(y, p > 0.5), True),
        (lambda y, p: metrics.recall_score(y, p > 0.5, pos_label=0), True),
        (lambda y, p: np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)), True),
        (metrics.brier_score_loss, False),
        (lambda y, p: abs(y.mean() - p.mean()), False),
        (lambda y, p: 1.0, False),
    ],
)
def test_direction(metric, higher):
    assert search(*data_b(), metric).higher_is_better is higher


@pytest.mark.parametrize(
    "metric",
    [
        metrics.roc_auc_score,
        metrics.log_loss,
        metrics.brier_score_loss,
        metrics.average_precision_score,
        lambda y, p: metrics.log_loss(y, p),
    ],
)
@pytest.mark.parametrize("classes", [["control", "case"], [1, 0]])
def test_metrics_get_the_declared_event(metric, classes):
    X, y = data_b()
    declared = pd.Categorical.from_codes(y, classes)
    assert_allclose(search(X, declared, metric).scores, search(X, y, metric).scores)


def test_metrics_get_many_declared_classes():
    X, y = synthetic(300, 3, 3)
    classes = np.array(["none", "mild", "severe"])
    found = search(X, classes[y], metrics.log_loss, classes=classes)
    assert_allclose(found.scores, search(X, y, "log_loss").scores)


@pytest.mark.parametrize("classes", [["control", "case"], ["none", "mild", "severe"]])
def test_a_metric_that_was_given_the_labels(classes):
    X, y = synthetic(300, 3, len(classes))
    metric = partial(metrics.log_loss, labels=sorted(classes))
    found = search(X, pd.Categorical.from_codes(y, classes), metric)
    assert_allclose(found.scores, search(X, y, "log_loss").scores)


def test_a_function_that_names_the_event_gets_the_labels():
    def brier(labels, p, sample_weight):
        return np.average(((labels == "case") - p) ** 2, weights=sample_weight)

    X, y = data_b()
    classes, weights = np.array(["control", "case"]), 1 + np.arange(500) % 3
    found = search(X, classes[y], brier, classes=classes, weights=weights)
    assert_allclose(found.scores, search(X, y, metrics.brier_score_loss, weights=weights).scores)

"""`l1_groups`: the group lasso."""

import numpy as np
import pandas as pd
import pytest
import reference
from checks import TOL, assert_same_fit, fit_to_optimum
from datasets import (
    binary_and_multinomial,
    dense_and_sparse,
    each_family,
    family_problem,
    synthetic,
)
from numpy.testing import assert_allclose, assert_array_equal

import logreg_fast as lf

LABELS = ["a", "b", "a", "c", "c", "c", "d", "b"]
PENALTIES = {
    "plain": {"l1": 6},
    "with a ridge": {"l1": 4, "l2": 10},
    "with factors": {"l1": 6, "penalty_factor": [1, 0, 2, 0.5, 1, 3, 0, 1]},
    "standardized": {"l1": 6, "l2": 2, "standardize": True},
    "no intercept": {"l1": 6, "intercept": False},
}


@each_family
@dense_and_sparse
@pytest.mark.parametrize("penalty", PENALTIES.values(), ids=PENALTIES)
def test_optimality_conditions(family, store, penalty):
    X, y, options = family_problem(family, 200, 8)
    X = store(X * np.geomspace(0.2, 5, 8))
    fit_to_optimum(X, y, reference.kkt_violation, l1_groups=LABELS, **options, **penalty)


def test_the_conditions_tell_a_group_lasso_from_its_neighbours():
    X, y = synthetic(200, 8)
    for other in {"l1": 6}, {"l1": 6.1, "l1_groups": LABELS}, {"l1": 1e3, "l1_groups": LABELS}:
        model = lf.fit(X, y, **other)
        assert reference.kkt_violation(model, X, y, l1=6, l1_groups=LABELS) > 100 * TOL


def test_groups_of_one_are_the_lasso():
    X, y = synthetic(150, 20, rho=0.6)
    assert_same_fit(lf.fit(X, y, l1=4, l1_groups="terms"), reference.fit(X, y, l1=4))


@binary_and_multinomial
def test_a_group_enters_whole_once_its_gradient_passes_the_root_of_its_size(n_classes):
    X, y = synthetic(200, 8, n_classes)
    indicators = np.eye(n_classes)[y][:, int(n_classes == 2) :]
    gradient = X.T @ (indicators - indicators.mean(axis=0))
    groups = [np.equal(LABELS, label) for label in "abcd"]
    entries = [np.linalg.norm(gradient[group]) / np.sqrt(group.sum()) for group in groups]
    path = lf.path(X, y, l1_groups=LABELS, n_strengths=2, min_ratio=0.999)
    assert path.strengths[0] == pytest.approx(max(entries))
    assert not path[0].coef.any()
    assert np.all((path[1].coef != 0) == groups[np.argmax(entries)])


@dense_and_sparse
@pytest.mark.parametrize(("n", "p", "n_classes"), [(60, 300, 2), (300, 900, 2), (100, 400, 4)])
def test_wide_paths(store, n, p, n_classes):
    X, y = synthetic(n, p, n_classes, rho=0.5)
    X, groups = store(X), np.random.default_rng(0).integers(p // 5, size=p)
    path = lf.path(X, y, l1_groups=groups, n_strengths=20, min_ratio=0.05)
    for model, l1 in zip(path[1::6], path.strengths[1::6], strict=True):
        assert reference.kkt_violation(model, X, y, l1=l1, l1_groups=groups) <= TOL
        active = np.atleast_2d(model.coef).any(axis=0)
        assert_array_equal(active, np.isin(groups, groups[active]))


def test_cross_validation_scores_fits_to_the_other_rows():
    X, y = synthetic(200, 8)
    train, test = np.arange(150), np.arange(150, 200)
    found = lf.cross_validate(X, y, folds=[(train, test)], strengths=[8], l1_groups=LABELS)
    model = lf.fit(X[train], y[train], l1=6, l1_groups=LABELS)
    loss = -model.predict_log_proba(X[test])[np.arange(50), y[test]].mean()
    assert_allclose(found.scores, [[loss]], 1e-6)
    assert_same_fit(found.best, lf.fit(X, y, l1=8, l1_groups=LABELS))


def test_a_factors_levels_share_its_group():
    X, y = synthetic(300, 3)
    site = np.digitize(X[:, 2], [-0.5, 0.5])
    frame = pd.DataFrame({"u": X[:, 0], "site": np.array([*"abc"])[site], "v": X[:, 1]})
    coded = np.column_stack([X[:, 0], np.eye(3)[site], X[:, 1]])
    by_term = lf.fit(coded, y, l1=3, l1_groups=[0, 1, 1, 1, 2])
    assert_same_fit(lf.fit(frame, y, l1=3, l1_groups="terms"), by_term)
    assert_same_fit(lf.fit("y ~ u + site + v", frame.assign(y=y), l1=3, l1_groups="terms"), by_term)
    joined = lf.fit(coded, y, l1=3, l1_groups=[0, 1, 1, 1, 0])
    assert_same_fit(lf.fit(frame, y, l1=3, l1_groups=["numbers", "site", "numbers"]), joined)


def test_extreme_strengths():
    X, y = synthetic(100, 8)
    assert_same_fit(lf.fit(X, y, l1=1e-300, l1_groups=LABELS), reference.fit(X, y))
    assert not lf.fit(X, y, l1=1e300, l1_groups=LABELS).coef.any()


def test_without_l1_groups_change_nothing():
    X, y = synthetic(100, 8)
    assert_same_fit(lf.fit(X, y, l2=2, l1_groups=LABELS), lf.fit(X, y, l2=2))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"l1_groups": [0, 1]}, ValueError, "a label for each of the 3 columns"),
        ({"l1_groups": "columns"}, TypeError, 'must be "terms"'),
        ({"l1_groups": 2}, TypeError, 'must be "terms"'),
        ({"l1_groups": {0: "a", 1: "a", 2: "b"}}, TypeError, 'must be "terms"'),
        ({"l1_groups": [0, None, 1]}, ValueError, "l1_groups must not be missing.* column 1"),
        ({"l1_groups": [[0], [1], [2]]}, TypeError, "l1_groups must have a hashable label"),
        ({"l1_groups": [0, 0, 1], "bounds": (0, None)}, ValueError, "cannot be combined"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        lf.fit(*synthetic(50, 3), l1=1, **options)

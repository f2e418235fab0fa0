"""What is particular to proportional odds."""

import dask.array as da
import dask.dataframe as dd
import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pytest
from model_cases import Case, ordinal
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit

import logreg_fast as lf

GRADES = ["low", "mid", "high"]


@pytest.mark.parametrize(("p", "penalty"), [(4, {}), (200, {"l1": 8, "tol": 1e-15})])
def test_two_classes_are_the_binary_fit(p, penalty):
    case = ordinal(p=p, n_classes=2)
    model, plain = (lf.fit(case.X, case.y, ordinal=kind, **penalty) for kind in (True, False))
    assert_allclose([*model.thresholds, *model.coef], [-plain.intercept, *plain.coef], atol=1e-8)
    assert plain.thresholds is None


def test_predictions():
    case = ordinal()
    model = lf.fit(case.X, case.y * 0.25, ordinal=True)
    probabilities = model.predict_proba(case.X)
    below = expit(model.thresholds - case.X @ model.coef[:, None])
    assert_allclose(probabilities.cumsum(axis=1)[:, :-1], below, rtol=1e-12)
    assert_array_equal(model.predict(case.X), 0.25 * probabilities.argmax(axis=1))
    assert_allclose(model.predict_proba(case.X[:1]), probabilities[:1], rtol=1e-14)
    with pytest.raises(ValueError, match="4"):
        model.predict_proba(np.ones((1, 7)))


def test_a_rare_middle_class_and_the_tails_keep_their_digits():
    case = ordinal(n_classes=3)
    model = lf.fit(case.X, case.y, ordinal=True, weights=np.where(case.y == 1, 1e-14, 1))
    probabilities = model.predict_proba(case.X)
    weights = np.where(case.y == 1, 1e-14, 1)
    assert weights @ probabilities[:, 1] == pytest.approx(1e-12, rel=0.2)
    assert (probabilities[:, 1] > 0).all()
    model = lf.fit(case.X, case.y, ordinal=True)
    for z in (-600, -40, 40, 600):
        with mpmath.workdps(400):
            below = [0, *(1 / (1 + mpmath.exp(z - mpmath.mpf(t))) for t in model.thresholds), 1]
            expected = [float(below[k + 1] - below[k]) for k in range(3)]
        assert_allclose(model.predict_proba(np.zeros((1, 4)), offset=z)[0], expected, rtol=1e-12)
    logs = model.predict_log_proba(np.zeros((1, 4)), offset=1e4)[0]
    assert_allclose(logs, [-1e4, -1e4, 0], atol=5)


@pytest.mark.parametrize("n", [300, 3000])
def test_hundreds_of_classes(n):
    case = ordinal(n, 3, 300)
    result, twin = lf.infer(case.X, case.y, ordinal=True), case.twin()
    assert (np.diff(result.model.thresholds) > 0).all()
    assert result.model.n_iter < 12
    assert_allclose(result.std_error**2, twin.covariance(result.estimate).diagonal(), rtol=1e-7)


@pytest.mark.parametrize(
    ("hold", "classes"),
    [
        (lambda y: pd.Categorical(y, GRADES, ordered=True), None),
        (lambda y: pl.Series(y, dtype=pl.Enum(GRADES)), None),
        (pd.Categorical, GRADES),
        (list, GRADES),
    ],
)
def test_the_order_of_the_classes(hold, classes):
    case = ordinal(n_classes=3)
    result = lf.infer(case.X, hold(np.take(GRADES, case.y)), ordinal=True, classes=classes)
    assert result.names[:2] == ("low|mid", "mid|high")
    assert_allclose(result.estimate, lf.infer(case.X, case.y, ordinal=True).estimate)


@pytest.mark.parametrize("hold", [list, np.array, pd.Categorical, pl.Series])
def test_labels_without_an_order_are_refused(hold):
    case = ordinal(n_classes=3)
    with pytest.raises(TypeError, match="classes="):
        lf.fit(case.X, hold(np.take(GRADES, case.y)), ordinal=True)


def test_a_class_without_weight_is_dropped():
    case = ordinal()
    model, kept = lf.fit(case.X, case.y, ordinal=True, weights=case.y != 2), case.y != 2
    assert_array_equal(model.classes, [0, 1, 3, 4])
    assert_allclose(model.thresholds, lf.fit(case.X[kept], case.y[kept], ordinal=True).thresholds)


def test_a_threshold_that_runs_off_with_a_slope():
    x, y, counts = [0, 0, 1, 1], [0, 1, 1, 2], [10, 30, 20, 5]
    with pytest.warns(lf.SeparationWarning, match="column 0.*the thresholds"):
        result = lf.infer(x, y, ordinal=True, weights=counts)
    assert_allclose(result.estimate, [logit(0.25), np.inf, np.inf])
    assert result.std_error[0] == pytest.approx((1 / 10 + 1 / 30) ** 0.5)
    expected = [[0.25, 0.75, 0], [0, 0.8, 0.2]]
    assert_allclose(result.model.predict_proba([0, 1]), expected, atol=1e-12)


def test_intervals_for_each_class():
    case = ordinal(n_classes=4)
    result, twin = (
        lf.infer(case.X, case.y, ordinal=True),
        Case(case.X[:5], np.r_[0:4, 0], {}).twin(),
    )
    estimate, lower, upper = result.predict_interval(case.X[:5])

    def log_odds(w):
        return logit(np.exp(twin.log_proba(w)))

    w = result.estimate
    slopes = np.array([log_odds(w + h) - log_odds(w - h) for h in 1e-5 * np.eye(7)]) / 2e-5
    reach = 1.959963985 * np.sqrt(np.einsum("aik,ab,bik->ik", slopes, result.covariance, slopes))
    assert_allclose(
        logit([estimate, lower, upper]),
        log_odds(w) + np.multiply.outer([0, -1, 1], reach),
        atol=1e-7,
    )


@pytest.mark.parametrize("penalty", [{}, {"l1": 5}, {"l2": 5}], ids=str)
def test_dask_partitions_that_lack_classes(penalty):
    case = ordinal(extras=True)
    order = np.argsort(case.y)
    rows = {"weights": case.options["weights"][order], "offset": case.options["offset"][order]}
    model = lf.fit(
        da.from_array(case.X[order], (70, -1)), case.y[order], ordinal=True, **rows, **penalty
    )
    twin = case.twin()
    assert twin.kkt_violation(twin.parameters(model), **penalty) < 1e-3
    lazy = model.predict(da.from_array(case.X, (70, -1)), offset=0)
    assert_array_equal(lazy.compute(), model.predict(case.X, offset=0))


def test_dask_formula_with_a_sandwich_and_a_degenerate_design():
    case = ordinal(n_classes=3)
    frame = pd.DataFrame(case.X, columns=list("abcd")).assign(e=2 * case.X[:, 0])
    frame["top"] = 1.0 * ((case.y == 2) & (case.X[:, 3] > 1))
    frame["y"] = pd.Categorical.from_codes(case.y, GRADES, ordered=True)
    with pytest.warns((lf.AliasingWarning, lf.SeparationWarning)):
        lazy, local = (
            lf.infer("y ~ a + b + e + top", rows, ordinal=True, covariance="HC1")
            for rows in (dd.from_pandas(frame, 3), frame)
        )
    assert lazy.names == local.names
    assert_allclose([lazy.estimate, lazy.std_error], [local.estimate, local.std_error], rtol=1e-7)

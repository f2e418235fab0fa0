"""What an `Inference` derives: odds ratios, effects, predictions, doses and comparisons."""

import numpy as np
import pandas as pd
import pytest
from datasets import data_b, dense_and_sparse, each_dtype, each_family, synthetic
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit
from textbook import DEATHS, DOSES, Textbook, counted_problem

import logreg_fast as lf

Z95 = stats.norm.ppf(0.975)


def test_odds_ratios_of_a_two_by_two_table():
    estimate, lower, upper = lf.infer([0, 1], [10, 30], trials=40).odds_ratios()
    assert_allclose(estimate, [1 / 3, 9])
    reach = np.exp(Z95 * np.sqrt(2 / 10 + 2 / 30))
    assert_allclose([lower[1], upper[1]], [9 / reach, 9 * reach])


def test_odds_ratios_may_overflow_quietly():
    assert lf.infer([0, 1e-4], [10, 30], trials=40).odds_ratios().estimate[1] == np.inf


@each_family
@dense_and_sparse
@pytest.mark.parametrize("intercept", [True, False])
def test_marginal_effects(family, store, intercept):
    X, y, options = counted_problem(family, 150, 3)
    book = Textbook(X, y, intercept=intercept, **options)

    def effects(w):
        p = np.exp(book.log_proba(w))
        coef = np.insert(w.reshape(p.shape[1] - 1, -1)[:, -3:], 0, 0, axis=0)
        slopes = p[:, :, None] * (coef - (p @ coef)[:, None])
        mean = np.average(slopes, axis=0, weights=book.weights)
        return mean if family == "multinomial" else mean[1]

    result = lf.infer(store(X), y, intercept=intercept, **options)
    table = result.marginal_effects(store(X), weights=options["weights"], offset=options["offset"])
    estimate, error = book.delta_method(effects)
    assert_allclose(table.estimate, estimate, atol=1e-12)
    assert_allclose(table.std_error, error, rtol=1e-6)
    assert_allclose(table.upper, estimate + Z95 * error, atol=1e-7)
    assert_allclose(table.p_value, 2 * stats.norm.sf(np.abs(estimate / error)), rtol=1e-5)
    assert table.names == ("column 0", "column 1", "column 2")
    assert table.classes == ((0, 1, 2) if family == "multinomial" else None)


def test_marginal_effects_are_the_slopes_of_the_predictions():
    X, y = synthetic(200, 2, 4)
    result = lf.infer(X, y)
    predict = result.model.predict_proba
    slopes = [(predict(X + h) - predict(X - h)).mean(axis=0) / 2e-5 for h in 1e-5 * np.eye(2)]
    assert_allclose(result.marginal_effects(X).estimate.T, slopes, atol=1e-9)


@each_family
@dense_and_sparse
@each_dtype
def test_prediction_intervals(family, store, dtype):
    X, y, options = counted_problem(family, 150, 3)
    X = X.astype(dtype)
    book = Textbook(X, y, **options)
    classes = slice(None) if family == "multinomial" else 1
    log_odds, error = book.delta_method(lambda w: logit(np.exp(book.log_proba(w)[:, classes])))
    result = lf.infer(store(X), y, level=0.8, **options)
    expected = expit([log_odds, *stats.norm.interval(0.8, log_odds, error)])
    interval = result.predict_interval(store(X), offset=options["offset"])
    assert_allclose(interval, expected, rtol=1e-6)


def test_prediction_intervals_use_the_robust_covariance():
    X, y = data_b()
    book = Textbook(X, y)
    error = np.sqrt(np.einsum("ni,ij,nj->n", book.Z, book.sandwich(), book.Z))
    upper = lf.infer(X, y, covariance="HC0").predict_interval(X).upper
    assert_allclose(upper, expit(book.Z @ book.w + Z95 * error), rtol=1e-7)


def test_derived_statistics_survive_a_timestamp():
    result, plain = (lf.infer(x, DEATHS, trials=250) for x in (1.7e9 + DOSES, DOSES))
    assert_allclose(result.predict_interval(1.7e9 + DOSES), plain.predict_interval(DOSES), 1e-5)
    assert_allclose(np.subtract(result.effective_dose(), 1.7e9), plain.effective_dose(), 1e-6)
    errors = result.marginal_effects(1.7e9 + DOSES).std_error
    assert_allclose(errors, plain.marginal_effects(DOSES).std_error, 1e-5)


def test_the_median_lethal_dose():
    dose = lf.infer(DOSES, DEATHS, trials=250).effective_dose()
    assert dose.estimate == pytest.approx(3.92241, abs=5e-6)
    assert all(isinstance(value, float) for value in dose)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("intercept", [True, False])
def test_effective_doses(sign, intercept):
    p, doses = np.array([[0.1, 0.5, 0.99]]), sign * DOSES
    book = Textbook(doses, DEATHS, trials=250, intercept=intercept)
    dose, error = book.delta_method(lambda w: (logit(p) - intercept * w[0]) / w[-1])
    interval = lf.infer(doses, DEATHS, trials=250, intercept=intercept).effective_dose(p)
    assert_allclose(interval, [dose, dose - Z95 * error, dose + Z95 * error], rtol=1e-5)


@each_family
def test_likelihood_ratio_tests(family):
    X, y, options = counted_problem(family, 200, 4)
    small, large = (Textbook(x, y, **options) for x in (X[:, :2], X))
    statistic, df = small.deviance() - large.deviance(), large.size - small.size
    first, second = (lf.infer(x, y, **options) for x in (X[:, :2], X))
    assert first.compare(second) == second.compare(first)
    assert_allclose(first.compare(second), [statistic, df, stats.chi2.sf(statistic, df)], 1e-8)


def test_a_likelihood_ratio_test_of_a_profile_limit_is_on_the_edge():
    full = lf.infer(DOSES, DEATHS, trials=250, intervals="profile")
    held = lf.infer(np.empty((6, 0)), DEATHS, trials=250, offset=full.upper[1] * DOSES)
    assert full.compare(held).p_value == pytest.approx(0.05, rel=1e-6)


def test_fits_that_cannot_be_compared():
    X, y = data_b()
    small = lf.infer(X[:, :1], y)
    for other, message in [
        (lf.infer(X[1:], y[1:]), "different rows"),
        (lf.infer(X, y, weights=np.full(500, 2)), "different rows"),
        (lf.infer(X, np.arange(500) % 3), "different rows"),
        (lf.infer(X[:, 1:2], y), "Both fits have 2 parameters"),
        (lf.infer(X[::-1], y), "not nested"),
        (lf.infer(X, y, firth=True), "Firth"),
        (lf.infer(X, y, groups=np.arange(500) % 9), "robust"),
    ]:
        with pytest.raises(ValueError, match=message):
            small.compare(other)
    with pytest.raises(TypeError, match="must come from infer, but is a Model"):
        small.compare(small.model)


@pytest.mark.parametrize("method", ["marginal_effects", "predict_interval"])
def test_new_rows_are_checked(method):
    X, y = data_b()
    frame = pd.DataFrame(X, columns=list("abc"))
    call = getattr(lf.infer(frame, y), method)
    for bad, message in [
        (X[:, :2], "columns"),
        (frame[list("bc")], "'a'"),
        (frame.assign(b=np.nan), "row 0, column 'b'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(bad)


def test_no_rows():
    result = lf.infer(*data_b())
    assert np.shape(result.predict_interval(np.empty((0, 3)))) == (3, 0)
    with pytest.raises(ValueError, match="no rows with any weight"):
        result.marginal_effects(np.empty((0, 3)))


@pytest.mark.parametrize("p", [0, 1, 50, np.nan, [0.5, -1]])
def test_a_dose_needs_a_probability(p):
    with pytest.raises(ValueError, match="p must be between 0 and 1"):
        lf.infer(DOSES, DEATHS, trials=250).effective_dose(p)


@pytest.mark.parametrize(("p", "n_classes"), [(2, 2), (1, 3)])
def test_a_dose_needs_one_column_and_two_classes(p, n_classes):
    with pytest.raises(ValueError, match=f"has {n_classes} classes and {p} column"):
        lf.infer(*synthetic(100, p, n_classes)).effective_dose()

"""Aliased and separated terms get no finite estimate or p-value, and spoil no other term's."""

import numpy as np
import pytest
from datasets import binary_and_multinomial, data_b, dense_and_sparse, synthetic
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from scipy.special import log_expit
from textbook import Textbook

import logreg_fast as lf

STEP = np.array([-3.0, -2, -1, 1, 2, 3])
METHODS = [{}, {"intervals": "profile"}, {"covariance": "HC0"}, {"covariance": "cluster"}]
each_method = pytest.mark.parametrize("method", METHODS, ids=["wald", "profile", "HC0", "cluster"])


def infer_by(method, X, y):
    groups = np.arange(len(y)) % 5 if method.get("covariance") == "cluster" else None
    return lf.infer(X, y, groups=groups, **method)


def infer_separated(X, y, **options):
    with pytest.warns(lf.SeparationWarning):
        return lf.infer(X, y, **options)


def with_separated_level(X, y):
    """Ten more rows of the last class, and a last column that marks them."""
    marked = np.arange(len(y) + 10) >= len(y)
    return np.column_stack([np.vstack([X, X[:10]]), marked]), np.append(y, [y.max()] * 10)


def assert_withheld(result, mask):
    assert_array_equal(result.aliased | result.separated, mask)
    assert not np.isfinite(result.estimate[mask]).any()
    assert np.isnan([result.std_error[mask], result.z[mask], result.p_value[mask]]).all()
    assert not (np.isfinite(result.lower) & np.isfinite(result.upper))[mask].any()
    assert_array_equal(np.isnan(result.covariance), mask.ravel() | mask.ravel()[:, None])


def assert_same_terms(result, terms, expected):
    for name in ("estimate", "std_error", "p_value", "lower", "upper"):
        assert_allclose(getattr(result, name)[..., terms], getattr(expected, name), rtol=2e-6)
    assert result.deviance == pytest.approx(expected.deviance, rel=1e-10)


@binary_and_multinomial
@dense_and_sparse
@each_method
def test_an_aliased_column_is_as_if_dropped(n_classes, store, method):
    X, y = synthetic(200, 3, n_classes)
    wide = np.insert(X, 2, 3 * X[:, 0] - X[:, 1] + 7, axis=1)
    with pytest.warns(lf.AliasingWarning, match="column 2"):
        result = infer_by(method, store(wide), y)
    expected = infer_by(method, X, y)
    assert_withheld(result, np.broadcast_to(np.arange(5) == 3, result.estimate.shape))
    assert_same_terms(result, [0, 1, 2, 4], expected)
    assert (result.aic, result.df_residual) == pytest.approx((expected.aic, expected.df_residual))
    assert_allclose(result.predict_interval(wide), expected.predict_interval(X), rtol=1e-6)
    effects = np.insert(expected.marginal_effects(X).std_error, 2, np.nan, axis=-1)
    assert_allclose(result.marginal_effects(wide).std_error, effects, rtol=1e-6)


@binary_and_multinomial
@dense_and_sparse
@each_method
def test_the_other_terms_are_those_of_the_overlapping_rows(n_classes, store, method):
    X, y = synthetic(200, 2, n_classes)
    wide, labels = with_separated_level(X, y)
    with pytest.warns(lf.SeparationWarning, match="column 2"):
        result = infer_by(method, store(wide), labels)
    assert_withheld(result, np.broadcast_to(np.arange(4) == 3, result.estimate.shape))
    assert_same_terms(result, [0, 1, 2], infer_by(method, X, y))
    assert result.estimate.ravel()[-1] == result.odds_ratios().estimate.ravel()[-1] == np.inf


@each_method
def test_complete_separation(method):
    with pytest.warns(lf.SeparationWarning):
        result = infer_by(method, STEP, STEP > 0)
    assert_withheld(result, np.ones(2, bool))
    assert (result.estimate[1], result.deviance, result.pseudo_r2) == (np.inf, 0, 1)
    assert np.isnan(result.effective_dose()).all()
    assert np.isnan(result.marginal_effects(STEP).estimate).all()
    probability, *limits = result.predict_interval(STEP)
    assert_allclose(probability, STEP > 0, atol=1e-15)
    assert np.isnan(limits).all()


def test_an_estimate_that_could_run_either_way_has_no_limits():
    result = infer_separated(STEP + 0.5, STEP > 0, intervals="profile")
    assert (result.lower[0], result.upper[0]) == (-np.inf, np.inf)


def test_flat_profiles_get_no_distant_limits():
    X = [
        [0, 1, 1, 0, 0, 0, 0, 0],
        [1.122, -1.922, -1.62, -0.155, -0.874, -1.066, -1.747, 0.358],
        [1, 0, 0, 0, 0, 0, 0, 1],
        [1.227, 0.795, 0.517, 0.364, -0.46, 0.476, -1.343, 1.676],
    ]
    result = infer_separated(np.transpose(X), [0, 1, 1, 2, 1, 0, 1, 0], intervals="profile")
    assert np.isinf([result.lower[:, :4], result.upper[:, :4]]).all()


@pytest.mark.parametrize("unit", [1, -1, 1e-5, 1e5])
def test_a_separated_term_has_one_finite_profile_limit(unit):
    def ratio(slope):
        def loss(a):
            return -10 * (log_expit(a) + log_expit(-a) + log_expit(a + slope))

        return 2 * (optimize.minimize_scalar(loss, tol=1e-12).fun - 20 * np.log(2))

    limit = optimize.brentq(lambda slope: ratio(slope) - stats.chi2.ppf(0.95, 1), 0, 10)
    result = infer_separated([0, unit], [10, 10], trials=[20, 10], intervals="profile")
    assert_allclose([result.lower[1], result.upper[1]], np.sort([limit / unit, unit * np.inf]))
    assert_allclose([result.estimate[0], result.std_error[0] ** 2], [0, 0.2], atol=1e-12)


def test_predictions_have_limits_only_where_the_rows_overlap():
    X, y = data_b()
    wide, labels = with_separated_level(X, y)
    interval = np.array(infer_separated(wide, labels).predict_interval(wide))
    assert_allclose(interval[:, :500], lf.infer(X, y).predict_interval(X), rtol=1e-7)
    assert_allclose(interval[:, 500:].T, [[1, np.nan, np.nan]] * 10)


def test_a_sum_of_separated_terms_can_still_be_estimated():
    result = infer_separated([0, 1], [0, 10], trials=[10, 30])
    assert_withheld(result, np.ones(2, bool))
    assert result.estimate.tolist() == [-np.inf, np.inf]
    expected = lf.infer(np.empty((1, 0)), [10], trials=30).predict_interval(np.empty((1, 0)))
    assert_allclose(result.predict_interval([1]), expected)


def test_a_likelihood_ratio_tests_a_separated_term():
    wide, labels = with_separated_level(*data_b())
    test = infer_separated(wide, labels).compare(lf.infer(wide[:, :3], labels))
    statistic = Textbook(wide[:, :3], labels).deviance() - Textbook(*data_b()).deviance()
    assert_allclose(test[:2], [statistic, 1])


@pytest.mark.parametrize("apart", [0, 2])
def test_a_class_that_lies_apart(apart):
    X, y = synthetic(100, 1)
    labels = np.append(y + (apart == 0), [apart] * 10)
    result = infer_separated(np.append(X, 10 + np.arange(10)), labels)
    assert_withheld(result, np.array([[apart == 0] * 2, [True] * 2]))
    if apart:
        assert_allclose(result.std_error[0], Textbook(X, y).std_error())


def test_both_faults_at_once():
    X, y = data_b()
    wide, labels = with_separated_level(X, y)
    with pytest.warns(lf.AliasingWarning), pytest.warns(lf.SeparationWarning):
        result = lf.infer(wide[:, [0, 1, 2, 3, 3]], labels, intervals="profile")
    assert_withheld(result, np.arange(6) >= 4)
    assert_array_equal(result.aliased, np.arange(6) == 5)
    assert_same_terms(result, [0, 1, 2, 3], lf.infer(X, y, intervals="profile"))
    assert np.isnan(result.marginal_effects(wide[:, [0, 1, 2, 3, 3]]).p_value[3:]).all()

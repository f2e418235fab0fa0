"""Standard errors fit the kind of weight, and a sandwich of rounding error gives none."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from datasets import data_b, dense_and_sparse, synthetic
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from textbook import DEATHS, DOSES, Textbook

import logreg_fast as lf

ROW = np.arange(120)
X = np.column_stack([np.sin(ROW), ROW % 3 == 0])
Y = (np.sin(ROW**2) < X @ [0.6, 0.4] - 0.1).astype(int)
UNIT, WEIGHTS, TRIALS = ROW * 7 % 17, 50 + 40 * np.cos(3 * ROW), 2 + ROW % 4
DOMAIN = (UNIT != 3) & (ROW % 10 != 0)
DESIGNS = {
    "rows": {},
    "clusters": {"groups": UNIT},
    "counts": {"y": np.minimum(TRIALS, Y + ROW % 2), "trials": TRIALS, "offset": np.cos(ROW) / 2},
    "rows of a domain": {"sampling_weights": WEIGHTS * DOMAIN},
    "clusters of a domain": {"sampling_weights": WEIGHTS * DOMAIN, "groups": UNIT},
}
# From svyglm in R's survey 4.1.1: degrees of freedom, estimates, errors, p-values, upper limits.
SVYGLM = {
    "rows": (
        117,
        [-0.576839292, 0.969995899, 1.84487477],
        [0.259255047, 0.3573193, 0.561121661],
        [0.0279995774, 0.00763897152, 0.00133355831],
        [-0.0633982568, 1.67764805, 2.95614682],
    ),
    "clusters": (
        14,
        [-0.576839292, 0.969995899, 1.84487477],
        [0.263110382, 0.349818416, 0.579335],
        [0.04574834, 0.0149580251, 0.00662192722],
        [-0.0125236475, 1.72028178, 3.08742477],
    ),
    "counts": (
        117,
        [-1.13605601, 0.278721498, 0.572138868],
        [0.135600216, 0.139059941, 0.201769571],
        [1.36237405e-13, 0.0473446691, 0.00539083381],
        [-0.867506888, 0.554122423, 0.97173293],
    ),
    "rows of a domain": (
        99,
        [-0.750388676, 0.911522596, 1.84326477],
        [0.274910591, 0.384708722, 0.615276224],
        [0.00750659918, 0.0197575044, 0.00345853689],
        [-0.204906421, 1.67486816, 3.06410629],
    ),
    "clusters of a domain": (
        13,
        [-0.750388676, 0.911522596, 1.84326477],
        [0.301562198, 0.342275104, 0.598304636],
        [0.0271797559, 0.0195179961, 0.00876454362],
        [-0.0989031563, 1.650963, 3.13582336],
    ),
}


@dense_and_sparse
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("scale", [1, 1e-15, 1e15])
def test_sampling_weights_of_any_scale_match_svyglm(store, design, scale):
    options = {"y": Y, "sampling_weights": WEIGHTS} | DESIGNS[design]
    options["sampling_weights"] = scale * options["sampling_weights"]
    result = lf.infer(store(X), **options)
    df, *expected = SVYGLM[design]
    assert result.df_residual == df
    assert_allclose(
        [result.estimate, result.std_error, result.p_value, result.upper], expected, 1e-7
    )


def test_sampling_weights_in_dask():
    result = lf.infer(da.from_array(X, (50, 2)), Y, sampling_weights=WEIGHTS)
    assert_allclose(result.p_value, SVYGLM["rows"][3], 1e-7)


def test_sampling_weights_of_several_classes():
    X, y = synthetic(120, 2, 3)
    expected = Textbook(X, y, weights=WEIGHTS).sandwich(ROW) * 120 / 119
    assert_allclose(lf.infer(X, y, sampling_weights=WEIGHTS).covariance, expected, 1e-7)


def test_a_survey_uses_t_throughout_and_has_no_likelihood():
    result = pickle.loads(pickle.dumps(lf.infer(X, Y, sampling_weights=WEIGHTS, groups=UNIT)))
    effects = result.marginal_effects(X, weights=WEIGHTS)
    assert_allclose(effects.p_value, 2 * stats.t.sf(abs(effects.z), 14))
    assert_allclose(effects.upper, stats.t.ppf(0.975, 14, effects.estimate, effects.std_error))
    assert "120 observations; design-based" in str(result)
    assert " t " in str(effects)
    assert "AIC" not in str(result)
    for name in ("log_likelihood", "deviance", "null_deviance", "aic", "bic", "pseudo_r2"):
        with pytest.raises(ValueError, match="no likelihood"):
            getattr(result, name)
    with pytest.raises(ValueError, match="sampling weights"):
        result.compare(lf.infer(X[:, :1], Y, sampling_weights=WEIGHTS))


def test_a_survey_with_too_few_units_has_no_tests():
    with pytest.warns(UserWarning, match="too few clusters"):
        result = lf.infer(X, Y, sampling_weights=WEIGHTS, groups=UNIT % 3)
    assert np.isnan([result.p_value, result.lower, result.upper]).all()


@pytest.mark.parametrize(
    "options",
    [
        {"weights": TRIALS},
        {"covariance": "HC1"},
        {"intervals": "profile"},
        {"firth": True},
        {"sampling_weights": -WEIGHTS},
        {"sampling_weights": 0 * WEIGHTS},
        {"sampling_weights": WEIGHTS[1:]},
        {"sampling_weights": pd.Series(WEIGHTS)[::-1]},
    ],
)
def test_what_sampling_weights_refuse(options):
    with pytest.raises(ValueError, match="sampling_weights"):
        lf.infer(pd.DataFrame(X), Y, **{"sampling_weights": WEIGHTS} | options)


@pytest.mark.parametrize("covariance", ["model", "HC0", "HC1"])
def test_the_weights_of_proportions_are_trials(covariance):
    result = lf.infer(DOSES, DEATHS / 250, weights=250, covariance=covariance)
    expected = lf.infer(DOSES, DEATHS, trials=250, covariance=covariance)
    assert_allclose(result.covariance, expected.covariance, 1e-9)
    assert result.n_observations == 6
    if covariance == "HC0":
        assert result.std_error[1] == pytest.approx(0.019035, abs=1e-6)


@pytest.mark.parametrize("options", [{}, {"covariance": "HC0"}, {"trials": 3}, {"firth": True}])
def test_weights_that_are_not_whole_are_refused(options):
    with pytest.raises(ValueError, match=r"frequencies.*sampling_weights"):
        lf.infer(X, Y, weights=WEIGHTS, **options)


def test_weights_may_be_a_rounding_away_from_whole():
    result, expected = (lf.infer(X, Y, weights=w) for w in (TRIALS * 0.1 * 30, TRIALS * 3))
    assert_allclose(result.std_error, expected.std_error)


def test_the_scale_of_clustered_weights_that_are_not_whole_does_not_matter():
    fits = [lf.infer(X, Y, weights=WEIGHTS * s, groups=UNIT, covariance="HC1") for s in (1, 1e-4)]
    assert_allclose(fits[0].covariance, fits[1].covariance, 1e-8)


def test_hc1_needs_more_observations_than_parameters():
    with pytest.raises(ValueError, match="more observations"):
        lf.infer([0, 1], [10, 30], trials=40, covariance="HC1")


@dense_and_sparse
@pytest.mark.parametrize("shift", [0, 2020, 1.7e9])
@pytest.mark.parametrize(
    "options", [{}, {"firth": True}, {"weights": 10**6}, {"weights": 1e-9}, {"covariance": "HC1"}]
)
def test_two_clinics_give_no_standard_error(store, shift, options):
    clinic, ill = np.repeat([0, 1], 50), np.append(ROW[:50] < 24, ROW[:50] < 25)
    with pytest.warns(UserWarning, match="too few clusters"):
        result = lf.infer(store(clinic[:, None] + 1.0 * shift), ill, groups=clinic, **options)
    assert np.isfinite(result.estimate).all()
    assert np.isnan([result.std_error, result.p_value, result.lower, *result.covariance]).all()
    assert np.isnan(result.predict_interval(clinic + shift)[1:]).all()
    assert np.isnan(result.marginal_effects(clinic + shift).p_value).all()
    assert np.isnan(result.effective_dose()[1:]).all()


@dense_and_sparse
@pytest.mark.parametrize("clustered", [True, False])
def test_only_the_terms_with_too_few_clusters_lose_their_errors(store, clustered):
    arms, events = np.eye(3)[[0, 1, 2, 2, 2, 2], 1:], np.array([24, 25, 10, 20, 31, 40])
    groups = np.arange(6) if clustered else None
    with pytest.warns(UserWarning, match="for the intercept, column 0:"):
        result = lf.infer(store(arms), events, trials=50, covariance="HC0", groups=groups)
    variance = Textbook(arms, events, trials=50).sandwich()[2, 2]
    assert_allclose(result.std_error, [np.nan, np.nan, np.sqrt(variance)])
    assert_array_equal(np.isnan(result.predict_interval(arms).lower), np.arange(6) < 2)


def test_firths_sandwich_squares_the_scores_that_sum_to_zero():
    book = Textbook(X, Y, firth=True)
    bread, p = book.covariance(), np.exp(book.log_proba(book.w)[:, 1])
    hat = p * (1 - p) * np.sum(book.Z @ bread * book.Z, axis=1)
    scores = (Y - p + hat * (0.5 - p))[:, None] * book.Z
    result = lf.infer(X, Y, firth=True, covariance="HC0")
    assert_allclose(result.covariance, bread @ scores.T @ scores @ bread, 1e-6)


@dense_and_sparse
@pytest.mark.parametrize("options", [{"covariance": "HC0"}, {"groups": np.arange(500) % 40}])
@pytest.mark.parametrize("gap", [2.0**-16])
def test_sandwiches_keep_their_digits_for_columns_that_nearly_agree(store, options, gap):
    X, y = data_b()
    X = np.round(X * 1024) / 1024  # so that the sums below are exact
    close = np.column_stack([X[:, 0], X[:, 0] + gap * X[:, 1], X[:, 2]])
    result, plain = lf.infer(store(close), y, **options), lf.infer(X, y, **options)
    assert_allclose(result.std_error[2:] * [gap, 1], plain.std_error[2:], 1e-5)
    assert_allclose(result.predict_interval(close), plain.predict_interval(X), 1e-5)
    errors = result.marginal_effects(close).std_error
    assert_allclose(errors[1:] * [gap, 1], plain.marginal_effects(X).std_error[1:], 1e-5)

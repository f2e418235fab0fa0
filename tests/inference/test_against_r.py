"""`infer` against results computed in R."""

from contextlib import nullcontext

import numpy as np
import pytest
from datasets import dense_and_sparse, load_r_case
from numpy.testing import assert_allclose

import logreg_fast as lf

PLAIN = [
    "bacteria_cluster",
    "birthwt",
    "birthwt_aliased",
    "birthwt_offset",
    "dose_response",
    "esoph",
    "spector",
    "titanic_weights",
]
WARNINGS = {"birthwt_aliased": lf.AliasingWarning, "endometrial_separated": lf.SeparationWarning}


def infer_case(name, store, **more):
    X, y, options, case = load_r_case(name)
    with pytest.warns(WARNINGS[name]) if name in WARNINGS else nullcontext():
        return lf.infer(store(X), y, **options, **more), case["expected"]


def assert_matches(actual, expected):
    assert_allclose(actual, np.array(expected, float), rtol=1e-6)


def assert_same_summary(result, expected):
    coef = np.array(expected["coef"], float)
    estimate = np.concatenate([np.array(expected["intercept"])[..., None], coef], axis=-1)
    assert_matches(np.where(result.separated, np.nan, result.estimate), estimate)
    assert_matches(result.std_error, expected["se"])
    assert_matches(np.sqrt(result.covariance.diagonal()), np.ravel(expected["se"]))
    assert_matches(result.log_likelihood, expected["loglik"])
    for name in ("deviance", "null_deviance", "aic"):
        assert_matches(getattr(result, name), expected[name])


def assert_same_limits(result, expected):
    limits = [pair or [None, None] for pair in expected["profile_ci"]]
    assert_matches(np.column_stack([result.lower, result.upper]), limits)


@dense_and_sparse
@pytest.mark.parametrize("name", PLAIN)
def test_maximum_likelihood(name, store):
    result, expected = infer_case(name, store, intervals="profile")
    assert_same_summary(result, expected)
    assert_same_limits(result, expected)
    assert_matches(result.p_value, expected["p_values"])
    assert result.df_residual == expected["df_resid"]


@dense_and_sparse
@pytest.mark.parametrize("name", PLAIN)
def test_sandwich(name, store):
    result, expected = infer_case(name, store, covariance="HC0")
    assert_matches(result.std_error, expected.get("se_hc0_frequency", expected["se_hc0"]))


def test_a_cluster_for_each_row_treats_weights_as_sampling_weights():
    result, expected = infer_case("titanic_weights", np.asarray, covariance="HC0", groups=range(32))
    assert_matches(result.std_error, expected["se_hc0"])


@dense_and_sparse
@pytest.mark.parametrize(
    ("covariance", "key"),
    [("model", "_adj"), ("cluster", "_adj"), ("HC0", ""), ("HC1", "_hc1")],
)
def test_clusters(store, covariance, key):
    groups = load_r_case("bacteria_cluster")[3]["groups"]
    result, expected = infer_case("bacteria_cluster", store, covariance=covariance, groups=groups)
    assert_matches(result.std_error, expected["se_cluster" + key])


@dense_and_sparse
def test_multinomial(store):
    assert_same_summary(*infer_case("housing", store))


@dense_and_sparse
def test_separated(store):
    result, expected = infer_case("endometrial_separated", store)
    assert_same_summary(result, expected)
    assert (np.sign(result.estimate) * np.isinf(result.estimate)).tolist() == expected["infinite"]


@dense_and_sparse
@pytest.mark.parametrize("name", ["endometrial_firth", "sex2_firth"])
def test_firth(name, store):
    result, expected = infer_case(name, store, firth=True, intervals="profile")
    assert_same_summary(result, expected)
    assert_same_limits(result, expected)
    assert_matches(result.p_value, expected["p_values_plr"])
    assert_matches(result.penalised_log_likelihood, expected["penalized_loglik"])

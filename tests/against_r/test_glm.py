"""Estimates, errors and intervals from R's glm, sandwich, survey, nnet, brglm2 and logistf."""

import numpy as np
import pytest
import reference
from against_r.stored import DATA, R, X, assert_attributes, coefficients, columns
from datasets import dense_and_sparse
from numpy.testing import assert_allclose

import logreg_fast as lf

BINOMIAL = {
    "binary": columns(y="y"),
    "no_intercept": columns(y="y") | {"intercept": False},
    "offset": columns(y="y", offset="o"),
    "trials": columns(y="k", trials="m"),
    "weights": columns(y="y", weights="w"),
    "everything": columns(y="k", trials="m", weights="w", offset="o"),
}
ROBUST = {
    "HC0": {"covariance": "HC0"},
    "HC1": {"covariance": "HC1"},
    "clustered_HC0": {"covariance": "HC0", "groups": DATA["g"]},
    "clustered_HC1": {"covariance": "HC1", "groups": DATA["g"]},
    "clustered": {"covariance": "cluster", "groups": DATA["g"]},
    "row_clusters": {"covariance": "HC0", "groups": range(len(X))},
}
MULTINOMIAL = {"plain": columns(y="labels"), "weights": columns(y="labels", weights="w")}
FIRTH = {
    "separated": (np.c_[X, DATA["exposed"]], DATA["y"]),
    "few_rows": (X[:40, :3], DATA["y"][:40]),
}
SURVEYS = {
    "rows": columns(y="y", sampling_weights="v"),
    "clusters": columns(y="y", sampling_weights="v", groups="g"),
    "counts": columns(y="k", trials="m", offset="o", sampling_weights="v", groups="g"),
    "domain": columns(y="y", groups="g")
    | {"sampling_weights": DATA["v"] * (DATA["g"] > 2) * (DATA["m"] > 1)},
}


def assert_fitted(model, expected):
    estimate = expected["estimate"]
    assert_allclose(coefficients(model)[-len(estimate) :], estimate, rtol=1e-6, atol=1e-8)
    assert model.log_likelihood == pytest.approx(expected["log_likelihood"], rel=1e-8)


@dense_and_sparse
@pytest.mark.parametrize("case", BINOMIAL)
def test_binomial(case, store):
    expected = R["binomial"][case]
    assert_fitted(lf.fit(store(X), **BINOMIAL[case]), expected["wald"])
    result = lf.infer(store(X), **BINOMIAL[case], intervals="profile")
    assert_attributes(result, expected["wald"] | expected["profile"])


@dense_and_sparse
@pytest.mark.parametrize("kind", ROBUST)
@pytest.mark.parametrize("case", BINOMIAL)
def test_sandwich(case, kind, store):
    result = lf.infer(store(X), **BINOMIAL[case], **ROBUST[kind])
    assert_allclose(result.std_error, R["binomial"][case]["robust"][kind], rtol=1e-6)


@dense_and_sparse
@pytest.mark.parametrize("case", MULTINOMIAL)
def test_multinomial(case, store):
    expected = R["multinomial"][case]
    assert_fitted(lf.fit(store(X), **MULTINOMIAL[case]).relative_to(0), expected)
    assert_attributes(lf.infer(store(X), **MULTINOMIAL[case]), expected)


@dense_and_sparse
def test_aliased(store):
    redundant = np.c_[X, DATA["age"] - 2 * DATA["dose"], DATA["o"]]
    with pytest.warns(lf.AliasingWarning):
        result = lf.infer(store(redundant), DATA["y"])
    assert_attributes(result, R["aliased"])


@dense_and_sparse
def test_separated(store):
    with pytest.warns(lf.SeparationWarning):
        result = lf.infer(store(np.c_[X, DATA["exposed"]]), DATA["y"])
    limit = R["separated"]
    exposed = {
        "estimate": [*limit["estimate"], np.inf],
        "std_error": [*limit["std_error"], np.nan],
        "aic": limit["aic"] + 2,
    }
    assert_attributes(result, limit | exposed)


@dense_and_sparse
@pytest.mark.parametrize("case", FIRTH)
def test_firth(case, store):
    features, y = FIRTH[case]
    assert_fitted(lf.fit(store(features), y, firth=True), R["firth"][case])
    result = lf.infer(store(features), y, firth=True, intervals="profile")
    assert_attributes(result, R["firth"][case])


@dense_and_sparse
@pytest.mark.parametrize("case", SURVEYS)
def test_survey(case, store):
    assert_attributes(lf.infer(store(X), **SURVEYS[case]), R["survey"][case])


def test_the_reference_that_judges_other_tests():
    assert_fitted(reference.fit(X, **BINOMIAL["everything"]), R["binomial"]["everything"]["wald"])
    assert_fitted(reference.fit(*FIRTH["separated"], firth=True), R["firth"]["separated"])
    found = reference.fit(X, **MULTINOMIAL["weights"]).log_likelihood
    assert found == pytest.approx(R["multinomial"]["weights"]["log_likelihood"], rel=1e-9)

"""Coefficients and log-likelihoods computed by R's glm, nnet, brglm2 and glmnet."""

import numpy as np
import pytest
from checks import fit_to_optimum
from datasets import dense_and_sparse, load_r_case
from numpy.testing import assert_allclose, assert_array_equal

import logreg_fast as lf


def assert_matches(model, expected):
    coef = np.array(expected["coef"], float)
    finite = np.isfinite(coef)
    assert_allclose(model.coef[finite], coef[finite], rtol=1e-6, atol=1e-8)
    assert_allclose(model.intercept, expected["intercept"], rtol=1e-6)
    assert model.log_likelihood == pytest.approx(expected["loglik"], rel=1e-7)


@dense_and_sparse
@pytest.mark.parametrize(
    "name",
    [
        "bacteria_cluster",
        "birthwt",
        "birthwt_offset",
        "dose_response",
        "endometrial_firth",
        "esoph",
        "sex2_firth",
        "spector",
        "titanic_weights",
    ],
)
def test_binomial(name, store):
    X, y, options, case = load_r_case(name)
    assert_matches(lf.fit(store(X), y, firth=case["kind"] == "firth", **options), case["expected"])


@dense_and_sparse
def test_multinomial(store):
    X, y, options, case = load_r_case("housing")
    expected = case["expected"]
    expected |= {"coef": [[0] * 6, *expected["coef"]], "intercept": [0, *expected["intercept"]]}
    assert_matches(lf.fit(store(X), y, **options).relative_to(0), expected)


def test_aliased():
    X, y, _, case = load_r_case("birthwt_aliased")
    with pytest.warns(lf.AliasingWarning):
        model = lf.fit(X, y)
    assert_matches(model, case["expected"])
    assert list(np.flatnonzero(model.aliased)) == case["expected"]["aliased"]


def test_separated():
    X, y, _, case = load_r_case("endometrial_separated")
    with pytest.warns(lf.SeparationWarning):
        model = lf.fit(X, y)
    assert_matches(model, case["expected"])
    assert_array_equal(model.separated * np.sign(model.coef), case["expected"]["infinite"][1:])


def test_offset_on_which_plain_irls_diverges():
    X, y, options, _ = load_r_case("esoph")
    fit_to_optimum(np.delete(X, 4, axis=1), y, offset=7.81445234144956 * X[:, 4], **options)


@pytest.mark.parametrize("name", ["pima_lasso_path", "pima_enet_bounds_path"])
def test_each_point_of_a_glmnet_path(name):
    X, y, _, case = load_r_case(name)
    expected, ratio = case["expected"], case["l1_ratio"]
    options = {"penalty_factor": case["penalty_factor_scaled"]}
    if "lower" in case:
        options["bounds"] = (
            [-np.inf if bound is None else bound for bound in case["lower"]],
            [np.inf if bound is None else bound for bound in case["upper"]],
        )
    strengths = len(y) * np.array(expected["lambdas"])
    models = [lf.fit(X, y, l1=s * ratio, l2=s * (1 - ratio), **options) for s in strengths]
    assert_allclose([model.coef for model in models], expected["coef"], atol=1e-6)
    assert_allclose([model.intercept for model in models], expected["intercept"], atol=1e-6)

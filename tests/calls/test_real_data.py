"""Real data sets, raw, at default settings."""

import numpy as np
import pytest
import reference
from checks import TOL, fit_to_optimum
from datasets import load, load_csv, load_r_case
from numpy.testing import assert_allclose

import logreg_fast as lf


@pytest.mark.parametrize(
    ("name", "l2"),
    [
        ("flights", 1),
        ("adult", 1),
        ("spambase", 1),
        ("spambase", 0),
        ("satellite", 1),
        ("letter", 1),
    ],
)
def test_tall(name, l2):
    fit_to_optimum(*load(name), l2=l2)


@pytest.mark.parametrize(
    ("name", "l2"), [("leukemia_all", 1), ("imdb", 0.1), ("sms_spam", 0.1), ("reuters8", 0.1)]
)
def test_wide(name, l2):
    fit_to_optimum(*load(name), judge=reference.newton_decrement, l2=l2)


@pytest.mark.parametrize(("name", "share"), [("leukemia_all", 0.05), ("imdb", 0.05)])
def test_lasso(name, share):
    X, y = load(name)
    l1 = share * np.abs(X.T @ (y - y.mean())).max()
    model = fit_to_optimum(X, y, judge=reference.kkt_violation, l1=l1)
    used = np.flatnonzero(model.coef)
    support = reference.Model(model.coef[used], model.intercept)
    assert reference.excess(support, X[:, used], y, l1=l1) <= TOL


def test_unpenalised_adult_is_aliased_and_separated():
    X, y = load("adult")
    with pytest.warns(lf.AliasingWarning), pytest.warns(lf.SeparationWarning):
        model = lf.fit(X, y)
    assert model.aliased.sum() == 10
    assert not model.separated[:2].any()
    rare = [j for j in range(6, 108) if not y[X[:, j] > 0].any()]
    assert (model.separated | model.aliased)[rare].all()
    assert model.predict_proba(X[X[:, rare].any(axis=1)])[:, 1].max() < 1e-8
    kept = reference.Model(model.coef[~model.aliased], model.intercept)
    assert reference.excess(kept, X[:, ~model.aliased], y) <= TOL


@pytest.mark.parametrize(
    "name", ["birthwt_offset", "endometrial_firth", "esoph", "sex2_firth", "titanic_weights"]
)
def test_classic_tables(name):
    X, y, options, case = load_r_case(name)
    result = lf.infer(X, y, firth=case["kind"] == "firth", intervals="profile", **options)
    expected = case["expected"]
    assert_allclose(result.estimate, [expected["intercept"], *expected["coef"]], rtol=1e-6)
    assert_allclose(result.std_error, expected["se"], rtol=1e-6)
    assert_allclose(np.c_[result.lower, result.upper], expected["profile_ci"], rtol=1e-6)


def test_offset_on_which_plain_irls_diverges():
    X, y, options, _ = load_r_case("esoph")
    fit_to_optimum(np.delete(X, 4, axis=1), y, offset=7.81445234144956 * X[:, 4], **options)


def test_two_clouds():
    model = lf.fit(*load_csv("two_clouds"), intercept=False)
    assert model.log_likelihood == pytest.approx(-8139.3682628, abs=1e-6)
    assert_allclose(model.predict_proba([[0, 2], [0, 4]])[:, 1], [0.85095, 0.97023], atol=1e-5)


def test_religion_forecast():
    X, y = load_csv("religion")
    model = lf.fit(X, y)
    assert model.log_likelihood == pytest.approx(-57844.84465, abs=1e-4)
    assert list(model.classes) == ["catholic", "jewish", "none", "other", "protestant"]
    shares = model.predict_proba(X[X[:, 0] == 2010] + 20).mean(axis=0)
    assert_allclose(shares, [0.17900, 0.01188, 0.26516, 0.20004, 0.34392], atol=1e-5)


def test_raw_pixels():
    """Every ninth pixel of a few images: nearly separated, and with heavy tails."""
    X, y = load("fashion_mnist")
    X = X[:2600].reshape(-1, 28, 28)[:, ::3, ::3].reshape(2600, -1)
    fit_to_optimum(X, y[:2600], l2=1.0)

"""An unpenalised factor with many levels is eliminated, and gives what its indicators give."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

import logreg_fast as lf

N_LEVELS = 270


def draw(seed):
    """A frame, the same columns as a sparse matrix, y and the options."""
    rng = np.random.default_rng(seed)
    level = np.repeat(np.arange(N_LEVELS), rng.integers(4, 12, N_LEVELS))
    n, options = len(level), {"intercept": seed % 5 != 4}
    x, trials = rng.normal(size=n), 50 if seed % 4 == 0 else 1
    y = rng.binomial(trials, expit(x / 2 + rng.normal(0, 0.4, N_LEVELS)[level]))
    columns = {"x": x + 1e4 * (seed % 2), "level": level, "z": rng.integers(2, size=n)}
    if rng.random() < 0.5:
        columns = {"nested": 1.0 * (level % 7 == 3)} | columns
    if rng.random() < 0.5:
        columns["sum"] = 0.1 * rng.integers(9, size=N_LEVELS)[level] - columns["z"]
    if rng.random() < 0.3:
        y[level == 0] = 0
    if rng.random() < 0.3:
        columns["marker"] = (level % 3 == 0) + (y == trials) * (rng.random(n) < 0.02)
    if rng.random() < 0.3:
        options["weights"] = rng.integers(3, size=n) * (level != rng.integers(2))
    if rng.random() < 0.3:
        options["offset"] = rng.normal(size=n)
    levels = sparse.eye_array(N_LEVELS).tocsr()[level][:, int(options["intercept"]) :]
    parts = [levels if name == "level" else 1.0 * own[:, None] for name, own in columns.items()]
    frame = pd.DataFrame(columns).astype({"level": "category"})
    return frame, sparse.hstack(parts, "csr"), y, options | {"trials": trials}


@pytest.fixture(autouse=True)
def diagnoses_are_expected():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lf.AliasingWarning)
        warnings.simplefilter("ignore", lf.SeparationWarning)
        yield


@pytest.mark.parametrize("seed", range(8))
def test_inference_is_that_of_the_indicators(seed):
    frame, X, y, options = draw(seed)
    options["covariance"] = "HC0" if seed % 3 == 2 else "model"
    result, expected = (lf.infer(each, y, **options) for each in (frame, X))
    assert_array_equal(result.aliased, expected.aliased)
    assert_array_equal(result.separated, expected.separated)
    finite = np.isfinite(expected.estimate)
    assert_allclose(result.estimate[finite], expected.estimate[finite], rtol=1e-6, atol=1e-6)
    assert_allclose(result.covariance, expected.covariance, rtol=1e-6, atol=1e-8)
    assert_allclose(result.log_likelihood, expected.log_likelihood, rtol=1e-10)
    counted = options.get("weights", np.ones(len(y))) > 0
    offset = options.get("offset")
    found = result.model.predict_proba(frame, offset=offset)
    assert_allclose(
        found[counted], expected.model.predict_proba(X, offset=offset)[counted], atol=1e-8
    )


@pytest.mark.parametrize("seed", [0, 1])
def test_a_path_in_the_other_columns(seed):
    frame, X, y, options = draw(seed)
    factors = frame.columns != "level"
    by_column = np.repeat(factors, np.where(factors, 1, X.shape[1] - factors.sum()))
    found, expected = (
        lf.path(each, y, penalty_factor=own, strengths=[30, 10, 1], **options)
        for each, own in ((frame, factors), (X, by_column))
    )
    assert_allclose(found.log_likelihood, expected.log_likelihood, rtol=1e-7)


def test_more_levels_than_a_hessian_could_hold():
    rng = np.random.default_rng(0)
    level = np.arange(120_000) // 6
    x = rng.normal(size=len(level))
    y = rng.random(len(level)) < expit(x)
    y[:2] = True, False
    frame = pd.DataFrame({"x": x, "level": pd.Categorical(level), "copy": level % 2})
    model, expected = lf.fit(frame, y), lf.fit(x, y, absorb=level)
    assert model.converged
    assert_allclose(model.coef[0], expected.coef[0], rtol=1e-6)
    assert_array_equal(np.flatnonzero(model.aliased), [len(model.coef) - 1])
    assert_array_equal(model.separated[1:-1], np.isinf([*expected.absorbed["absorb"].values()][1:]))

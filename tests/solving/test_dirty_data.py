"""The optimum at default settings, on the kinds of column that hide curvature."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import reference
from checks import TOL
from datasets import binary_and_multinomial, draw_labels, synthetic
from fuzz import fault
from fuzz.case import Case
from numpy.testing import assert_allclose
from scipy import sparse

import logreg_fast as lf


def with_codes(n, p, n_classes, n_cells, code, seed):
    """A missing-value code in a few cells."""
    X, y = synthetic(n, p, n_classes, strength=1.5, seed=seed)
    rng = np.random.default_rng(seed)
    X[rng.integers(n, size=n_cells), rng.integers(p, size=n_cells)] = code
    return X, y


def near_copies(n_classes, digits):
    """Two times, of which only the difference matters; and the same columns rotated."""
    rng = np.random.default_rng(digits)
    early, gap = rng.uniform(1, 2, 3000) * 10.0**digits, rng.normal(size=3000)
    X = np.c_[early, early + gap]
    rotated = np.c_[X[:, 1] + X[:, 0], X[:, 1] - X[:, 0]] / np.sqrt(2)
    return X, rotated, draw_labels(rng, gap[:, None], n_classes)


@pytest.mark.parametrize("seed", range(3))
def test_every_point_of_a_path_through_codes(seed):
    X, y = with_codes(4000, 30, 2, 8, 9_999_999, seed)
    path = lf.path(X, y, n_strengths=60, min_ratio=1e-6)
    for model, l1 in zip(path, path.strengths, strict=True):
        alone = lf.fit(X, y, l1=l1)
        values = [reference.penalised_objective(m, X, y, l1=l1) for m in (model, alone)]
        assert_allclose(*values, rtol=2 * TOL)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((30_000, 40, 2, 100, 999_999), {"l2": 1}),
        ((30_000, 40, 2, 100, -99_999), {}),
        ((4000, 8, 8, 10, 99_999_999), {"l1": 1}),
        ((4000, 8, 8, 10, 99_999_999), {"l2": 1}),
    ],
)
def test_codes_take_tens_of_steps(shape, options):
    X, y = with_codes(*shape, seed=0)
    assert lf.fit(X, y, **options).n_iter < 100
    assert fault(Case(X, y, options=options)) is None


@binary_and_multinomial
@pytest.mark.parametrize("digits", [7, 9, 11])
@pytest.mark.parametrize("l2", [0, 1])
def test_columns_that_agree_in_many_digits(n_classes, digits, l2):
    X, rotated, y = near_copies(n_classes, digits)
    model, expected = lf.fit(X, y, l2=l2), lf.fit(rotated, y, l2=l2)
    assert not model.aliased.any()
    # The coefficients' own rounding moves each linear predictor by 10^digits * epsilon.
    assert_allclose(model.log_likelihood, expected.log_likelihood, rtol=1e-6)


@pytest.mark.parametrize("n_classes", [3, 12])
def test_each_class_has_a_lost_pivot(n_classes):
    X, rotated, y = near_copies(n_classes, 13)
    model, expected = lf.fit(X, y, l2=1), lf.fit(rotated, y, l2=1)
    assert_allclose(model.log_likelihood, expected.log_likelihood, rtol=1e-4)  # 10^13 epsilon / 10


@pytest.mark.parametrize("digits", [9, 11])
def test_a_warm_start_that_lacks_the_difference_of_two_columns(digits):
    X, rotated, y = near_copies(5, digits)
    start = lf.fit(X[:, [0, 0]], y, l2=30)
    model, expected = lf.fit(X, y, l2=1, start=start), lf.fit(rotated, y, l2=1)
    assert_allclose(model.log_likelihood, expected.log_likelihood, rtol=1e-6)


def test_powers_of_raw_years():
    year = np.arange(1995.0, 2010)
    u = (year - 2002) / 7
    y = np.round(500 / (1 + np.exp(u**3 - u**2 - u)))
    model, expected = (lf.fit(np.vander(x, 4)[:, :3], y, trials=500) for x in (year, u))
    assert not model.aliased.any()
    assert_allclose(model.log_likelihood, expected.log_likelihood, rtol=1e-6)


@binary_and_multinomial
@pytest.mark.parametrize("options", [{}, {"l2": 1}, {"l1": 1}])
def test_a_start_that_is_worse_than_the_null_model_is_not_used(n_classes, options):
    X, y = synthetic(2000, 6, n_classes)
    bad = lf.fit(X / 1e4, (y + 1) % n_classes, l2=1e-12)
    model, cold = lf.fit(X, y, start=bad, **options), lf.fit(X, y, **options)
    assert model.n_iter <= cold.n_iter + 1
    assert_allclose(model.coef, cold.coef, atol=1e-6)


@binary_and_multinomial
@pytest.mark.parametrize("levels", [(6, 20, 1500), (6, 900, 1500)])
@pytest.mark.parametrize("intercept", [True, False])
def test_factors_with_many_levels(n_classes, levels, intercept):
    """The largest is eliminated, or each has its flat move deflated: neither changes the answer."""
    X, y = synthetic(8000, 2, n_classes)
    rng = np.random.default_rng(0)
    codes = [(size ** rng.random(len(y))).astype(int) for size in levels]
    codes[0] = codes[2] % levels[0]
    frame = pd.DataFrame(X * [1, 1000]).assign(
        **dict(zip("abc", map(pd.Categorical, codes), strict=True))
    )
    indicators = [sparse.csr_array(pd.get_dummies(own).to_numpy(float)) for own in codes]
    matrix = sparse.hstack([X * [1, 1000], *indicators], "csr")
    options = {"l2": 0.5, "weights": rng.integers(0, 3, len(y)), "intercept": intercept}
    models = [lf.fit(data, y, **options) for data in (frame, matrix)]
    del options["intercept"]
    assert_allclose(
        *(reference.penalised_objective(m, matrix, y, **options) for m in models), 2 * TOL
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_multiple_of_an_indicator_in_a_long_sparse_sum(seed):
    """Its Gram matrix adds the same number in every row, so the rounding errors do not cancel."""
    rng = np.random.default_rng(seed)
    X = np.outer(rng.random(200_000) < 0.7, rng.uniform(1, 2, 2))
    model_of = partial(lf.fit, y=rng.random(len(X)) < 0.3, n_threads=1)
    with pytest.warns(lf.AliasingWarning):
        model = model_of(sparse.csr_array(X))
    assert model.aliased.tolist() == [False, True]
    assert_allclose(model.log_likelihood, model_of(X[:, :1]).log_likelihood, rtol=2 * TOL)

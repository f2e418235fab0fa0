"""Estimates, covariances, intervals and measures of fit, against the textbook formulas."""

import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pytest
from datasets import (
    binary_and_multinomial,
    data_b,
    dense_and_sparse,
    each_dtype,
    each_family,
    each_storage,
    synthetic,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from textbook import DEATHS, DOSES, Textbook, assert_profile_limits, counted_problem

import logreg_fast as lf

with_and_without_intercept = pytest.mark.parametrize("intercept", [True, False])
with_and_without_extras = pytest.mark.parametrize("extras", [True, False], ids=["extras", "plain"])
GROUPS = np.arange(200) % 23


def assert_covariance(result, expected):
    scale = np.sqrt(expected.diagonal())
    assert_allclose(result.std_error.ravel(), scale, rtol=1e-7)
    assert_allclose((result.covariance - expected) / np.outer(scale, scale), 0, atol=1e-7)


def test_dose_response():
    result = lf.infer(DOSES, DEATHS, trials=250)
    assert_allclose(result.estimate, [-2.643675, 0.673993], atol=1e-6)
    assert_allclose(result.std_error, [0.156105, 0.039109], atol=1e-6)


def test_a_two_by_two_table_has_woolfs_standard_error():
    result = lf.infer([0, 1], [10, 30], trials=40)
    assert_allclose(result.estimate, np.log([1 / 3, 9]), rtol=1e-13)
    assert_allclose(result.std_error**2, [1 / 10 + 1 / 30, 2 / 10 + 2 / 30], rtol=1e-9)


@each_family
@with_and_without_intercept
@with_and_without_extras
def test_wald(family, intercept, extras):
    X, y, options = counted_problem(family, 200, 3, extras=extras)
    book = Textbook(X, y, intercept=intercept, **options)
    result = lf.infer(X, y, intercept=intercept, level=0.9, **options)
    error = book.std_error()
    assert_allclose(result.estimate.ravel(), book.w, atol=1e-12)
    assert_covariance(result, book.covariance())
    assert_allclose(result.z.ravel(), book.w / error, rtol=1e-6)
    assert_allclose(result.p_value.ravel(), stats.chi2.sf((book.w / error) ** 2, 1), rtol=1e-6)
    limits = stats.norm.interval(0.9, book.w, error)
    assert_allclose([result.lower.ravel(), result.upper.ravel()], limits, atol=1e-7)
    assert len(result.names) == result.estimate.shape[-1] == 3 + intercept


@binary_and_multinomial
def test_the_model_holds_the_estimates(n_classes):
    X, y = synthetic(200, 3, n_classes)
    result = lf.infer(X, y)
    model = result.model.relative_to(0)
    w = np.column_stack([np.atleast_1d(model.intercept), np.atleast_2d(model.coef)])
    assert_allclose(result.estimate.ravel(), w[1 - n_classes :].ravel(), atol=1e-14)
    assert result.classes == (None if n_classes == 2 else (1, 2))
    assert result.estimate.shape == ((4,) if n_classes == 2 else (2, 4))


@binary_and_multinomial
def test_a_large_fit_with_a_rare_column_is_exact(n_classes):
    X, y = synthetic(60_000, 6, n_classes, rho=0.5)
    X[:, 5] = 0
    X[np.concatenate([np.flatnonzero(y == k)[: 1 + k] for k in range(n_classes)]), 5] = 1
    result, book = lf.infer(X, y), Textbook(X, y)
    assert_allclose(result.estimate.ravel(), book.w, atol=1e-9)
    assert_covariance(result, book.covariance())


def test_heavy_rows_do_not_blur_light_ones():
    successes, trials = np.array([3e9, 2, 5e9]), np.array([1e10, 7, 1e10])
    result = lf.infer(np.eye(3)[:, 1:], successes, trials=trials)
    variances = 1 / successes + 1 / (trials - successes)
    assert_allclose(result.estimate[1], np.log(2 / 5 * 7 / 3), rtol=1e-9)
    assert_allclose(result.std_error[1] ** 2, variances[:2].sum(), rtol=1e-7)


@pytest.mark.parametrize("trials", [40, 400, 1600, 2800])
def test_p_values_keep_their_digits_far_into_the_tail(trials):
    result = lf.infer([0, 1], [trials // 4, 3 * trials // 4], trials=trials)
    z = mpmath.log(9) / mpmath.sqrt(mpmath.mpf(32) / (3 * trials))
    assert_allclose(result.p_value[1], float(mpmath.erfc(z / mpmath.sqrt(2))), rtol=1e-6)
    assert result.p_value[1] > 0


@each_family
@with_and_without_intercept
@dense_and_sparse
def test_profile_intervals(family, intercept, store):
    X, y, options = counted_problem(family, 60, 2)
    result = lf.infer(store(X), y, intervals="profile", level=0.99, intercept=intercept, **options)
    assert_profile_limits(result, Textbook(X, y, intercept=intercept, **options))
    assert_array_equal(
        result.p_value, lf.infer(store(X), y, intercept=intercept, **options).p_value
    )


@dense_and_sparse
@pytest.mark.parametrize(("n_classes", "firth"), [(2, False), (2, True), (3, False)])
def test_the_intercept_far_from_the_data_has_a_profile(store, n_classes, firth):
    """So far away, the intercept is all but a multiple of one combination of the slopes."""
    X, y = synthetic(80, 3, n_classes)
    options = {"intervals": "profile", "firth": firth}
    result = lf.infer(store(X + 1e7 * np.array([1, 0.5, 0])), y, **options)
    combined = lf.infer(X - np.outer(X[:, 0], [0, 0.5, 0]), y, **options)
    assert_allclose(result.lower[..., 0] / -1e7, combined.upper[..., 1], atol=1e-6)
    assert_allclose(result.upper[..., 0] / -1e7, combined.lower[..., 1], atol=1e-6)


def test_a_tiny_level_keeps_its_digits():
    result = lf.infer([0, 1], [10, 10], trials=20, level=1e-20)
    assert_allclose(result.upper - result.estimate, 1e-20 * np.sqrt(np.pi / 2) * result.std_error)


def test_profile_intervals_near_separation():
    x, y = np.arange(12.0), np.array([0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 1])
    assert_profile_limits(lf.infer(x, y, intervals="profile"), Textbook(x, y))


@each_family
@with_and_without_intercept
@with_and_without_extras
def test_robust_covariances(family, intercept, extras):
    X, y, options = counted_problem(family, 200, 3, extras=extras)
    book = Textbook(X, y, intercept=intercept, **options)
    n, k = book.repeats.sum(), book.size
    rows, clusters = book.sandwich(), book.sandwich(GROUPS)
    for covariance, groups, name, expected in [
        ("HC0", None, "HC0", rows),
        ("HC1", None, "HC1", rows * n / (n - k)),
        ("cluster", GROUPS, "cluster", clusters * 23 / 22),
        ("model", GROUPS, "cluster", clusters * 23 / 22),
        ("HC0", GROUPS, "cluster HC0", clusters),
        ("HC1", GROUPS, "cluster HC1", clusters * 23 / 22 * (n - 1) / (n - k)),
    ]:
        result = lf.infer(
            X, y, covariance=covariance, groups=groups, intercept=intercept, **options
        )
        assert_covariance(result, expected)
        assert result.covariance_type == name


@pytest.mark.parametrize(
    "label",
    [str, lambda g: g / 4 - 2, lambda g: np.datetime64(g, "D"), lambda g: g if g % 2 else str(g)],
)
@pytest.mark.parametrize("container", [list, pd.Series])
def test_groups_may_be_any_labels(label, container):
    X, y = synthetic(200, 3)
    groups = container([label(g) for g in GROUPS.tolist()])
    assert_covariance(lf.infer(X, y, groups=groups), Textbook(X, y).sandwich(GROUPS) * 23 / 22)


@pytest.mark.parametrize(
    "groups",
    [
        GROUPS[:, None],
        pd.DataFrame({"site": GROUPS}),
        [2**63 + g if g else -1 for g in GROUPS.tolist()],
    ],
    ids=["column", "frame", "hashes"],
)
def test_groups_may_be_a_column_or_huge_numbers(groups):
    X, y = synthetic(200, 3)
    assert_covariance(lf.infer(X, y, groups=groups), Textbook(X, y).sandwich(GROUPS) * 23 / 22)


def test_fewer_clusters_than_parameters():
    X, y = synthetic(200, 6)
    assert_covariance(lf.infer(X, y, groups=GROUPS % 3), Textbook(X, y).sandwich(GROUPS % 3) * 1.5)


@each_family
@with_and_without_intercept
@with_and_without_extras
def test_measures_of_fit(family, intercept, extras):
    X, y, options = counted_problem(family, 200, 3, extras=extras)
    book, null = (Textbook(x, y, intercept=intercept, **options) for x in (X, X[:, :0]))
    result = lf.infer(X, y, intercept=intercept, **options)
    kernel = log_likelihood = book.log_likelihood(book.w)
    if family == "grouped":
        p = np.exp(book.log_proba(book.w)[:, 1])
        log_likelihood = book.weights @ stats.binom.logpmf(y, options["trials"], p)
    expected = {
        "log_likelihood": log_likelihood,
        "deviance": book.deviance(),
        "null_deviance": null.deviance(),
        "aic": 2 * book.size - 2 * log_likelihood,
        "bic": np.log(book.repeats.sum()) * book.size - 2 * log_likelihood,
        "pseudo_r2": 1 - kernel / null.log_likelihood(null.w),
        "n_parameters": book.size,
        "n_observations": book.repeats.sum(),
        "df_residual": np.count_nonzero(book.weights) * (book.counts.shape[1] - 1) - book.size,
    }
    assert {name: getattr(result, name) for name in expected} == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("family", ["binary", "grouped", "multinomial"])
@pytest.mark.parametrize("method", ["profile", "HC0", "HC1", "cluster"])
def test_weights_are_frequencies(family, method):
    X, y, options = counted_problem(family, 200, 2, extras=False)
    weights = np.arange(200) % 4 * (GROUPS != 0)
    choice = {"intervals" if method == "profile" else "covariance": method}
    options |= {"groups": GROUPS} if method == "cluster" else {}
    result = lf.infer(X, y, weights=weights, **choice, **options)
    rows = np.repeat(np.arange(200), weights)
    repeated = lf.infer(X[rows], y[rows], **choice, **{k: v[rows] for k, v in options.items()})
    for name in ("estimate", "std_error", "lower", "upper", "deviance", "null_deviance", "bic"):
        assert_allclose(getattr(result, name), getattr(repeated, name), atol=1e-7, err_msg=name)


def test_trials_are_rows_of_zeros_and_ones():
    grouped = lf.infer(DOSES, DEATHS, trials=250, intervals="profile")
    died = (np.arange(250) < DEATHS[:, None]).ravel()
    single = lf.infer(np.repeat(DOSES, 250), died, intervals="profile")
    for name in ("estimate", "covariance", "lower", "upper", "pseudo_r2"):
        assert_allclose(getattr(grouped, name), getattr(single, name), rtol=1e-7, err_msg=name)


def test_a_row_without_trials_is_not_an_observation():
    result = lf.infer([*DOSES, 9], [*DEATHS, 0], trials=[250] * 6 + [0], covariance="HC1")
    assert (result.n_observations, result.df_residual) == (6, 4)
    assert_covariance(result, Textbook(DOSES, DEATHS, trials=250).sandwich() * 6 / 4)


@binary_and_multinomial
@each_storage
@each_dtype
def test_every_storage_gives_the_float64_answer(n_classes, store, dtype):
    X, y = synthetic(200, 3, n_classes, density=0.6)
    X = (X + np.array([0, 0, 20])).astype(dtype)
    book = Textbook(X, y)
    assert_covariance(lf.infer(store(X), y), book.covariance())
    assert_covariance(lf.infer(store(X), y, covariance="HC0"), book.sandwich())
    assert_covariance(lf.infer(store(X), y, covariance="HC0", groups=GROUPS), book.sandwich(GROUPS))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_name_the_terms(frame):
    X, y = data_b()
    result = lf.infer(frame(dict(zip("abc", X.T, strict=True))), y)
    assert result.names == ("intercept", "a", "b", "c")
    assert_covariance(result, Textbook(X, y).covariance())


@dense_and_sparse
@pytest.mark.parametrize(
    "options", [{"intervals": "profile"}, {"covariance": "HC1"}, {"groups": np.arange(500) % 40}]
)
def test_units_do_not_matter(store, options):
    X, y = data_b()
    scale, shift = np.array([1e-6, 1e6, 1]), np.array([0, 1.7e9, 1e4])
    result, plain = lf.infer(store(X * scale + shift), y, **options), lf.infer(X, y, **options)
    for name in ("estimate", "std_error", "lower", "upper"):
        assert_allclose(getattr(result, name)[1:] * scale, getattr(plain, name)[1:], rtol=1e-6)


def test_no_columns():
    result = lf.infer(np.empty((10, 0)), np.arange(10) < 3)
    assert_allclose([*result.estimate, *result.std_error**2], [np.log(3 / 7), 1 / 3 + 1 / 7])
    assert result.pseudo_r2 == pytest.approx(0, abs=1e-14)


@pytest.mark.parametrize("intervals", ["wald", "profile"])
def test_no_parameters(intervals):
    result = lf.infer(np.empty((10, 0)), np.arange(10) < 3, intercept=False, intervals=intervals)
    assert (result.names, result.estimate.shape) == ((), (0,))
    assert result.aic == pytest.approx(20 * np.log(2))


def test_inputs_are_left_alone():
    X, y, options = counted_problem("grouped", 200, 3)
    arguments = {"X": X, "y": y, "groups": GROUPS.copy(), **options}
    copies = {name: values.copy() for name, values in arguments.items()}
    lf.infer(**arguments)
    for name, values in arguments.items():
        assert values.flags.writeable
        assert_array_equal(values, copies[name])


def test_an_unfinished_fit_says_so():
    with pytest.warns(lf.ConvergenceWarning, match="max_iter"):
        result = lf.infer(*data_b(), max_iter=1)
    assert "did not converge" in str(result)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"l2": 1.0}, TypeError, "l2"),
        ({"l1": 1.0}, TypeError, "l1"),
        ({"covariance": "HC4"}, ValueError, "covariance must be one of .*HC1.*'HC4'"),
        ({"covariance": "cluster"}, ValueError, "needs groups"),
        ({"intervals": None}, ValueError, "intervals must be one of"),
        ({"intervals": "profile", "covariance": "HC0"}, ValueError, "profile.*robust"),
        ({"intervals": "profile", "groups": GROUPS}, ValueError, "profile.*groups"),
        ({"level": 95}, ValueError, "level must be between 0 and 1"),
        ({"level": 0}, ValueError, "level must be between 0 and 1"),
        ({"level": np.nan}, ValueError, "level"),
        ({"level": "95%"}, TypeError, "level"),
        ({"firth": "yes"}, TypeError, "firth"),
        ({"groups": GROUPS[1:]}, ValueError, "groups has shape .*200 rows"),
        ({"groups": pd.Series([[1], [2]] * 100)}, TypeError, "groups must have .* label.*list"),
        ({"groups": np.zeros(200)}, ValueError, "only one cluster"),
        ({"groups": GROUPS, "weights": GROUPS == 1}, ValueError, "only one cluster"),
        ({"groups": np.where(GROUPS == 7, np.nan, GROUPS)}, ValueError, "groups.*missing.*row 7"),
        ({"groups": ["a", "b", None, "c"] * 50}, ValueError, "groups.*missing.*row 2"),
        ({"groups": ["a", "b", np.nan, "c"] * 50}, ValueError, "groups.*missing.*row 2"),
        ({"weights": np.full(200, 0.005), "covariance": "HC1"}, ValueError, "frequencies"),
        ({"weights": -np.ones(200)}, ValueError, "weights must not be negative"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        lf.infer(synthetic(200, 1)[0], np.arange(200) % 2, **options)


def test_too_many_columns_are_refused():
    with pytest.raises(ValueError, match="infer needs a dense Hessian of 100,001 parameters"):
        lf.infer(np.ones((2, 100_000)), [0, 1])

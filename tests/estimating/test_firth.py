"""Firth's penalty in `fit` and `infer`."""

import numpy as np
import pytest
import reference
from checks import assert_same_fit
from datasets import data_b, dense_and_sparse, each_dtype, each_layout, family_problem, synthetic
from numpy.testing import assert_allclose
from scans.studies import dirty_study
from scipy import stats
from textbook import Textbook, assert_profile_limits, counted_problem

import logreg_fast as lf

STEP = np.array([-3.0, -2, -1, 1, 2, 3])


def assert_firth_inference(X, y, store=np.asarray, **options):
    book = Textbook(X, y, firth=True, **options)
    result = lf.infer(store(X), y, firth=True, intervals="profile", **options)
    assert_allclose(result.estimate, book.w, atol=1e-6)
    assert_allclose(result.std_error, book.std_error(), rtol=1e-6)
    assert_allclose(result.deviance, book.deviance(), rtol=1e-6)
    assert_profile_limits(result, book)
    ratios = [book.likelihood_ratio(slot, 0) for slot in range(book.size)]
    assert_allclose(result.p_value, stats.chi2.sf(ratios, 1), rtol=1e-6)
    half_log_det = np.linalg.slogdet(book.information(book.w))[1] / 2
    assert_allclose(result.penalised_log_likelihood - result.log_likelihood, half_log_det, 0, 1e-6)


def test_a_half_is_added_to_each_cell():
    result = lf.infer([0, 1], [10, 10], trials=[20, 10], firth=True)
    assert_allclose(result.estimate, [0, np.log(21)], atol=1e-7)
    assert_allclose(result.p_value, 2 * stats.norm.sf(np.abs(result.z)))
    assert not result.separated.any()


@each_layout
@each_dtype
def test_fit_solves_the_penalised_score_equations(store, dtype):
    X, y, options = family_problem("grouped", 80, 4)
    X = X.astype(dtype)
    model, book = lf.fit(store(X), y, firth=True, **options), Textbook(X, y, firth=True, **options)
    assert model.converged
    assert book.objective(np.append(model.intercept, model.coef)) == pytest.approx(
        book.objective(book.w), rel=1e-9
    )


@dense_and_sparse
@pytest.mark.parametrize("family", ["binary", "proportions", "grouped"])
@pytest.mark.parametrize("intercept", [True, False])
def test_inference(store, family, intercept):
    X, y, options = counted_problem(family, 40, 2)
    assert_firth_inference(X, y, store, intercept=intercept, **options)


def test_complete_separation():
    assert_firth_inference(STEP + 0.5, (STEP > 0).astype(int))


def test_quasi_complete_separation():
    X, y = synthetic(60, 2)
    assert_firth_inference(np.column_stack([X, (y == 1) & (np.arange(60) < 15)]), y)


def test_one_event():
    assert_firth_inference(np.linspace(-1, 1, 30), (np.arange(30) == 20).astype(int))


def test_a_profile_that_jumps_between_peaks_still_has_limits():
    X = [
        [-2.319, 0.91, 0.828, -0.307, -0.228, -0.307, -0.355, -1.344],
        [0.431, 0.606, 0.299, 1.508, -0.725, 0.257, -0.617, 0.052],
        [-2.126, 0.83, -0.535, -0.582, -0.517, -0.294, 0.09, 1.31],
    ]
    result = lf.infer(np.transpose(X), [1, 0, 1, 1, 1, 0, 0, 0], firth=True, intervals="profile")
    assert np.isfinite([result.lower, result.upper]).all()


def highest_at(book, slot, value):
    """The most that a fit of one column can reach with a parameter held, from a grid of starts."""
    starts = np.insert(np.sinh(np.linspace(-4, 4, 161))[:, None], slot, value, axis=1)
    best = max(starts, key=book.objective)
    return book.objective(book.maximise(best, np.arange(2) != slot))


SEVERAL_PEAKS = {
    "estimate": ([1, 1, 2, 3, 3, 4, 4, 7, 7, 9, 32], [0, 0, 0, 1, 1, 0, 1, 1, 1, 1, 1]),
    "limit": ([1, 2, 3, 3, 3, 4, 6, 9], [0, 0, 0, 0, 0, 0, 1, 1]),
    "p-value": ([0, 1, 2, 2, 5, 8, 9, 9, 31, 61], [0, 0, 1, 1, 1, 1, 1, 1, 1, 1]),
    "island": ([0, 2, 3, 4, 4, 10, 130], [0, 0, 1, 1, 1, 1, 1]),
}


@dense_and_sparse
@pytest.mark.parametrize("case", SEVERAL_PEAKS)
def test_the_highest_peak_decides(case, store):
    x, y = map(np.array, SEVERAL_PEAKS[case])
    result = lf.infer(store(x[:, None]), y, firth=True, intervals="profile")
    book = Textbook(x, y, firth=True)
    top = book.objective(result.estimate)
    assert_allclose(result.penalised_log_likelihood, top)
    assert_allclose([result.model.intercept, *result.model.coef], result.estimate)
    assert_allclose(lf.fit(store(x[:, None]), y, firth=True).coef, result.model.coef, rtol=1e-4)

    def p_value(slot, value):
        return stats.chi2.sf(2 * (top - highest_at(book, slot, value)), 1)

    for slot in range(2):
        assert_allclose(
            [p_value(slot, end[slot]) for end in (result.lower, result.upper)], 0.05, 1e-5
        )
        assert_allclose(result.p_value[slot], p_value(slot, 0), rtol=1e-6)
    for slope in np.geomspace(0.01, 8, 12):
        height = 2 * (top - highest_at(book, 1, slope))
        assert height >= 0
        assert slope < result.upper[1] or height > stats.chi2.ppf(0.95, 1)


def test_a_profile_steps_back_from_where_the_determinant_vanishes():
    x, y, level = np.array([0, 1, 1, 4, 20]), np.array([0, 0, 0, 1, 1]), 0.9999
    result = lf.infer(x, y, firth=True, intervals="profile", level=level)
    book = Textbook(x, y, firth=True)
    drop = result.penalised_log_likelihood - highest_at(book, 1, result.upper[1])
    assert_allclose(2 * drop, stats.chi2.ppf(level, 1), rtol=1e-6)
    assert np.isfinite([result.lower, result.upper]).all()


def test_a_large_fit():
    X, y = synthetic(20_000, 4)
    result, book = lf.infer(X, y, firth=True), Textbook(X, y, firth=True)
    assert_allclose(result.estimate, book.w, atol=1e-8)
    assert_allclose(result.std_error, book.std_error(), rtol=1e-7)


def test_weights_are_frequencies():
    X, y = synthetic(30, 2)
    weights = np.arange(30) % 3
    rows = np.repeat(np.arange(30), weights)
    result = lf.infer(X, y, weights=weights, firth=True, intervals="profile")
    repeated = lf.infer(X[rows], y[rows], firth=True, intervals="profile")
    assert_allclose(result.to_frame(), repeated.to_frame(), rtol=1e-6)


def test_units_do_not_matter():
    X, y = synthetic(40, 2)
    scale = np.array([1e-5, 1e6])
    result = lf.infer(X * scale + [0, 1.7e9], y, firth=True, intervals="profile")
    plain = lf.infer(X, y, firth=True, intervals="profile")
    for name in ("estimate", "std_error", "lower", "upper"):
        assert_allclose(getattr(result, name)[1:] * scale, getattr(plain, name)[1:], rtol=1e-6)
    assert_allclose(result.p_value[1:], plain.p_value[1:], rtol=1e-6)


def test_an_aliased_column_is_as_if_dropped():
    X, y = synthetic(40, 2)
    with pytest.warns(lf.AliasingWarning, match="column 1"):
        result = lf.infer(X[:, [0, 0, 1]], y, firth=True, intervals="profile")
    expected = lf.infer(X, y, firth=True, intervals="profile")
    assert_allclose(result.to_frame(), np.insert(expected.to_frame(), 2, np.nan, axis=0), 1e-6)
    assert_allclose(result.penalised_log_likelihood, expected.penalised_log_likelihood)


@pytest.mark.parametrize("function", [lf.fit, lf.infer])
def test_three_classes_are_refused(function):
    with pytest.raises(ValueError, match="firth=True is for two classes, but y has 3"):
        function(*synthetic(50, 2, 3), firth=True)


@pytest.mark.parametrize("penalty", [{"l1": 1}, {"l2": 1}, {"bounds": (0, None)}])
def test_other_penalties_are_refused(penalty):
    with pytest.raises(ValueError, match="firth=True cannot be combined"):
        lf.fit(*data_b(), firth=True, **penalty)


@each_layout
@pytest.mark.parametrize("family", ["binary", "grouped"])
@pytest.mark.parametrize("intercept", [True, False])
def test_firth_matches_the_reference(store, family, intercept):
    X, y, options = family_problem(family, 70, 4)
    options |= {"firth": True, "intercept": intercept}
    assert_same_fit(lf.fit(store(X), y, **options), reference.fit(X, y, **options))


def test_a_slow_fit_keeps_what_it_has_learnt_of_the_curvature():
    study = dirty_study(34, 1500)  # its first column separates the classes
    X = np.column_stack([study.covariates, study.X[:, 0]])
    known = ~np.isnan(X[:, -1])
    model = lf.fit(X[known], study.y[known], firth=True, tol=1e-15)
    assert model.converged
    assert model.n_iter < 200

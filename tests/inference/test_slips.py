"""Effects, intervals, comparisons and plots are right, or refused."""

import numpy as np
import pandas as pd
import pytest
from datasets import binary_and_multinomial, data_b, dense_and_sparse, synthetic
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.datasets import load_iris
from textbook import DEATHS, DOSES, Textbook
from threadpoolctl import threadpool_info, threadpool_limits

import logreg_fast as lf
from logreg_fast._base import threads
from logreg_fast._calls import infer as entry
from logreg_fast._results import effects
from logreg_fast._results import inference as result


def aliased_fit(X, y, **options):
    with pytest.warns(lf.AliasingWarning):
        return lf.infer(X, y, **options)


def test_the_effect_of_an_indicator_is_a_difference_of_proportions():
    effects = lf.infer([0, 1], [50, 99], trials=100).marginal_effects([1])
    assert_allclose([effects.estimate, effects.std_error**2], [[0.49], [0.0025 + 0.000099]])


@binary_and_multinomial
@dense_and_sparse
def test_effects_of_indicators_beside_other_columns(n_classes, store):
    X, y = synthetic(200, 3, n_classes)
    X[:, 1], weights = X[:, 1] > 0, np.arange(200) % 3
    X[0, 1] = 7  # in a row of no weight
    book = Textbook(X, y, weights=weights)

    def difference(w):
        book.Z[:, 2] = 0
        before = np.exp(book.log_proba(w))
        book.Z[:, 2] = 1
        change = np.average(np.exp(book.log_proba(w)) - before, axis=0, weights=weights)
        book.Z[:, 2] = X[:, 1]
        return change if n_classes > 2 else change[1]

    effects = lf.infer(store(X), y, weights=weights).marginal_effects(store(X), weights=weights)
    found = [effects.estimate[..., 1], effects.std_error[..., 1]]
    assert_allclose(found, book.delta_method(difference), 1e-6)


def test_a_measurement_has_a_derivative_even_at_one():
    fit = lf.infer(DOSES, DEATHS, trials=250)
    p = expit(fit.estimate.sum())
    assert_allclose(fit.marginal_effects([1]).estimate, p * (1 - p) * fit.estimate[1])


@binary_and_multinomial
@dense_and_sparse
@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1e-9, 0), (1, 1.7e9)])
def test_rows_that_break_an_aliasing_relation_have_no_interval(n_classes, store, unit, shift):
    def widened(X):
        return np.column_stack([X, X[:, 0] - X[:, 1], np.full(len(X), 0.1), 0 * X[:, 0]])

    X, y = synthetic(200, 2, n_classes)
    X, new = X * unit + shift, 30 * X[:6] * unit + shift
    fit, rows = aliased_fit(store(widened(X)), y), widened(new)
    rows[[0, 1, 2], [2, 3, 4]] += 0.01 * unit
    interval = np.array(fit.predict_interval(store(rows)))
    assert np.isnan(interval[:, :3]).all()
    assert_allclose(interval[:, 3:], lf.infer(X, y).predict_interval(new[3:]), 1e-4)
    assert np.isnan(fit.marginal_effects(store(rows)).estimate).all()
    assert np.isfinite(fit.marginal_effects(store(rows[3:])).estimate[..., :2]).all()


@pytest.mark.parametrize("offset", [None, np.cos(np.arange(500))])
@pytest.mark.parametrize("levels", [1, 3])
def test_columns_that_span_a_constant_stand_in_for_the_intercept(offset, levels):
    X, y = data_b()
    wide = np.column_stack([X, np.eye(levels)[np.arange(500) % levels]])
    fit = lf.infer(wide, y, intercept=False, offset=offset)
    expected = lf.infer(wide[:, :-1], y, offset=offset)
    assert_allclose(
        [fit.pseudo_r2, fit.null_deviance], [expected.pseudo_r2, expected.null_deviance]
    )
    assert fit.compare(lf.infer(X[:, :1], y, offset=offset)).df == levels + 1


def test_fits_that_do_not_look_nested_need_the_callers_word():
    X, y = data_b()
    frame = pd.DataFrame(X, columns=list("abc"))
    small, large = lf.infer(frame[["c"]], y), lf.infer(frame, y)
    for other, doubt in [
        (lf.infer(frame[["a", "b"]], y), "'c'"),
        (lf.infer(frame, y, intercept=False), "an intercept"),
        (lf.infer(frame, y, offset=X[:, 0] ** 2 / 10), "an offset"),
    ]:
        with pytest.raises(ValueError, match=f"has {doubt}.*nested=True"):
            other.compare(small)
    rotated = lf.infer(pd.DataFrame(X.cumsum(axis=1), columns=list("uvw")), y)
    assert_allclose(small.compare(rotated, nested=True), small.compare(large), 1e-6)


def test_every_method_and_plot_needs_the_offset():
    fit = lf.infer(DOSES, DEATHS, trials=250, offset=2.0)
    plain, ax = lf.infer(DOSES, DEATHS, trials=250), Figure().subplots()

    def curve(fit, **offset):
        lf.plot.response_curve(fit, DOSES, DEATHS, trials=250, ax=ax, **offset)
        return ax.lines[-2].get_ydata()

    for call in [
        curve,
        lambda fit, **offset: fit.effective_dose(0.3, **offset),
        lambda fit, **offset: fit.predict_interval(DOSES, **offset),
        lambda fit, **offset: fit.marginal_effects(DOSES, **offset).std_error,
    ]:
        with pytest.raises(ValueError, match="offset=0"):
            call(fit)
        assert_allclose(call(fit, offset=2), call(plain))
        assert_allclose(call(fit, offset=0), call(plain, offset=-2))
    with pytest.raises(ValueError, match="offset must be one number"):
        fit.effective_dose(offset=DOSES)


@binary_and_multinomial
def test_regions_are_drawn_at_the_offset(n_classes):
    X, y = synthetic(100, 2, n_classes)
    offset = 0.5 if n_classes == 2 else np.array([0, 0.5, -0.5])
    model = lf.fit(X, y, offset=np.broadcast_to(offset, (100, *np.shape(offset))))
    with pytest.raises(ValueError, match="offset=0"):
        lf.plot.decision_boundary(model, X, y, ax=Figure().subplots())
    drawn = lf.plot.decision_boundary(model, X, y, offset=offset, ax=Figure().subplots())
    expected = lf.plot.decision_boundary(lf.fit(X, y), X, y, ax=Figure().subplots())
    for ours, theirs in zip(drawn.patches, expected.patches, strict=True):
        assert_allclose(ours.get_xy(), theirs.get_xy(), atol=1e-3)


def test_classes_choose_the_reference_and_the_event():
    x, y = np.repeat([0, 1], 40), np.repeat([1, 0, 1, 0], [10, 30, 30, 10])
    for labels, classes in [(y, [1, 0]), (np.array(["b", "a"])[y], ["a", "b"])]:
        fit = lf.infer(x, labels, classes=classes)
        assert_allclose(fit.estimate, np.log([3, 1 / 9]))
        ax = lf.plot.response_curve(fit, x, labels, ax=Figure().subplots())
        assert_allclose(ax.lines[-1].get_ydata(), [0.75, 0.25])
    levels = ["none", "mild", "severe"]
    fit = lf.infer(np.repeat([0, 1], 3), levels * 2, weights=[4, 2, 1, 2, 2, 3], classes=levels)
    assert fit.classes == ("mild", "severe")
    assert_allclose(fit.estimate[:, 1], np.log([2, 6]))


def test_rows_out_of_step_are_refused_and_columns_are_matched_by_name():
    X, y = data_b()
    frame, stale = pd.DataFrame(X, columns=list("abc")), pd.Series(np.arange(500) % 9)[::-1]
    fit, ax = lf.infer(frame, y), Figure().subplots()
    for call in [
        lambda: lf.infer(frame, y, groups=stale),
        lambda: fit.marginal_effects(frame, weights=stale),
        lambda: fit.predict_interval(frame, offset=stale),
        lambda: lf.plot.response_curve(lf.infer(frame.a, y), frame.a, stale % 2, ax=ax),
        lambda: lf.plot.decision_boundary(lf.fit(X[:, :2], y), frame[["a", "b"]], stale % 2, ax=ax),
    ]:
        with pytest.raises(ValueError, match="different orders"):
            call()
    assert_array_equal(fit.predict_interval(frame[list("cab")]), fit.predict_interval(frame))


def test_infer_advises_nothing_that_it_refuses():
    with pytest.warns(lf.SeparationWarning) as caught:
        lf.infer(*load_iris(return_X_y=True))
    assert not any(word in str(caught[0].message) for word in ("l2", "firth"))


def blas_limits():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize(
    ("module", "name"),
    [(entry, "_terms"), (effects, "Averages"), (result, "probability_intervals")],
)
def test_blas_is_held_to_n_threads(monkeypatch, module, name):
    X, y = data_b()
    seen, work = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: seen.append(blas_limits()) or work(*args))
    with threadpool_limits(2, "blas"):
        before, fit = blas_limits(), lf.infer(X, y, n_threads=1)
        fit.marginal_effects(X), fit.predict_interval(X)
        assert blas_limits() == before
    assert seen == [before and {1}]


def test_calls_that_overlap_leave_blas_as_it_was():
    first, second = threads.blas_threads(1), threads.blas_threads(1)
    with threadpool_limits(2, "blas"):
        before = blas_limits()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert blas_limits() <= {1}
        second.__exit__(None, None, None)
        assert blas_limits() == before

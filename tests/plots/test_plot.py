"""The plots: what each draws is the fit's own numbers, and users' text stays text."""

import io

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from datasets import binary_and_multinomial, data_b, dense_and_sparse, synthetic
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from tables.frames import survey
from textbook import DEATHS, DOSES

import logreg_fast as lf

AWKWARD = ["_private", r"$\notmath{$"]

PLOTS = {
    "response_curve": lambda X, y: (lf.infer(X[AWKWARD[1]], y), X[AWKWARD[1]], y),
    "decision_boundary": lambda X, y: (lf.fit(X, y), X, y),
    "odds_ratios": lambda X, y: (lf.infer(X, y),),
    "calibration": lambda X, y: (lf.fit(X, y), X, y),
    "coefficient_path": lambda X, y: (lf.path(X, y, n_strengths=5),),
    "cross_validation": lambda X, y: (lf.cross_validate(X, y, n_strengths=5),),
}


@pytest.fixture
def ax():
    """Axes that must render, without a warning, once the test has drawn on them."""
    figure = Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO(), dpi=30)


def awkward_problem():
    X, y = synthetic(100, 2)
    return pd.DataFrame(X, columns=AWKWARD), np.array(AWKWARD)[y]


def texts(artists):
    return [artist.get_text() for artist in artists]


def corners_of(ax):
    return np.vstack([patch.xy for patch in ax.patches])


def band_limits(band, x):
    corners = band.get_paths()[0].vertices
    heights = [corners[corners[:, 0] == value, 1] for value in x]
    return [list(map(min, heights)), list(map(max, heights))]


@pytest.mark.parametrize("name", lf.plot.__all__)
def test_draws_on_the_given_axes_or_on_new_ones(name, ax):
    plt.switch_backend("agg")
    draw, arguments = getattr(lf.plot, name), PLOTS[name](*awkward_problem())
    assert draw(*arguments, ax=ax) is ax
    assert not plt.get_fignums()
    new = draw(*arguments)
    assert plt.get_fignums() == [new.figure.number]
    assert new.has_data()
    plt.close(new.figure)


@pytest.mark.parametrize("name", ["decision_boundary", "odds_ratios", "coefficient_path"])
def test_names_are_shown_as_they_are(name, ax):
    getattr(lf.plot, name)(*PLOTS[name](*awkward_problem()), ax=ax)
    assert set(AWKWARD) <= set(texts((ax.get_legend() or ax).findobj(Text)))


@pytest.mark.parametrize(
    "name", ["response_curve", "decision_boundary", "odds_ratios", "coefficient_path"]
)
def test_names_are_kept_from_latex(name):
    with plt.rc_context({"text.usetex": True}):
        ax = getattr(lf.plot, name)(*PLOTS[name](*awkward_problem()), ax=Figure().subplots())
        named = [text for text in ax.findobj(Text) if AWKWARD[1] in text.get_text()]
    assert named
    assert not any(text.get_usetex() for text in named)


def test_several_axes_are_refused():
    with pytest.raises(TypeError, match="ax must be one matplotlib Axes"):
        lf.plot.odds_ratios(lf.infer(*data_b()), ax=Figure().subplots(2))


def test_response_curve_of_counts(ax):
    result = lf.infer(DOSES, DEATHS, trials=250, level=0.9)
    lf.plot.response_curve(result, DOSES, DEATHS, trials=250, ax=ax)
    (x, curve), observed = (line.get_data() for line in ax.lines)
    assert_allclose(curve, expit(-2.643675 + 0.673993 * x), atol=1e-6)
    assert_allclose(observed, [DOSES, DEATHS / 250])
    assert_allclose(band_limits(ax.collections[0], x), result.predict_interval(x)[1:])
    assert "90% confidence band" in texts(ax.get_legend().get_texts())


def test_response_curve_bins_many_values(ax):
    X, y = data_b()
    x, labels = X[:, 0], np.array(["no", "yes"])[y]
    lf.plot.response_curve(lf.infer(x, labels), x, labels, ax=ax)
    expected = [values[np.argsort(x)].reshape(20, 25).mean(axis=1) for values in (x, y)]
    assert_allclose(ax.lines[1].get_data(), expected)
    assert ax.get_ylabel() == "probability of yes"


def test_response_curve_weighs_rows(ax):
    x, y, weights = [0, 0, 1, 1, 2], [-1, 1, -1, 1, 1], [3, 1, 1, 4, 0]
    lf.plot.response_curve(lf.infer(x, y, weights=weights), x, y, weights=weights, ax=ax)
    assert_allclose(ax.lines[1].get_data(), [[0, 1], [0.25, 0.8]])


@dense_and_sparse
@pytest.mark.parametrize("n_classes", [2, 3, 6, 12])
def test_regions_are_where_each_class_is_predicted(n_classes, store, ax):
    X, y = synthetic(300, 2, n_classes)
    X = X * [1, 1e-3] + [2000, 0]
    model = lf.fit(X, y)
    lf.plot.decision_boundary(model, store(X), y, ax=ax)
    limits = np.transpose([ax.get_xlim(), ax.get_ylim()])
    probes = np.random.default_rng(0).uniform(*limits, (5000, 2))
    regions = {patch.get_facecolor()[:3]: patch.get_path() for patch in ax.patches if patch.fill}
    for k, dots in enumerate(ax.collections):
        assert_array_equal(dots.get_offsets(), X[y == k])
        region = regions.get(tuple(dots.get_facecolor()[0, :3]))
        inside = region.contains_points(probes) if region else False
        assert_array_equal(model.predict(probes) == k, inside)


def test_boundary_of_a_sparsified_estimator(ax):
    X, y = synthetic(100, 2, 3)
    estimator = LogisticRegression().fit(X, y)
    expected = lf.plot.decision_boundary(estimator, X, y, ax=Figure().subplots())
    lf.plot.decision_boundary(estimator.sparsify(), X, y, ax=ax)
    assert_array_equal(corners_of(ax), corners_of(expected))


@binary_and_multinomial
def test_boundary_of_an_estimator(n_classes, ax):
    X, y = synthetic(100, 2, n_classes)
    frame = pd.DataFrame(X, columns=["height", "mass"])
    lf.plot.decision_boundary(lf.LogisticRegression().fit(frame, y), frame, y, ax=ax)
    expected = lf.plot.decision_boundary(lf.fit(X, y, l2=1), X, y, ax=Figure().subplots())
    assert_allclose(corners_of(ax), corners_of(expected))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("height", "mass")


@binary_and_multinomial
@pytest.mark.parametrize("intercept", [True, False])
def test_odds_ratios(n_classes, intercept, ax):
    result = lf.infer(*synthetic(200, 3, n_classes), intercept=intercept)
    lf.plot.odds_ratios(result, ax=ax)
    ratio, *limits = (values[..., -3:].ravel() for values in result.odds_ratios())
    assert_allclose(ax.lines[0].get_data(), [ratio, range(len(ratio))])
    assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 0].T, limits)
    assert texts(ax.get_yticklabels())[-1] == ("column 2" if n_classes == 2 else "2: column 2")


@pytest.mark.parametrize("scale", [0.01, 1, 50, 1e4, 1e7])
def test_odds_ratios_have_a_readable_axis(scale, ax):
    X, y = data_b()
    lf.plot.odds_ratios(lf.infer(X * scale, y), ax=ax)
    least, most = ax.get_xlim()
    assert 3 <= sum(least <= tick <= most for tick in ax.get_xticks()) <= 10
    labels = texts(ax.get_xticklabels())
    assert len(set(labels)) == len(labels)


def test_odds_ratios_say_why_a_row_is_empty(ax):
    X, y = data_b()
    X = np.column_stack([X[:, 0], X[:, 0], y * (np.arange(500) < 20), X[:, 1] * 1e-6])
    with pytest.warns(lf.AliasingWarning), pytest.warns(lf.SeparationWarning):
        result = lf.infer(X, y)
    lf.plot.odds_ratios(result, ax=ax)
    assert_array_equal(ax.lines[0].get_ydata(), [0])
    notes = {text.get_position()[1]: text.get_text() for text in ax.texts}
    assert notes == {1: "aliased", 2: "separated", 3: "off the scale"}


@binary_and_multinomial
def test_coefficient_path(n_classes, ax):
    X, y = synthetic(300, 14, n_classes)
    X[:, 0] = 0
    path = lf.path(X, y, l1_ratio=0, strengths=[1, 20, 0.01])
    lf.plot.coefficient_path(path, label=1, ax=ax)
    coef = (path.coef if n_classes == 2 else path.coef[:, 1])[[2, 0, 1]]
    named = [int(name.split()[1]) for name in texts(ax.get_legend().get_texts())]
    assert named == np.argsort(-np.abs(coef).max(axis=0))[:10].tolist()
    for line, j in zip(ax.lines[1:], named, strict=True):
        assert_array_equal(line.get_data(), [[0.01, 1, 20], coef[:, j]])
    assert len(ax.collections[0].get_segments()) == 3


def test_columns_are_named_in_order_of_entry(ax):
    X, y = synthetic(300, 14)
    X[:, 13] = 1000 * (X[:, 13] + 3 * y)  # the strongest column, with the smallest coefficient
    path = lf.path(X, y, standardize=True)
    lf.plot.coefficient_path(path, ax=ax)
    named = [int(name.split()[1]) for name in texts(ax.get_legend().get_texts())]
    entries = (path.coef != 0).argmax(axis=0)
    assert named[0] == 13
    assert_array_equal(entries[named], np.sort(entries)[:10])


def test_path_of_zeros(ax):
    lf.plot.coefficient_path(lf.path(*data_b(), strengths=[1e4]), ax=ax)
    assert ax.get_legend() is None


def test_cross_validation(ax):
    result = lf.cross_validate(*data_b(), strengths=[0, 1, 3, 10, 30])
    lf.plot.cross_validation(result, ax=ax)
    strengths, mean, error = result.strengths[1:], result.mean[1:], result.std_error[1:]
    assert_array_equal(ax.lines[0].get_data(), [strengths, mean])
    assert_allclose(band_limits(ax.collections[0], strengths), [mean - error, mean + error])
    chosen = result.strengths[[result.best_index, result.one_se_index]]
    assert [line.get_xdata()[0] for line in ax.lines[1:]] == chosen[chosen > 0].tolist()


X, Y = synthetic(60, 2)
THREE = np.arange(60) % 3


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("response_curve", lambda: (lf.fit(X, Y), X, Y), "result must come from infer"),
        ("response_curve", lambda: (lf.infer(X, Y), X, Y), "one column, but .* 2 columns"),
        ("response_curve", lambda: (lf.infer(X[:, 0], Y), X[:, 0], Y[1:]), "y has length 59"),
        ("response_curve", lambda: (lf.infer(X[:, 0], Y), [np.nan], [1]), "NaN"),
        ("response_curve", lambda: (lf.infer(DOSES, DEATHS, trials=250), DOSES, DEATHS), "trials"),
        ("decision_boundary", lambda: (lf.LogisticRegression(), X, Y), "a fitted estimator"),
        ("decision_boundary", lambda: (lf.fit(X[:, 0], Y), X, Y), "needs two columns"),
        ("decision_boundary", lambda: (lf.fit(X, Y), X, THREE), "one of 0, 1, but is 2 at row 2"),
        ("decision_boundary", lambda: (lf.fit(X, Y), X[:0], Y[:0]), "no rows"),
        ("odds_ratios", lambda: (lf.infer(X[:, :0], Y),), "only an intercept"),
        ("coefficient_path", lambda: (lf.path(X, THREE),), "label must be the class to draw"),
        ("coefficient_path", lambda: (lf.path(X, Y, strengths=[0]),), "no positive strength"),
        ("cross_validation", lambda: (lf.path(X, Y),), "must come from cross_validate"),
    ],
)
def test_bad_input_is_refused_before_anything_is_drawn(name, arguments, message, ax):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(lf.plot, name)(*arguments(), ax=ax)
    assert not ax.has_data()


def test_a_term_without_an_interval_says_so():
    clinic = np.repeat([0, 1], 2)
    with pytest.warns(UserWarning, match="too few clusters"):
        result = lf.infer(clinic, [10, 14, 12, 13], trials=25, groups=clinic)
    assert [text.get_text() for text in lf.plot.odds_ratios(result).texts] == ["no interval"]


def test_plots_need_x_in_memory():
    X, y = synthetic(50, 2)
    with pytest.raises(TypeError, match=r"X\.compute\(\)"):
        lf.plot.decision_boundary(lf.fit(X, y), da.from_array(X), y)


def test_a_forest_is_grouped_by_term(ax):
    frame, y = survey()
    result = lf.infer(frame[["age", "site"]], y)
    lf.plot.odds_ratios(result, ax=ax)
    assert texts(ax.get_yticklabels()) == ["age", "site", " east", " north", " south"]
    assert_allclose(ax.lines[0].get_data(), [result.odds_ratios().estimate[1:], [0, 3, 4]])
    assert_allclose(ax.lines[2].get_data(), [[1], [2]])


@binary_and_multinomial
def test_a_curve_holds_the_other_variables(n_classes, ax):
    frame, y = survey(301, n_classes)
    frame = frame.assign(y=y)
    result = lf.infer("y ~ age + site * log(dose)", frame)
    lf.plot.response_curve(result, frame, variable="dose", at={"site": "north"}, ax=ax)
    dose, drawn = ax.lines[0].get_data()
    rows = pd.DataFrame({"dose": dose, "site": "north", "age": frame.age.median()})
    assert_allclose(drawn, result.model.predict_proba(rows)[:, int(n_classes == 2)])


def test_calibration_of_a_saturated_model(ax):
    frame, y = survey()
    frame = frame.assign(y=y)
    lf.plot.calibration(lf.infer("y ~ site + smokes + site:smokes", frame), frame, ax=ax)
    shares = np.sort(frame.groupby(["site", "smokes"]).y.mean())
    assert_allclose(ax.lines[0].get_data(), [shares, shares])

"""What is particular to the conditional logit."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from model_cases import Case, matched
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats.contingency import odds_ratio
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

import logreg_fast as lf


def test_pairs_give_the_ratio_of_the_discordant_ones():
    exposed = np.repeat([[1, 0], [0, 1], [1, 1], [0, 0]], [30, 10, 7, 9], axis=0).ravel()
    result = lf.infer(exposed, [1, 0] * 56, matched=np.arange(112) // 2)
    assert_allclose([*result.estimate, *result.std_error], [np.log(3), (1 / 30 + 1 / 10) ** 0.5])


def test_one_huge_set_gives_the_conditional_odds_ratio_of_its_table():
    table = [[9000, 4000], [12_000, 25_000]]
    x, y = (np.repeat(marks, np.ravel(table)) for marks in ([1, 0, 1, 0], [1, 1, 0, 0]))
    model = lf.infer(x, y, matched=np.zeros(len(x))).model
    assert np.exp(model.coef[0]) == pytest.approx(odds_ratio(table).statistic, rel=1e-8)


def test_a_few_huge_strata_are_all_but_the_fit_of_their_indicators():
    case, strata = matched(60_000, 2, 30_000), np.arange(60_000) // 50_000
    model = lf.fit(case.X, case.y, matched=strata)
    assert_allclose(model.coef, lf.fit(np.column_stack([case.X, strata]), case.y).coef[:2], 1e-4)


@pytest.mark.parametrize("argument", ["matched", "absorb"])
def test_the_column_of_the_sets_has_no_marginal_effect(argument):
    case = matched()
    frame = pd.DataFrame({"x": case.X[:, 0], "y": case.y, "site": [*"abc"] * 100})
    result = lf.infer("y ~ x + x:site", frame, **{argument: "site"})
    assert result.marginal_effects(frame).names == ("x",)


@pytest.mark.parametrize("n_events", [1, 2, 40, 150, 299])
@pytest.mark.parametrize("spread", [0.1, 5, 300])
def test_large_sets_are_exact(n_events, spread):
    rng = np.random.default_rng(n_events)
    X, y = rng.normal(size=(900, 2)), 1 * (np.arange(900) % 300 < n_events)
    case = Case(X, y, {"matched": np.arange(900) // 300, "offset": spread * rng.normal(size=900)})
    model, twin = lf.fit(X, y, **case.options, l2=1, tol=1e-15), case.twin()
    assert model.log_likelihood == pytest.approx(-twin.loss(model.coef), rel=1e-12)
    assert twin.kkt_violation(model.coef, l2=1) ** 2 / 2 < 1e-15 * -model.log_likelihood


@pytest.mark.parametrize("penalty", [{}, {"l1": 1, "penalty_factor": [1, 1, 1, 1, 0]}], ids=str)
def test_separation_is_found_from_a_start_that_is_far_along_it(penalty):
    case = matched()
    X = np.column_stack([case.X, case.y * (np.arange(300) % 5 == 0)])
    with pytest.warns(lf.SeparationWarning, match="column 4"):
        start = lf.fit(X, case.y, **case.options, **penalty).coef * [1, 1, 1, 1, 9]
    with pytest.warns(lf.SeparationWarning, match="column 4"):
        lf.fit(X, case.y, **case.options, **penalty, start=start)


def test_uninformative_sets_are_left_out_and_counted():
    case = matched()
    result, sets = lf.infer(case.X, case.y, **case.options), case.twin().sets
    assert result.n_observations == sum(map(len, sets))
    assert result.n_left_out == 300 - result.n_observations > 0
    assert f"{len(sets)} matched sets; {result.n_left_out} rows left out" in str(result)
    with pytest.raises(ValueError, match="none is informative"):
        lf.fit(case.X, case.y, matched=np.arange(300))


def test_a_column_that_is_constant_within_sets_is_aliased():
    case = matched()
    X = np.column_stack([np.sqrt(case.options["matched"]), case.X])
    with pytest.warns(lf.AliasingWarning, match="column 0"):
        result = lf.infer(X, case.y, **case.options)
    assert_allclose(result.estimate[1:], lf.fit(case.X, case.y, **case.options).coef)
    effects = result.marginal_effects(X, **case.options).estimate
    assert_array_equal(np.isnan(effects), [1, 0, 0, 0, 0])
    assert lf.fit(X, case.y, **case.options, l2=1).coef[0] == 0


def test_predictions_are_each_rows_chance_of_being_the_one_event():
    case = matched()
    model, X = lf.fit(case.X, case.y, **case.options), case.X[:6] * [[1], [1], [1], [1], [300], [1]]
    sets, eta = np.array([*"abacbb"]), X @ model.coef
    expected = [eta[i] - np.logaddexp.reduce(eta[sets == sets[i]]) for i in range(6)]
    assert_allclose(model.predict_log_proba(X, matched=sets)[:, 1], expected, atol=1e-12)
    assert_allclose(model.predict_proba(X, matched=sets).sum(axis=1), 1)
    assert_array_equal(
        model.predict(X, matched=sets), [eta[i] == eta[sets == sets[i]].max() for i in range(6)]
    )
    assert_allclose(model.predict_proba(np.ones((3, 4)), matched=[7] * 3)[:, 1], 1 / 3)
    with pytest.raises(ValueError, match="needs matched="):
        model.predict_proba(X)
    with pytest.raises(ValueError, match="not fitted to matched sets"):
        lf.fit(case.X, case.y).predict_proba(X, matched=sets)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_column_of_a_frame_names_the_sets(library, tmp_path):
    case = matched()
    columns = dict(zip("abcd", case.X.T, strict=True))
    frame = library.DataFrame(columns | {"set": [f"s{s}" for s in case.options["matched"]]})
    lf.fit(frame, case.y, matched="set").save(tmp_path / "model.json")
    model, plain = lf.load(tmp_path / "model.json"), lf.fit(case.X, case.y, **case.options)
    assert_allclose(model.predict_proba(frame), plain.predict_proba(case.X, **case.options))


@pytest.mark.parametrize(
    "hold", [list, pd.Categorical, pd.DataFrame, lambda s: [(k, "a") for k in s], lambda s: s / 7]
)
def test_labels_of_any_kind(hold):
    case = matched()
    model = lf.fit(case.X, case.y, matched=hold(case.options["matched"]))
    assert_allclose(model.coef, lf.fit(case.X, case.y, **case.options).coef)


def test_missing_values():
    case = matched()
    frame = pd.DataFrame({"x": case.X[:, 0], "y": case.y, "set": 1.0 * case.options["matched"]})
    frame.loc[3, "x"] = frame.loc[8, "set"] = np.nan
    with pytest.raises(ValueError, match="missing"):
        lf.infer("y ~ x", frame, matched="set")
    result = lf.infer("y ~ .", frame, matched="set", missing="drop")
    expected = lf.infer("y ~ x", frame.dropna(), matched="set")
    assert (result.n_dropped, result.names) == (2, ("x",))
    assert_allclose(
        result.test_terms(frame).statistic, expected.test_terms(frame.dropna()).statistic
    )
    case.X[7, 2] = np.nan
    with pytest.raises(ValueError, match="row 7, column 2"):
        lf.fit(case.X, case.y, **case.options)


def test_what_would_treat_rows_alone_is_refused():
    case = matched()
    result = lf.infer(case.X, case.y, **case.options)
    for method in (result.diagnostics, partial(lf.plot.calibration, result)):
        with pytest.raises(ValueError, match="not built for matched"):
            method(case.X, case.y)
    with pytest.raises(ValueError, match="not built for matched"):
        result.predict_interval(case.X)


@pytest.mark.parametrize("folds", [3, KFold(3), GroupKFold(3), StratifiedKFold(3)], ids=str)
def test_folds_keep_sets_whole(folds):
    case = matched()
    options = {"folds": folds, "scoring": brier_score_loss, "n_strengths": 4}
    result = lf.cross_validate(case.X, case.y, **case.options, **options)
    assert result.best_index > 0


@pytest.mark.parametrize(
    ("call", "option", "message"),
    [
        (lf.fit, {"weights": np.arange(300)}, "same in each of its rows"),
        (lf.fit, {"ordinal": True}, "cannot be combined with ordinal"),
        (lf.infer, {"groups": np.arange(300) % 7}, "groups splits a matched set"),
        (lf.infer, {"sampling_weights": 1}, "not built for sampling_weights"),
        (lf.cross_validate, {"folds": [(np.arange(200), np.arange(200, 300))]}, "splits a matched"),
    ],
)
def test_refusals(call, option, message):
    case = matched()
    with pytest.raises(ValueError, match=message):
        call(case.X, case.y, **case.options, **option)

"""Absorbed effects give what an indicator for each retained level gives."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import reference
from datasets import shared_file
from indicators import retained_rows, row_effects
from models.panels import SHAPES, Panel
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from textbook import Textbook

import logreg_fast as lf


def test_psid_is_as_in_r():
    case = json.loads(shared_file("tables/psid_absorb.json").read_text())
    table, expected = pd.read_parquet(shared_file("tables/psid.parquet")), case["expected"]
    result = lf.infer(case["formula"], table, **case["arguments"])
    for name in ("estimate", "std_error", "log_likelihood"):
        assert_allclose(getattr(result, name), expected[name], rtol=1e-8)
    assert (result.n_observations, result.n_left_out) == (602, len(table) - 602)


@pytest.mark.parametrize("shape", SHAPES)
def test_estimates_and_errors_are_the_textbook_s(shape):
    panel = Panel(shape)
    book = Textbook(panel.wide, panel.y[panel.kept], intercept=False)
    result = lf.infer(panel.X, panel.y, absorb=panel.factors)
    assert_allclose(result.estimate, book.w[-3:], rtol=1e-9)
    assert_allclose(result.covariance, book.covariance()[-3:, -3:], rtol=1e-6)
    assert_allclose(result.deviance, book.deviance(), rtol=1e-12)
    assert (result.n_parameters, result.n_left_out) == (book.size, np.sum(~panel.kept))
    effects = row_effects(result.model, panel.rows(panel.kept)[2])
    assert_allclose(effects, panel.Z @ book.w[:-3], atol=1e-8)
    n, k = panel.wide.shape
    robust = lf.infer(panel.X, panel.y, absorb=panel.factors, covariance="HC1")
    assert_allclose(robust.covariance, book.sandwich()[-3:, -3:] * n / (n - k), rtol=1e-7)


@pytest.mark.parametrize("shape", ["one", "three"])
@pytest.mark.parametrize("covariance", ["model", "HC0", "HC3", "cluster", "cluster HC1"])
def test_statistics_are_the_indicator_fit_s(shape, covariance):
    panel, rng = Panel(shape), np.random.default_rng(1)
    panel.X[:, 2] = panel.wide[:, -1][0] > panel.X[:, 2]
    wide, kept = np.column_stack([panel.Z, panel.X[panel.kept]]), panel.kept
    trials = rng.integers(1, 4, len(kept))
    y = np.where(kept, rng.binomial(trials, 0.2 + 0.6 * panel.y), trials * panel.y)
    rows = {"weights": rng.integers(1, 3, len(y)), "trials": trials, "offset": rng.random(len(y))}
    groups = {"groups": panel.groups} if "cluster" in covariance else {}
    own, own_groups = ({k: v[kept] for k, v in each.items()} for each in (rows, groups))
    options = {"covariance": covariance.split()[-1]}
    result = lf.infer(panel.X, y, absorb=panel.factors, **rows, **groups, **options)
    plain = lf.infer(wide, y[kept], intercept=False, **own, **own_groups, **options)
    assert_allclose(result.covariance, plain.covariance[-3:, -3:], rtol=1e-6)
    for name in ("log_likelihood", "aic", "bic", "df_residual", "null_deviance"):
        assert_allclose(getattr(result, name), getattr(plain, name))
    assert_allclose(result.test_terms().statistic, plain.test_terms().statistic[-3:], rtol=1e-6)

    X, _, factors = panel.rows(kept)
    effects = result.marginal_effects(X, y[kept], absorb=factors, **own, **own_groups)
    expected = plain.marginal_effects(wide, **own)
    assert_allclose(effects.estimate, expected.estimate[-3:], rtol=1e-7)
    assert_allclose(effects.std_error, expected.std_error[-3:], rtol=1e-6)
    whole = result.marginal_effects(panel.X, y, absorb=panel.factors, **rows, **groups)
    share = np.average(kept, weights=rows["weights"] * trials)
    assert_allclose(whole.std_error, effects.std_error * share)


def test_likelihood_ratios_and_diagnostics():
    panel = Panel()
    result = lf.infer("y ~ u + v + w", panel.frame, absorb=panel.names)
    plain = lf.infer(panel.wide, y := panel.y[panel.kept], intercept=False)
    expected = plain.test_terms(panel.wide, y).statistic[-3:]
    assert_allclose(result.test_terms(panel.frame).statistic, expected, rtol=1e-7)
    smaller = lf.infer("y ~ u + v", panel.frame, absorb=panel.names)
    assert_allclose(result.compare(smaller)[:2], [expected[-1], 1], rtol=1e-7)
    found = result.diagnostics(panel.frame).to_frame()
    assert_allclose(found[panel.kept], plain.diagnostics(panel.wide, y).to_frame(), rtol=1e-6)
    assert found.leverage[~panel.kept].isna().all()
    assert "left out, since y never varies in them: 4 of 'b'; rows: 12" in repr(result)
    alone = lf.infer("y ~ 1", panel.frame, absorb=panel.names)
    assert_allclose(alone.deviance, Textbook(panel.Z, y, intercept=False).deviance())


def test_a_survey_counts_the_levels_among_its_parameters():
    panel = Panel(n=400)
    X, y, factors = panel.rows(panel.kept)
    weights = np.random.default_rng(0).uniform(1, 3, len(y))
    result = lf.infer(X, y, absorb=factors, sampling_weights=weights)
    plain = lf.infer(panel.wide, y, intercept=False, sampling_weights=weights)
    assert_allclose(result.lower, plain.lower[-3:], rtol=1e-7)


@pytest.mark.parametrize(
    "penalty",
    [{"l2": 30}, {"l1": 8}, {"l1": 3, "l2": 3, "standardize": True}, {"bounds": (-0.1, 0.2)}],
    ids=str,
)
def test_penalties_leave_the_effects_alone(penalty):
    panel = Panel()
    model, count = lf.fit(panel.X, panel.y, absorb=panel.factors, **penalty), panel.Z.shape[1]
    wide = penalty | {"penalty_factor": np.repeat([0, 1], [count, 3]), "intercept": False}
    if "bounds" in wide:
        wide["bounds"] = tuple(np.repeat([np.inf * b, b], [count, 3]) for b in penalty["bounds"])
    expected = reference.fit(panel.wide, panel.y[panel.kept], **wide)
    assert_allclose(model.coef, expected.coef[-3:], atol=1e-6)
    assert_array_equal(model.coef == 0, expected.coef[-3:] == 0)


@pytest.mark.parametrize("n_columns", [4, 320])
@pytest.mark.parametrize("penalty", [{"l2": 2}, {"l1": 1.5}, {"l1": 1.5, "l1_groups": 2}], ids=str)
def test_sparse_columns_and_groups(penalty, n_columns):
    panel = Panel()
    X, count = sparse.random_array((500, n_columns), density=0.1, rng=0).tocsr(), panel.Z.shape[1]
    own, wide = dict(penalty), penalty | {"penalty_factor": np.repeat([0, 1], [count, n_columns])}
    if "l1_groups" in penalty:
        own["l1_groups"] = np.arange(n_columns) // 2
        wide["l1_groups"] = np.append(-1 - np.arange(count), own["l1_groups"])
    model = lf.fit(X, panel.y, absorb=panel.factors, tol=1e-13, **own)
    columns = np.column_stack([panel.Z, X.toarray()[panel.kept]])
    expected = lf.fit(columns, panel.y[panel.kept], intercept=False, tol=1e-13, **wide)
    assert_allclose(model.coef, expected.coef[count:], atol=1e-5)


def test_a_column_that_the_effects_span_is_aliased():
    panel = Panel("three")
    a, b, c = panel.factors
    spanned = 1e9 + 0.1 * a + np.sqrt(b) - c
    X = np.column_stack([spanned, panel.X, panel.X[:, 0] - 3 * b])
    with pytest.warns(lf.AliasingWarning, match="column 0, column 4.*absorbed effects"):
        result = lf.infer(X, panel.y, absorb=panel.factors)
    expected = lf.infer(panel.X, panel.y, absorb=panel.factors)
    assert_allclose(result.std_error, [np.nan, *expected.std_error, np.nan], rtol=1e-6)
    assert result.n_parameters == expected.n_parameters


def test_a_column_that_varies_little_within_levels_keeps_its_digits():
    panel = Panel()
    X = np.round(panel.X * 64) + 2.0**32 * panel.factors[1][:, None]
    result = lf.infer(X, panel.y, absorb=panel.factors)
    expected = lf.infer(np.round(panel.X * 64), panel.y, absorb=panel.factors)
    assert_allclose(
        [result.estimate, result.std_error], [expected.estimate, expected.std_error], rtol=1e-5
    )


def test_separation_within_levels_is_named():
    panel = Panel("one")
    marks = (panel.y == 1) & (np.arange(500) < 30)
    X = np.column_stack([panel.X, marks + panel.factors[0]])
    with pytest.warns(lf.SeparationWarning, match="no finite estimate for column 3\\."):
        result = lf.infer(X, panel.y, absorb=panel.factors)
    X_left, y_left, factors = panel.rows(~marks)
    expected = lf.infer(X_left, y_left, absorb=factors)
    assert_allclose(result.estimate, [*expected.estimate, np.inf], rtol=1e-7)
    assert_allclose(result.std_error, [*expected.std_error, np.nan], rtol=1e-6)
    assert (result.model.predict_proba(X, absorb=panel.factors)[marks, 1] == 1).all()


def test_two_factors_can_separate_rows_by_themselves():
    panel = Panel("disconnected")
    a, b = panel.factors
    joins = (a == 0) & (panel.y == 1) & (np.arange(500) < 250)
    factors = {"a": a, "b": np.where(joins, 5, b)}
    with pytest.warns(lf.SeparationWarning, match="some absorbed effects of 'a', 'b'"):
        path = lf.path(panel.X, panel.y, absorb=factors, strengths=[5, 1])
    X, y, left = panel.rows(~joins)
    assert_allclose(path.coef, lf.path(X, y, absorb=left, strengths=[5, 1]).coef, atol=1e-6)
    assert (path[1].predict_proba(panel.X, absorb=factors)[joins, 1] == 1).all()


def test_a_path_begins_where_the_first_column_enters():
    panel = Panel()
    path = pickle.loads(
        pickle.dumps(lf.path(panel.X, panel.y, absorb=panel.factors, n_strengths=6))
    )
    assert not path.coef[0].any()
    assert lf.fit(panel.X, panel.y, absorb=panel.factors, l1=path.strengths[0] * 0.999).coef.any()
    expected = lf.fit(panel.X, panel.y, absorb=panel.factors, l1=path.strengths[2])
    given = {"X": panel.X, "absorb": panel.factors}
    assert_allclose(path[2].predict_proba(**given), expected.predict_proba(**given), atol=1e-6)


def test_cross_validation_omits_rows_without_a_finite_effect():
    panel, omitted, scores = Panel("one", n=150), 0, []
    folds = [(np.arange(150) % 3 != k, np.arange(150) % 3 == k) for k in range(3)]
    found = lf.cross_validate(panel.X, panel.y, absorb=panel.factors, folds=folds, strengths=[3])
    for train, test in folds:
        X, y, (labels,) = panel.rows(train)
        model = lf.fit(X, y, absorb=labels, l1=2)
        scored = test & np.isin(panel.factors[0], labels[retained_rows([labels], y)])
        X, y, (labels,) = panel.rows(scored)
        scores.append(-model.predict_log_proba(X, absorb=labels)[np.arange(len(y)), y].mean())
        omitted += np.sum(test & ~scored)
    assert_allclose(found.scores[:, 0], scores, rtol=1e-6)
    assert found.n_omitted == omitted > np.sum(~panel.kept)


def test_many_levels_that_few_rows_join():
    rng, n = np.random.default_rng(0), 60_000
    worker = np.arange(n) // 4
    firm = (worker // 10 + (rng.random(n) < 0.2) * rng.integers(1, 20, n)) % 1500
    X = rng.normal(size=(n, 2))
    y = rng.binomial(40, expit(X @ [0.3, -0.2] + rng.normal(0, 0.3, 1500)[firm]))
    model = lf.fit(X, y, trials=40, absorb=[firm, worker], n_threads=2)
    residuals = y - 40 * model.predict_proba(X, absorb=[firm, worker])[:, 1]
    for sums in (residuals @ X, np.bincount(firm, residuals), np.bincount(worker, residuals)):
        assert_allclose(sums, 0, atol=1e-4)
    assert model.n_iter < 8


def test_rows_on_no_cycle_of_levels_are_separated():
    """Workers stay at a firm, but for one who fails at each and succeeds at the next."""
    rng, firm = np.random.default_rng(0), np.repeat(np.arange(120), 10)
    worker, x, y = np.arange(1200) // 5, rng.normal(size=1200), np.tile([0, 1, 0, 1, 1], 240)
    expected, moves = lf.infer(x, y, absorb=worker), np.repeat(np.arange(119), 2)
    outcomes = np.tile([0, 1], 119)
    factors = [np.append(worker, 240 + moves), np.append(firm, moves + outcomes)]
    x, y = np.append(x, rng.normal(size=238)), np.append(y, outcomes)
    with pytest.warns(lf.SeparationWarning, match="some absorbed effects"):
        result = lf.infer(x, y, absorb=factors)
    assert_allclose(result.lower, expected.lower)
    assert_allclose(result.model.predict_proba(x, absorb=factors)[1200:, 1], outcomes, atol=1e-16)
    assert result.model.n_iter < 8


def test_a_ridge_beside_unpenalised_columns_that_agree_in_eight_digits():
    panel = Panel()
    near = panel.X.copy()
    near[:, 1] = near[:, 0] + 1e-8 * near[:, 1]
    options = {"absorb": panel.factors, "l2": 1, "penalty_factor": [0, 0, 1]}
    model, expected = (lf.fit(X, panel.y, **options) for X in (near, panel.X))
    assert_allclose(model.log_likelihood, expected.log_likelihood, rtol=1e-7)

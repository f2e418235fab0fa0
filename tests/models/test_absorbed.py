"""Absorbed effects give what an indicator for each retained level gives."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import reference
from datasets import shared_file
from indicators import indicators, retained_rows, row_effects
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from textbook import Textbook

import logreg_fast as lf

SHAPES = {
    "one": lambda a, b, rng: [a],
    "crossed": lambda a, b, rng: [b, a],
    "nested": lambda a, b, rng: [a, a // 4],
    "disconnected": lambda a, b, rng: [a, b + 4 * (a % 2)],
    "three": lambda a, b, rng: [a, b, rng.integers(3, size=len(a))],
    "nested third": lambda a, b, rng: [a, b, b // 2],
    "age, period and cohort": lambda a, b, rng: [a % 6, b, a % 6 + b],
}


class Panel:
    """Unbalanced, with singletons and levels in which y never varies."""

    def __init__(self, shape="crossed", n=500, seed=0):
        rng = np.random.default_rng(seed)
        a = np.append(rng.integers(20, size=n - 12), [20, 21, 22, 22, 22, *[23] * 7])
        self.factors = SHAPES[shape](a, rng.integers(4, size=n), rng)
        self.X = rng.normal(size=(n, 3)) + rng.normal(size=(24, 3))[a]
        self.y = 1 * (rng.random(n) < expit(self.X @ [0.5, -0.4, 0] + rng.normal(0, 0.5, 24)[a]))
        self.y[a == 22], self.y[a == 23] = 1, 0
        self.kept, self.groups = retained_rows(self.factors, self.y), rng.integers(30, size=n)
        self.Z = indicators([labels[self.kept] for labels in self.factors])
        self.wide = np.column_stack([self.Z, self.X[self.kept]])
        self.names = list("abc")[: len(self.factors)]
        self.frame = pd.DataFrame(self.X, columns=["u", "v", "w"]).assign(
            y=self.y,
            **{
                k: f"{k} " + pd.Series(v).astype(str)
                for k, v in zip(self.names, self.factors, strict=True)
            },
        )

    def rows(self, chosen):
        return self.X[chosen], self.y[chosen], [labels[chosen] for labels in self.factors]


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


def test_every_container_of_labels_gives_the_same_fit():
    panel = Panel()
    frame, (a, b), y = panel.frame, panel.factors, panel.y
    columns, expected = frame.drop(columns="y"), lf.fit(panel.X, y, absorb=[a, b])
    for X, second, absorb in [
        ("y ~ . - 1", frame, ["a", "b"]),
        ("y ~ u + v + w", pl.from_pandas(frame), ("b", "a")),
        ("y ~ u + v + w", frame, ["a", frame.b.astype("category")]),
        (columns, y, ["a", "b"]),
        (pl.from_pandas(columns), y, ["a", "b"]),
        (panel.X, y, frame[["a", "b"]]),
        (panel.X, y, np.column_stack([a, b * 1e12])),
        (panel.X, y, {"a": frame.a.tolist(), "b": pd.Categorical(b, range(99))}),
        (sparse.csr_array(panel.X), y, [list(a), pl.Series(b)]),
    ]:
        assert_allclose(lf.fit(X, second, absorb=absorb).coef, expected.coef, rtol=1e-7)
    one = lf.fit(panel.X, y, absorb=frame.b.tolist())
    assert_allclose(one.coef, lf.fit("y ~ u + v + w", frame, absorb="b").coef)


def test_missing_labels_are_refused_or_dropped():
    frame = Panel().frame
    frame.loc[[3, 7], "a"] = None
    with pytest.raises(ValueError, match="2 in column 'a'"):
        lf.fit("y ~ u", frame, absorb="a")
    with pytest.raises(ValueError, match="absorb 'a' must not be missing, but is at row 3"):
        lf.fit(frame[["u"]], frame.y, absorb=frame.a)
    result, expected = (
        lf.infer("y ~ u", f, absorb="a", missing="drop") for f in (frame, frame.dropna())
    )
    assert result.n_dropped == 2
    assert_allclose(result.marginal_effects(frame).lower, expected.marginal_effects(frame).lower)
    model = lf.fit(frame[["u", "a"]], frame.y, absorb="a", missing="drop")
    assert_allclose(model.coef, expected.estimate, rtol=1e-7)


def test_levels_are_left_out_in_turn_and_predict_their_limits():
    panel = Panel()
    # Level 30 of b has only events. Without it, level 9 of a has none.
    a, b = np.append(panel.factors[0], [9, 9, 9]), np.append(panel.factors[1], [30, 30, 0])
    X, y = np.vstack([panel.X, np.ones((3, 3))]), np.append(panel.y, [1, 1, 0])
    model = lf.fit(X, y, absorb={"a": a, "b": b})
    assert (model.absorbed["a"][9], model.absorbed["b"][30]) == (-np.inf, np.inf)
    assert model.absorbed["a"][0] == model.intercept == 0
    assert_allclose(model.coef, lf.fit(panel.X, panel.y, absorb=panel.factors).coef, rtol=1e-7)
    given = {"X": X[-3:], "absorb": {"b": b[-3:], "a": a[-3:]}}
    assert_array_equal(model.predict_proba(**given), [[0, 1], [0, 1], [1, 0]])
    assert_array_equal(model.predict_log_proba(**given)[0], [-np.inf, 0])
    assert_array_equal(model.predict(**given), [1, 1, 0])
    assert_array_equal(model.relative_to(1).decision_function(**given), [-np.inf, -np.inf, np.inf])


def test_predictions_survive_saving_and_pickling(tmp_path):
    panel = Panel()
    frame = panel.frame.assign(a=pd.to_datetime(panel.factors[0], unit="D"))
    model = lf.fit("y ~ u + v + w", frame, absorb=["a", "b"])
    expected, plain = (
        model.predict_proba(frame),
        lf.fit(panel.wide, panel.y[panel.kept], intercept=False),
    )
    assert_allclose(expected[panel.kept], plain.predict_proba(panel.wide), atol=1e-8)
    assert_allclose(model.predict_proba(frame.iloc[5].to_dict()), expected[5:6])
    model.save(file := tmp_path / "model.json")
    result = pickle.loads(pickle.dumps(lf.infer("y ~ u + v + w", frame, absorb=["a", "b"])))
    for copy in (lf.load(file), pickle.loads(pickle.dumps(model)), result.model):
        assert_allclose(copy.predict_proba(frame), expected, atol=1e-8)
    record = json.loads(file.read_text())
    record["absorbed"][0]["effects"].pop()
    file.write_text(json.dumps(record))
    with pytest.raises(ValueError, match="absorbed effects of 'a' are damaged"):
        lf.load(file)
    with pytest.raises(ValueError, match=r"'b' has levels that the fit did not see.*'new'"):
        model.predict(frame.assign(b="new"))
    with pytest.raises(ValueError, match="needs these rows' levels"):
        model.predict(frame.drop(columns="b"))


@pytest.mark.parametrize(
    "kind",
    [
        lambda codes: codes.astype("M8[D]"),
        lambda codes: pd.cut(codes, np.arange(-1, 30)),
        lambda codes: [f"{code:02}" for code in codes],
        lambda codes: codes.astype(np.uint64) + 2**63,
    ],
    ids=["dates", "intervals", "text", "huge"],
)
def test_levels_of_any_kind_are_in_order_and_can_be_saved(kind, tmp_path):
    panel = Panel()
    labels, expected = (
        list(map(kind, panel.factors)),
        lf.fit(panel.X, panel.y, absorb=panel.factors),
    )
    lf.fit(panel.X, panel.y, absorb=labels).save(file := tmp_path / "model.json")
    model = lf.load(file)
    for own, theirs in zip(model.absorbed.values(), expected.absorbed.values(), strict=True):
        assert_allclose([*own.values()], [*theirs.values()])
    found = model.predict_proba(panel.X, absorb=labels)
    assert_allclose(found, expected.predict_proba(panel.X, absorb=panel.factors))


def test_effects_alone_predict_each_level_s_share():
    frame = Panel("one").frame
    model = lf.fit(frame[["a"]], frame.y, absorb="a")
    assert_allclose(model.predict_proba(frame)[:, 1], frame.groupby("a").y.transform("mean"))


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


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y, a: lf.fit(X, y + a % 2, absorb=a), "two classes"),
        (lambda X, y, a: lf.fit(X, y, absorb=a, firth=True), "absorb .* firth"),
        (lambda X, y, a: lf.fit(X, y, absorb=a, matched=a), "absorb"),
        (lambda X, y, a: lf.infer(X, y, absorb=a, intervals="profile"), "profile.* absorb"),
        (lambda X, y, a: lf.infer(X, y, absorb=a).predict_interval(X), "absorbed effects"),
        (lambda X, y, a: lf.fit(X, y, absorb=y), "never varies within a level"),
        (lambda X, y, a: lf.fit(X, y, absorb=a[1:]), r"absorb has shape \(499,\)"),
        (lambda X, y, a: lf.fit(X, y, absorb=[]), "absorb is empty"),
        (lambda X, y, a: lf.fit(X, y, absorb=3), "a label for each row"),
        (lambda X, y, a: lf.fit(X, y, absorb="id"), "no named columns"),
        (lambda X, y, a: lf.fit(X, y).predict(X, absorb=a), "has no absorbed effects"),
        (lambda X, y, a: lf.fit(X, y, absorb=a).predict(X, absorb=[a, a]), "2 factors"),
        (lambda X, y, a: lf.fit(X * [1, np.nan, 1], y, absorb=a), "NaN.* column 1"),
        (lambda X, y, a: lf.fit(X * [1, 1e200, 1], y, absorb=a), "column 1.* overflows"),
        (lambda X, y, a: lf.cross_validate(X, y, absorb=a, folds=[(a < 9, a > 9)]), "fold 0"),
    ],
)
def test_refusals(call, message):
    panel = Panel("one")
    with pytest.raises((ValueError, TypeError), match=message):
        call(panel.X, panel.y, panel.factors[0])


def test_dask_is_refused_by_name():
    import dask.array

    panel = Panel("one")
    with pytest.raises(TypeError, match="absorb needs X in memory"):
        lf.fit(dask.array.from_array(panel.X), panel.y, absorb=panel.factors)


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

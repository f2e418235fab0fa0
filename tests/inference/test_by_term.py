"""Statistics by term, against predictions, refits and the textbook's formulas."""

import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from datasets import dense_and_sparse, each_family, synthetic
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from tables.frames import each_library, survey
from textbook import counted_problem

import logreg_fast as lf

two_and_three = pytest.mark.parametrize("n_classes", [2, 3])


def study(n_classes=2):
    frame, y = survey(400, n_classes)
    return frame.assign(y=y, code=np.arange(400) % 3, count=1 + np.arange(400) % 4)


def quietly(*args, **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return lf.infer(*args, **options)


def by_predictions(result, frame, name, before, after, step=1):
    """The mean change in probability, and its standard error from a numerical gradient."""
    model = result.model

    def effect(move):
        w = model._w.copy()
        w[-len(np.atleast_2d(result.estimate)) :] += move.reshape(-1, w.shape[1])
        predict = replace(model, _w=w).predict_proba
        low, high = (predict(frame.assign(**{name: x})).mean(axis=0) for x in (before, after))
        return ((high - low) / step)[1 if len(low) == 2 else slice(None)]

    root = np.linalg.cholesky(result.covariance).T
    changes = [(effect(1e-3 * move) - effect(-1e-3 * move)) / 2e-3 for move in root]
    return effect(0 * root[0]), np.linalg.norm(changes, axis=0)


@two_and_three
def test_effects_go_through_every_term(n_classes):
    frame = study(n_classes)
    formula = "y ~ poly(age, 2) + log(dose):smokes + site*smokes + C(code, contr.sum)"
    result = lf.infer(formula, frame)
    effects = result.marginal_effects(frame)
    moves = {
        "age": ("age", frame.age - 1e-3, frame.age + 1e-3, 2e-3),
        "smokes": ("smokes", False, True),
        "dose": ("dose", frame.dose - 1e-5, frame.dose + 1e-5, 2e-5),
        "site[T.south]": ("site", "east", "south"),
        "C(code, contr.sum)[T.2]": ("code", 0, 2),
    }
    assert len(effects.names) == 7
    for name, move in moves.items():
        j = effects.names.index(name)
        found = effects.estimate[..., j], effects.std_error[..., j]
        assert_allclose(found, by_predictions(result, frame, *move), 1e-5)


@each_library
def test_a_frame_and_its_formula_agree(convert):
    frame, y = survey()
    whole = convert(frame.assign(y=y))
    plain, formula = lf.infer(convert(frame), y), lf.infer("y ~ .", whole)
    for ours, theirs in [
        (plain.marginal_effects(convert(frame)), formula.marginal_effects(whole)),
        (plain.test_terms(convert(frame), y), formula.test_terms(whole)),
        (plain.diagnostics(convert(frame), y), formula.diagnostics(whole)),
    ]:
        pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame())


def test_a_column_is_moved_as_what_it_holds():
    frame = study().assign(smokes=lambda f: 1.0 * f.smokes)
    result = lf.infer("y ~ scale(smokes) + I(site == 'east') + I(age > 40) + sqrt(code)", frame)
    effects = result.marginal_effects(frame).to_frame().estimate
    assert_allclose(effects["smokes"], by_predictions(result, frame, "smokes", 0, 1)[0])
    change = by_predictions(result, frame, "site", "east", "north")[0]
    assert_allclose(effects[["site[T.north]", "site[T.south]"]], change)
    assert effects[["age", "code"]].isna().all()  # a jump, and an infinite slope at 0


def test_methods_read_the_frame_as_the_fit_did():
    frame = study().assign(shift=lambda f: f.dose / 9).set_axis(np.arange(400)[::-1] + 1000)
    frame.loc[[1003, 1010], "age"] = np.nan
    frame.loc[1020, "count"] = np.nan
    options = {"weights": "count", "offset": "shift"}
    result = lf.infer("y ~ age * site", frame, missing="drop", **options)
    result, complete = pickle.loads(pickle.dumps(result)), frame.dropna()
    expected = lf.infer(
        "y ~ age * site", complete, weights=complete["count"], offset=complete["shift"]
    )
    for method in ("marginal_effects", "test_terms", "diagnostics"):
        theirs = getattr(expected, method)(complete, **options).to_frame()
        pd.testing.assert_frame_equal(getattr(result, method)(frame).to_frame(), theirs)
    assert_array_equal(result.diagnostics(frame).names, complete.index)
    assert_allclose(
        result.predict_interval(complete), expected.predict_interval(complete, offset="shift")
    )
    with pytest.raises(ValueError, match="A prediction drops no row"):
        result.predict_interval(frame)


@each_family
@dense_and_sparse
def test_tests_of_columns(family, store):
    X, y, options = counted_problem(family, 200, 3)
    result = lf.infer(store(X), y, **options)
    ratios, wald = result.test_terms(store(X), y, **options), result.test_terms()
    without = result.compare(lf.infer(X[:, :2], y, **options))
    assert_allclose(ratios.to_frame().iloc[2], without, 1e-7)
    own = np.arange(result.estimate.size) % 4 == 3
    b, covariance = result.estimate.ravel()[own], result.covariance[own][:, own]
    statistic = b @ np.linalg.solve(covariance, b)
    expected = [statistic, len(b), stats.chi2.sf(statistic, len(b))]
    assert_allclose(wald.to_frame().iloc[2], expected)
    assert_allclose(result.test(["column 2"]).to_frame().iloc[0], expected)


@two_and_three
def test_a_contrast_is_a_change_of_reference(n_classes):
    frame = study(n_classes)
    result = lf.infer("y ~ site + age", frame, covariance="HC1")
    other = lf.infer("y ~ C(site, contr.treatment('north')) + age", frame, covariance="HC1")
    contrast = result.contrast({"site[T.south]": 1, "site[T.north]": -1})
    assert contrast.names == ("site[T.south] - site[T.north]",)
    for name in ("estimate", "std_error", "p_value", "lower"):
        assert_allclose(getattr(contrast, name), getattr(other, name)[..., 2:3])
    assert_allclose(contrast.odds_ratio_upper, other.odds_ratios().upper[..., 2:3])


def test_a_contrast_between_classes():
    frame = study(3)
    result, other = (lf.infer("y ~ age", frame, classes=k) for k in ([0, 1, 2], [1, 0, 2]))
    contrast = result.contrast({(2, "age"): 1, (1, "age"): -1})
    assert_allclose(contrast.z, other.z[1, 1])
    assert_allclose(other.test([(2, "age")]).p_value, contrast.p_value)
    assert_allclose(other.diagnostics(frame).leverage, result.diagnostics(frame).leverage)


def test_influence_is_a_newton_step_without_the_row():
    X, y = synthetic(60, 2, 3)
    result, Z = lf.infer(X, y), np.c_[np.ones(60), X]
    p, information = result.model.predict_proba(X)[:, 1:], np.linalg.inv(result.covariance)
    own = [np.kron(np.diag(q) - np.outer(q, q), np.outer(z, z)) for q, z in zip(p, Z, strict=True)]
    scores = np.einsum("nk,nj->nkj", np.eye(3)[y, 1:] - p, Z).reshape(60, -1, 1)
    steps = np.linalg.solve(information - own, scores)[..., 0]
    table = result.diagnostics(X, y)
    assert_allclose(table.cooks_distance, np.einsum("ni,ij,nj->n", steps, information, steps) / 6)
    assert_allclose(table.leverage, np.einsum("nij,ij->n", own, result.covariance))
    assert_allclose(np.sum(table.deviance_residual**2), result.deviance)
    assert_allclose(lf.infer(X, y, covariance="HC3").covariance, steps.T @ steps)


def test_hc3_counts_a_frequency_as_repeated_rows():
    frame = study()
    repeated = frame.loc[frame.index.repeat(frame["count"])]
    result = lf.infer("y ~ site + age", frame, weights="count", covariance="HC3")
    assert_allclose(
        result.std_error, lf.infer("y ~ site + age", repeated, covariance="HC3").std_error
    )


def test_an_empty_cell():
    frame = study().query("not (site == 'south' and smokes)")
    result = quietly("y ~ age + site*smokes", frame)
    for tests in (result.test_terms(), result.test_terms(frame)):
        assert tests.df.tolist() == [1, 2, 1, 1]
        assert np.isfinite(tests.p_value).all()
    effects = result.marginal_effects(frame).to_frame().estimate
    assert effects.index[effects.isna()].tolist() == ["site[T.south]", "smokes"]
    assert np.isnan(result.test(["site:smokes"]).p_value)
    assert np.isnan(result.contrast({"site[T.south]:smokes": 1}).std_error)


def test_terms_that_stand_in_for_each_other():
    frame = study().assign(months=lambda f: 12.0 * f.age + 6)
    result = quietly("y ~ age + dose + site + months", frame)
    for tests in (result.test_terms(), result.test_terms(frame)):
        assert np.isnan(tests.p_value).tolist() == [True, False, False, True]
    assert_allclose(result.diagnostics(frame).leverage.sum(), 5)


def test_a_separated_level():
    frame = study().assign(y=lambda f: f.y * (f.site != "south"))
    result = quietly("y ~ age + site", frame)
    assert np.isnan(result.test_terms().p_value).tolist() == [False, True]
    ratio = result.compare(lf.infer("y ~ age", frame)).statistic
    assert_allclose(result.test_terms(frame).statistic[1], ratio)
    assert np.isnan(result.marginal_effects(frame).estimate).tolist() == [False, False, True]
    assert_array_equal(np.isnan(result.diagnostics(frame).leverage), frame.site == "south")


def test_a_joint_test_needs_more_clusters_than_coefficients():
    result = lf.infer("y ~ age + dose + site", study(), groups="code")
    assert np.isfinite(result.test(["age", "dose"]).statistic)
    assert np.isnan(result.test(["age", "site"]).statistic)


def test_tables():
    frame = study().rename(columns={"age": "<b>"})
    result = lf.infer(frame[["<b>", "site"]], frame.y)
    ratios = pickle.loads(pickle.dumps(result.odds_ratios()))
    assert_array_equal([*ratios], ratios.to_frame().T)
    assert ratios.names == result.names
    for table in (ratios, result.test_terms(), result.test(["<b>"]), result.contrast({"<b>": 2})):
        assert isinstance(table, lf.Table)
        assert "<b>" in str(table)
        assert "&lt;b&gt;" in table._repr_html_()
        assert "<b>" not in table._repr_html_()
        with pytest.raises(AttributeError):
            table.names = ()
    assert len(str(result.diagnostics(frame, frame.y)).splitlines()) == 16


@pytest.mark.parametrize(
    ("options", "call", "message"),
    [
        ({}, lambda fit, f: fit.diagnostics(f[1:]), "rows that were fitted"),
        ({}, lambda fit, f: fit.test_terms(f.assign(y=f.y.values[::-1])), "rows that were fitted"),
        ({}, lambda fit, f: fit.diagnostics(f.drop(columns="y")), "missing: 'y'"),
        ({}, lambda fit, f: fit.test(["sight"]), "'sight' is not among"),
        ({}, lambda fit, f: fit.test([]), "at least one"),
        ({}, lambda fit, f: fit.contrast({"site": 1}), "not among the coefficients"),
        ({}, lambda fit, f: fit.contrast({"age": np.nan}), "finite"),
        ({"firth": True}, lambda fit, f: fit.test_terms(f), "Firth"),
        ({"covariance": "HC3"}, lambda fit, f: fit.test_terms(f), "robust"),
        ({"sampling_weights": 1}, lambda fit, f: fit.test_terms(f), "sampling weights"),
        ({"sampling_weights": 1}, lambda fit, f: fit.diagnostics(f), "no likelihood"),
        ({"strata": "code"}, None, "strata needs sampling_weights"),
        ({"strata": "site", "groups": "site", "sampling_weights": 1}, None, "'east'.*one cluster"),
        ({"strata": [0, 1], "sampling_weights": 1}, None, "strata has shape"),
        ({"groups": "code", "covariance": "HC3"}, None, "takes no groups"),
    ],
)
def test_refusals(options, call, message):
    frame = study()
    with pytest.raises(ValueError, match=message):
        result = lf.infer("y ~ age + site", frame, **options)
        call(result, frame)


def test_hc3_refuses_a_leverage_of_one():
    with pytest.raises(ValueError, match="leverage of 1"):
        lf.infer([0, 1, 1], [3, 4, 6], trials=10, covariance="HC3")


@pytest.mark.parametrize("term", ["log(dose)", "C(smokes)", "age:dose"])
def test_a_dose_is_a_plain_column(term):
    with pytest.raises(ValueError, match="needs plain columns"):
        lf.infer(f"y ~ {term}", study()).effective_dose()

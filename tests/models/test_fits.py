"""What ordinal and matched fits have in common, against their NumPy twins."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from datasets import dense_and_sparse, each_layout, shared_file
from model_cases import each_model, ordinal
from numpy.testing import assert_allclose, assert_array_equal

import logreg_fast as lf

PENALTIES = [{}, {"l2": 3.0}, {"l1": 6.0}, {"l1": 2.0, "l2": 1.0}]


def for_rows(case):
    return {k: v for k, v in case.options.items() if k in ("matched", "offset")}


@each_model
@each_layout
@pytest.mark.parametrize("penalty", PENALTIES, ids=str)
@pytest.mark.parametrize("extras", [False, True])
def test_optimum(draw, store, penalty, extras):
    case = draw(extras=extras)
    model, twin = lf.fit(store(case.X), case.y, **case.options, **penalty), case.twin()
    assert model.converged
    assert twin.kkt_violation(twin.parameters(model), **penalty) < 1e-6
    assert model.log_likelihood == pytest.approx(-twin.loss(twin.parameters(model)), rel=1e-11)


@each_model
@dense_and_sparse
@pytest.mark.parametrize("shape", [(120, 400), (1500, 130), (9000, 14)], ids=str)
@pytest.mark.parametrize("penalty", [{"l2": 3.0}, {"l1": 4.0}], ids=str)
def test_wide_and_tall_routes(draw, store, shape, penalty):
    case = draw(*shape)
    model, twin = lf.fit(store(case.X), case.y, **case.options, **penalty), case.twin()
    assert model.converged
    assert twin.kkt_violation(twin.parameters(model), **penalty) < 2e-3


@each_model
def test_bounds_factors_and_standardize(draw):
    case = draw()
    X, factor = case.X * [1, 10, 0.1, 3] + 5, np.array([0, 1, 2, 1])
    options = {"penalty_factor": factor, "standardize": True, "bounds": (-0.02, None)}
    model, twin = lf.fit(X, case.y, **case.options, l1=2, l2=3, **options), case.twin(X)
    penalty = {"l1": 2 * factor * X.std(axis=0), "l2": 3 * factor * X.var(axis=0), "lower": -0.02}
    assert twin.kkt_violation(twin.parameters(model), **penalty) < 1e-6


@each_model
def test_group_lasso(draw):
    case = draw(p=12)
    model = lf.fit(case.X, case.y, **case.options, l1=8, l1_groups=np.arange(12) // 2)
    twin, coef = case.twin(), model.coef.reshape(6, 2)
    slopes, norms = twin.gradient(twin.parameters(model))[-12:].reshape(6, 2), np.hypot(*coef.T)
    assert 0 < np.count_nonzero(norms) < 6
    assert_allclose(slopes[norms > 0], -8 * 2**0.5 * coef[norms > 0] / norms[norms > 0, None], 1e-4)
    assert (np.hypot(*slopes.T)[norms == 0] <= 8 * 2**0.5).all()


@each_model
@dense_and_sparse
def test_standard_errors(draw, store):
    case = draw(extras=True)
    result, twin = lf.infer(store(case.X), case.y, **case.options), case.twin()
    assert_allclose(result.estimate, twin.parameters(result.model), rtol=1e-12)
    assert twin.kkt_violation(result.estimate) < 1e-11
    assert_allclose(result.covariance, twin.covariance(result.estimate), rtol=1e-8, atol=1e-12)


@each_model
def test_sandwiches(draw):
    case = draw()
    twin, groups = case.twin(), case.options.get("matched", np.arange(300)) % 11
    robust = lf.infer(case.X, case.y, **case.options, covariance="HC0")
    assert_allclose(robust.covariance, twin.sandwich(robust.estimate), rtol=1e-7, atol=1e-12)
    clustered = lf.infer(case.X, case.y, **case.options, groups=groups)
    of_units = groups[[rows[0] for rows in twin.sets]] if hasattr(twin, "sets") else groups
    expected = twin.sandwich(robust.estimate, of_units) / (1 - 1 / len(set(of_units)))
    assert_allclose(clustered.covariance, expected, rtol=1e-7, atol=1e-12)


@each_model
def test_units_do_not_matter(draw):
    case = draw()
    plain = lf.infer(case.X, case.y, **case.options)
    moved = lf.infer(case.X * [1e6, 1e-5, 1, 1] + [1.7e9, 0, 1e4, 0], case.y, **case.options)
    assert_allclose(moved.z[-4:], plain.z[-4:], rtol=1e-8)


@each_model
def test_terms_and_profiles(draw):
    case = draw()
    frame = pd.DataFrame(case.X, columns=list("abcd")).assign(y=case.y, f=[*"uvw"] * 100)
    options = case.options | ({"matched": "set"} if "matched" in case.options else {})
    frame["set"] = case.options.get("matched", 0)
    result = lf.infer("y ~ 0 + a + b + f", frame, **options, intervals="profile")
    assert result.names[-4:] == ("a", "b", "f[T.v]", "f[T.w]")
    smaller, tests = lf.infer("y ~ a + b", frame, **options), result.test_terms(frame)
    assert tests.statistic[2] == pytest.approx(result.compare(smaller).statistic)
    estimates, covariance = result.estimate[-2:], result.covariance[-2:, -2:]
    wald = estimates @ np.linalg.solve(covariance, estimates)
    assert result.test_terms().statistic[2] == pytest.approx(wald)
    assert result.test(result.names[0]).statistic[0] == pytest.approx(result.z[0] ** 2)
    assert result.contrast({result.names[1]: 1}).std_error == pytest.approx(result.std_error[1])
    held = lf.infer("y ~ b + f", frame, **options, offset=frame.a * result.upper[-4])
    assert 2 * (result.log_likelihood - held.log_likelihood) == pytest.approx(3.841459, abs=1e-4)
    assert "f[T.w]" in str(result)


@pytest.mark.parametrize(
    ("larger", "smaller"),
    [
        ({"matched": np.arange(300) % 20}, {"matched": np.arange(300) // 15}),
        ({"absorb": np.arange(300) % 20}, {"absorb": np.arange(300) // 30}),
        ({"ordinal": True}, {"ordinal": True, "classes": [0, 2, 1, 3, 4]}),
    ],
)
def test_fits_that_group_their_rows_differently_are_not_nested(larger, smaller):
    case = ordinal()
    y = case.y if "ordinal" in larger else case.y > 2
    result = lf.infer(case.X, y, **larger)
    assert result.compare(lf.infer(case.X[:, 1:], y, **larger)).df == 1
    with pytest.raises(ValueError, match="do not look nested"):
        result.compare(lf.infer(case.X[:, 1:], y, **smaller))


@each_model
def test_marginal_effects(draw):
    case = draw(90, 3, extras=True)
    case.X[:, 2] = case.X[:, 2] > 0
    result, rows = lf.infer(case.X, case.y, **case.options), for_rows(case)

    def probabilities(w, j, values):
        """Of each row, when only that row's column j has its value."""
        shift = (values - case.X[:, j]) * w[j - 3]
        if "matched" not in rows:
            twin = case.twin()
            twin.offset = twin.offset + shift
            return np.exp(twin.log_proba(w))
        odds = np.exp(case.X @ w + rows["offset"])
        rivals = np.bincount(rows["matched"], odds)[rows["matched"]] - odds
        return 1 / (1 + rivals / (odds * np.exp(shift)))

    def effects(w):
        slopes = [
            (probabilities(w, j, case.X[:, j] + 1e-4) - probabilities(w, j, case.X[:, j] - 1e-4))
            / 2e-4
            for j in (0, 1)
        ]
        return np.mean([*slopes, probabilities(w, 2, 1) - probabilities(w, 2, 0)], axis=1).T

    w, table = result.estimate, result.marginal_effects(case.X, **rows)
    jacobian = np.array([effects(w + h) - effects(w - h) for h in 1e-4 * np.eye(len(w))]) / 2e-4
    assert_allclose(table.estimate, effects(w), atol=1e-8)
    variances = np.einsum("a...,ab,b...->...", jacobian, result.covariance, jacobian)
    assert_allclose(table.std_error, np.sqrt(variances), rtol=1e-5)


@each_model
@pytest.mark.parametrize("p", [5, 150])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_paths(draw, p, l1_ratio):
    case = draw(p=p, extras=True)
    path = lf.path(case.X, case.y, **case.options, l1_ratio=l1_ratio, n_strengths=8, min_ratio=0.05)
    twin = case.twin()
    assert path.coef.shape == (8, p)
    assert not l1_ratio or (not path.coef[0].any() and path.coef[1].any())
    for model, strength in zip(pickle.loads(pickle.dumps(path)), path.strengths, strict=True):
        penalty = {"l1": strength * l1_ratio, "l2": strength * (1 - l1_ratio)}
        assert twin.kkt_violation(twin.parameters(model), **penalty) < 1e-3


@each_model
def test_cross_validation_scores_the_held_out_likelihood(draw):
    case = draw()
    held = case.options.get("matched", np.arange(300)) % 3 == 0
    result = lf.cross_validate(
        case.X, case.y, **case.options, folds=[(~held, held)], l1_ratio=0, strengths=[1e-9]
    )
    model = lf.fit(case.X, case.y, **case.options, weights=~held)
    case.options["weights"] = 1.0 * held
    twin = case.twin()
    n_units = len(twin.sets) if hasattr(twin, "sets") else held.sum()
    assert result.scores[0, 0] == pytest.approx(twin.loss(twin.parameters(model)) / n_units)


@each_model
@pytest.mark.parametrize("scoring", ["log_loss", "error", "auc"])
def test_cross_validation_prefers_a_model_to_none(draw, scoring):
    case = draw(extras=True)
    result = lf.cross_validate(case.X, case.y, **case.options, scoring=scoring, n_strengths=6)
    assert result.best_index > 0


@each_model
def test_saving_and_pickling(draw, tmp_path):
    case = draw(extras=True)
    result = lf.infer(case.X, case.y, **case.options)
    result.model.save(tmp_path / "model.json")
    expected = result.model.predict_proba(case.X, **for_rows(case))
    copy = pickle.loads(pickle.dumps(result))
    assert str(copy) == str(result)
    for model in (lf.load(tmp_path / "model.json"), copy.model):
        assert_array_equal(model.predict_proba(case.X, **for_rows(case)), expected)
        assert_allclose(
            np.exp(model.predict_log_proba(case.X, **for_rows(case))), expected, atol=1e-300
        )
        assert model.intercept == 0
        scores = model.decision_function(case.X, offset=0)
        assert_allclose(scores, case.X @ model.coef, atol=1e-14)


@each_model
def test_a_model_starts_another(draw):
    case = draw()
    model = lf.fit(case.X, case.y, **case.options)
    assert lf.fit(case.X, case.y, **case.options, start=model).n_iter <= 1


@each_model
@dense_and_sparse
def test_aliased_column(draw, store):
    case = draw()
    X = np.column_stack([case.X[:, :2], case.X[:, :2] @ [0.1, 3] + 700.3, case.X[:, 2:]])
    with pytest.warns(lf.AliasingWarning, match="column 2"):
        result = lf.infer(store(X), case.y, **case.options)
    assert_array_equal(result.model.aliased, [0, 0, 1, 0, 0])
    plain = lf.infer(case.X, case.y, **case.options)
    assert_allclose(result.std_error[~result.aliased], plain.std_error, rtol=1e-8)


@each_model
@dense_and_sparse
def test_separated_column(draw, store):
    case = draw()
    marked = (case.y == case.y.max()) & (np.arange(300) % 5 == 0)
    with pytest.warns(lf.SeparationWarning, match="for column 4. Predictions are at"):
        result = lf.infer(store(np.column_stack([case.X, marked])), case.y, **case.options)
    assert result.estimate[-1] == np.inf
    rest = lf.infer(case.X, case.y, **case.options, weights=~marked)
    assert_allclose(result.estimate[:-1], rest.estimate, rtol=1e-7)
    assert_allclose(result.std_error[:-1], rest.std_error, rtol=1e-7)
    assert result.log_likelihood == pytest.approx(rest.log_likelihood)


@each_model
def test_complete_separation(draw):
    case = draw()
    X = np.column_stack([case.X[:, 0], case.y + 0.2 * np.tanh(case.X[:, 1]) - case.X[:, 0]])
    with pytest.warns(lf.SeparationWarning):
        model = lf.fit(X, case.y, **case.options)
    assert model.separated.all()
    assert model.converged
    assert model.log_likelihood > -1e-9


@each_model
@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"firth": True}, "firth=True is not built for"),
        ({"covariance": "HC3"}, '"HC3" is not built for'),
        ({"absorb": np.arange(300) % 3}, "absorb is not built for"),
        ({"trials": 9}, "cannot be combined with trials"),
    ],
)
def test_refusals(draw, option, message):
    case = draw()
    with pytest.raises(ValueError, match=message):
        lf.infer(case.X, case.y, **case.options, **option)


@pytest.mark.parametrize(
    "name", ["housing_ordinal", "wine_ordinal", "infert_matched", "psid_matched", "travel_matched"]
)
def test_against_r(name):
    case = json.loads(shared_file(f"tables/{name}.json").read_text())
    table = pd.read_parquet(shared_file(f"tables/{case['table']}.parquet"))
    result, expected = lf.infer(case["formula"], table, **case["arguments"]), case["expected"]
    names = [name.replace("[T.", "").replace("]", "") for name in result.names]
    assert names == expected["names"]
    assert_allclose(result.estimate, expected["estimate"], rtol=1e-6)
    assert_allclose(result.std_error, expected["std_error"], rtol=1e-6)
    assert result.log_likelihood == pytest.approx(expected["log_likelihood"], rel=1e-10)

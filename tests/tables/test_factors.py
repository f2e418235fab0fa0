"""A frame with factors gives the fit of its one-hot matrix."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from tables.frames import each_library, one_hot, survey

import logreg_fast as lf
from logreg_fast._problem.blocks import Factor
from logreg_fast._problem.design import Dense

REFERENCED = (
    "age",
    "site[T.north]",
    "site[T.south]",
    "dose",
    "grade[T.mid]",
    "grade[T.high]",
    "smokes",
)


@each_library
@pytest.mark.parametrize("n", [300, 15_000])
def test_an_unpenalised_factor_has_a_reference(convert, n):
    frame, y = survey(n)
    model, expected = lf.fit(convert(frame), y), lf.fit(X := one_hot(frame, True), y)
    assert model.feature_names == REFERENCED
    assert model.terms == {"age": [0], "site": [1, 2], "dose": [3], "grade": [4, 5], "smokes": [6]}
    assert_allclose(model.coef, expected.coef, atol=1e-5)
    assert_allclose(model.predict_proba(convert(frame)), expected.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("n", [300, 15_000])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "options",
    [{"l2": 1}, {"l1": 3, "l2": 0.5}, {"l2": 2, "standardize": True, "bounds": (-0.1, 1)}],
)
def test_a_penalised_factor_keeps_every_level(n, n_classes, options):
    frame, y = survey(n, n_classes)
    options |= {"weights": np.arange(n) % 3, "tol": 1e-14}
    model, expected = lf.fit(frame, y, **options), lf.fit(one_hot(frame, False), y, **options)
    assert model.feature_names[1:4] == ("site[east]", "site[north]", "site[south]")
    assert_allclose(model.coef, expected.coef, atol=1e-5)


def test_penalty_factors_and_bounds_go_by_column():
    frame, y = survey()
    model = lf.fit(
        frame, y, l2=5, penalty_factor=[1, 0, 1, 2, 1], bounds=([-9, 0, -9, -9, -9], None)
    )
    X = np.delete(one_hot(frame, False), 1, axis=1)
    lower = [-9, 0, 0, -9, -9, -9, -9, -9]
    expected = lf.fit(X, y, l2=5, penalty_factor=[1, 0, 0, 1, 2, 2, 2, 1], bounds=(lower, None))
    assert model.feature_names[1:5] == ("site[T.north]", "site[T.south]", "dose", "grade[low]")
    assert_allclose(model.coef, expected.coef, atol=1e-7)


def test_without_an_intercept_the_first_unpenalised_factor_keeps_every_level():
    frame, y = survey()
    model = lf.fit(frame, y, intercept=False)
    assert [len(positions) for positions in model.terms.values()] == [1, 3, 1, 2, 1]
    assert model.log_likelihood == pytest.approx(lf.fit(frame, y).log_likelihood)


def test_other_calls():
    frame, y = survey(2000)
    X, whole = one_hot(frame, True), one_hot(frame, False)
    for options in {}, {"covariance": "HC1"}, {"groups": np.arange(2000) % 50}, {"firth": True}:
        ours, expected = lf.infer(frame, y, **options), lf.infer(X, y, **options)
        assert_allclose(ours.std_error, expected.std_error, rtol=1e-7)
        assert_allclose(ours.predict_interval(frame), expected.predict_interval(X), rtol=1e-7)
    paths = [lf.path(data, y, l1_ratio=0.9, n_strengths=9, tol=1e-14) for data in (frame, whole)]
    assert_allclose(*(path.coef for path in paths), atol=1e-5)
    searches = [
        lf.cross_validate(data, y, n_strengths=9, min_ratio=1e-3) for data in (frame, whole)
    ]
    assert_allclose(*(search.mean for search in searches), rtol=1e-6)
    assert_allclose(
        searches[0].best.predict_proba(frame), searches[1].best.predict_proba(whole), 1e-4
    )
    objectives, w = [lf.Objective(data, y, l2=1) for data in (frame, whole)], np.full(10, 0.01)
    assert_allclose(*(pickle.loads(pickle.dumps(o)).hessian(w) for o in objectives))


@each_library
def test_predictions_pick_columns_by_name_and_levels_by_value(convert, tmp_path):
    frame, y = survey()
    model = lf.fit(frame, y)
    model.save(tmp_path / "model.json")
    rows = (frame.site == "south").to_numpy()
    some = frame[rows].iloc[:, ::-1].assign(grade=frame.grade.astype("str"), extra="anything")
    for own in model, lf.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert_allclose(own.predict_proba(convert(some)), model.predict_proba(frame)[rows])
        assert own.predict_proba(convert(some[:0])).shape == (0, 2)


@pytest.mark.parametrize("columns", [slice(None), ["dose", "age"]])
def test_a_dict_is_one_row(columns):
    frame, y = survey()
    model, rows = lf.fit(frame.loc[:, columns], y), frame[:20].to_dict("records")
    expected = model.predict_proba(frame[:20])
    assert_allclose(np.vstack([model.predict_proba(row) for row in rows]), expected)
    assert_allclose(model.predict_proba(rows), expected)
    assert_allclose(model.predict_proba(dict(frame.iloc[3])), expected[[3]])
    with pytest.raises(ValueError, match="missing: 'dose'"):
        model.predict_proba({"age": 3, "site": "east", "grade": "low", "smokes": True})
    with pytest.raises(ValueError, match=r"missing value.*'dose'"):
        model.predict_proba(rows[0] | {"dose": None})


def test_an_unseen_level():
    frame, y = survey()
    new = frame[:4].assign(site="west")
    with pytest.raises(ValueError, match="'site' has a level that the fit did not see: 'west'"):
        lf.fit(frame, y).predict(new)
    model, X = lf.fit(frame, y, l2=1), one_hot(frame, False)[:4]
    X[:, 1:4] = 0
    assert_allclose(model.decision_function(new), model.intercept + X @ model.coef)
    with pytest.raises(TypeError, match="'site' was fitted with levels such as 'east'"):
        model.predict(new.assign(site=7))
    with pytest.raises(TypeError, match="'age' was fitted as numbers"):
        model.predict(new.assign(age="old"))


@each_library
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pd.date_range("2020", periods=300), "'odd' has dates"),
        ([datetime.date(2020, 1, 1)] * 300, "'odd' has dates"),
        ([f"{i % 7}.5" for i in range(300)], "'odd' has numbers stored as text"),
        (["n/a", *(f"1,{i:03}" for i in range(299))], "text, beside 'n/a'"),
        ([f"id{i}" for i in range(300)], "'odd' has 300 distinct texts"),
    ],
)
def test_columns_that_are_refused(convert, values, message):
    frame, y = survey()
    with pytest.raises((TypeError, ValueError), match=message):
        lf.fit(convert(frame.assign(odd=values)), y, l2=1)
    if isinstance(values[0], str):
        declared = convert(frame.assign(odd=pd.Categorical(values)))
        assert len(lf.fit(declared, y, l2=1).terms["odd"]) == len(set(values))


@each_library
def test_missing_values_are_counted_or_dropped(convert):
    frame, y = survey()
    frame.loc[[5, 6, 7], "site"] = frame.loc[[7, 9], "dose"] = None
    with pytest.raises(ValueError, match=r"4 rows: 3 in column 'site'.*2 in column 'dose'.*drop"):
        lf.fit(convert(frame), y)
    weights = np.where(np.arange(300) == 20, np.nan, 2)
    kept = ~np.isin(np.arange(300), [5, 6, 7, 9, 20])
    result = lf.infer(convert(frame), y, weights=weights, missing="drop")
    assert_allclose(result.estimate, lf.infer(frame[kept], y[kept], weights=2).estimate)
    assert result.n_dropped == 5
    assert "5 rows dropped" in str(result)
    with pytest.raises(ValueError, match="A prediction drops no row"):
        result.model.predict(convert(frame))


def test_given_folds_number_the_rows_before_any_is_dropped():
    frame, y = survey()
    frame.loc[:9, "dose"] = None
    half = np.arange(300) % 4 < 2
    ours = lf.cross_validate(frame, y, folds=[(half, ~half)], strengths=[1], missing="drop")
    expected = lf.cross_validate(frame[10:], y[10:], folds=[(half[10:], ~half[10:])], strengths=[1])
    assert_allclose(ours.scores, expected.scores)


@pytest.mark.parametrize("n", [200, 9000])
@pytest.mark.parametrize("width", [3, 20])
def test_a_column_of_vectors(n, width):
    frame, y = survey(n)
    vectors = np.random.default_rng(0).normal(size=(n, width)).astype(np.float32)
    expected = lf.fit(np.c_[one_hot(frame[["site"]], False), vectors], y, l2=1, tol=1e-14)
    fixed = pa.FixedSizeListArray.from_arrays(vectors.ravel(), width)
    site = frame.site.tolist()
    for table in (
        pd.DataFrame({"site": site, "e": list(vectors)}),
        pl.DataFrame({"site": site, "e": vectors}),
        pl.DataFrame({"site": site, "e": vectors.tolist()}),
        pa.table({"site": site, "e": pa.chunked_array([fixed[: n // 2], fixed[n // 2 :]])}),
        pa.table({"site": site, "e": vectors.tolist()}),
    ):
        model = lf.fit(table, y, l2=1, tol=1e-14)
        assert model.feature_names[3:5] == ("e[0]", "e[1]")
        assert_allclose(model.coef, expected.coef, atol=1e-6)
        row = {"site": site[1], "e": vectors[1]}
        assert_allclose(model.predict_proba(row), model.predict_proba(table)[[1]])
    with pytest.raises(TypeError, match="'e' has lists"):
        lf.fit(pl.DataFrame({"e": [[1.0], [1.0, 2.0]]}), [0, 1])


def test_sparse_dense_and_factor_columns_side_by_side():
    frame, y = survey(2000)
    rare = np.random.default_rng(0).binomial(1, 0.05, (2000, 2)) * 2.5
    mixed = frame.assign(
        **{f"w{j}": pd.arrays.SparseArray(rare[:, j], fill_value=0) for j in (0, 1)}
    )
    expected = lf.fit(np.c_[one_hot(frame, True), rare], y)
    assert_allclose(lf.fit(mixed, y).coef, expected.coef, atol=1e-6)


def test_a_level_without_events_is_named():
    frame, y = survey(3000)
    frame.loc[np.flatnonzero(y == 0)[:3], "site"] = "west"
    with pytest.warns(lf.SeparationWarning, match=r"site\[T\.west\]"):
        model = lf.fit(frame, y)
    assert np.flatnonzero(model.separated).tolist() == [3]


def test_a_factor_answers_as_its_indicators_do():
    factor = Factor(np.array([0, 3, 1, -1, 3], np.int8), 3, first=1)
    dense, weights = Dense(factor.matrix.toarray()), np.arange(10.0).reshape(2, 5)
    assert factor.column_sums(weights).tolist() == dense.column_sums(weights).tolist()
    for test in (np.isnan, lambda values: values > 0):
        assert factor.columns_with(test).tolist() == dense.columns_with(test).tolist()
        assert factor.find(test) == dense.find(test)

"""Dask frames with factors, and formulas."""

import dask.dataframe as dd
import numpy as np
import pytest
from checks import assert_same_fit
from numpy.testing import assert_allclose
from tables.frames import survey

import logreg_fast as lf

COLUMNS = ["age", "site", "dose", "grade", "smokes"]


@pytest.fixture
def both():
    """A table, and a Dask frame whose partitions lack sites. The first is empty."""
    X, y = survey(500)
    table = X.assign(y=y, count=1 + np.arange(500) % 3).sort_values("site", ignore_index=True)
    table["row"] = range(500)
    return (own[own.row >= 100] for own in (table, dd.from_pandas(table, 5)))


@pytest.mark.parametrize("options", [{}, {"l2": 1}, {"l1": 1, "penalty_factor": [1, 0, 1, 1, 1]}])
def test_levels_are_agreed(both, options):
    table, frame = both
    expected = lf.fit(table[COLUMNS], table.y, **options)
    model = lf.fit(frame[COLUMNS], frame.y, **options)
    assert model.feature_names == expected.feature_names
    assert_same_fit(model, expected)
    assert_allclose(model.predict_proba(frame).compute(), model.predict_proba(table))


def test_categories_that_dask_does_not_know(both, tmp_path):
    table, frame = both
    frame.to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path).astype({"site": "category"})
    path, expected = (lf.path(own[COLUMNS], own.y, strengths=[3, 1]) for own in (frame, table))
    assert path.feature_names == expected.feature_names
    assert_allclose(path[1].predict_proba(frame).compute(), expected[1].predict_proba(table), 1e-4)
    assert_same_fit(lf.fit(frame.site, frame.y), lf.fit(table.site, table.y))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ age*site + log(dose) + C(smokes):grade", {"weights": "count"}),
        ("I(dose > 2) ~ 0 + site + I(age**2)", {"sampling_weights": "count"}),
        ("y ~ 1", {}),
    ],
)
def test_formulas(both, formula, options):
    expected, result = (lf.infer(formula, own, **options) for own in both)
    assert result.model.feature_names == expected.model.feature_names
    assert_allclose(result.estimate, expected.estimate, 1e-6)
    assert_allclose(result.std_error, expected.std_error, 1e-6)


def test_a_transform_that_was_fitted_in_memory_predicts_lazily(both):
    table, frame = both
    model = lf.fit("y ~ bs(age, df=4) + cr(dose, df=3):site + poly(row, 2)", table, l2=1)
    assert_allclose(model.predict_proba(frame).compute(), model.predict_proba(table))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ center(age)", r"center\(age\) needs all the rows"),
        ("y ~ I(age - age.mean())", r"mean\(\)\) needs all the rows"),
        ("I(dose > dose.median()) ~ age", "the response needs all the rows"),
        ("y ~ age.rank()", "depends on the other rows"),
        ("y ~ text", "'text' has numbers stored as text"),
        ("y ~ name", "400 distinct texts in 400 rows"),
        ("y ~ day", "'day' has dates"),
        ("y ~ gap", r"partition 2: X has NaN.*1 in column 'gap'.*dropna"),
    ],
)
def test_refusals(both, formula, message):
    _, frame = both
    frame = frame.assign(text=frame.age.astype(str), name="n" + frame.row.astype(str))
    frame = frame.assign(day=dd.to_datetime(frame.row), gap=frame.site.where(frame.row != 250))
    with pytest.raises((TypeError, ValueError), match=message):
        lf.fit(formula, frame)


def test_dropping_rows_is_left_to_dask(both):
    with pytest.raises(TypeError, match="dropna"):
        lf.fit("y ~ age", list(both)[1], missing="drop")

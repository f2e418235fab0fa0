"""Frames as they come: odd levels, gaps inside formulas, and files that were damaged."""

import json
from functools import reduce
from operator import getitem

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables.frames import as_arrow, as_polars, survey

import logreg_fast as lf

X, Y = survey()
FRAME = X.assign(y=Y, day=pd.to_datetime(X.age % 3, unit="D"), text=X.age.astype(str))
IS_FIFTH = np.arange(len(X)) == 5


@pytest.mark.parametrize(
    "values",
    [
        pd.cut(X.age, [0, 40, 60, np.inf]),
        pd.qcut(X.dose, 3),
        FRAME.day,
        FRAME.day.dt.tz_localize("Europe/Paris"),
        FRAME.day.dt.date,
        FRAME.day.dt.to_period("D"),
    ],
)
def test_intervals_and_dates_are_saved_as_levels(values, tmp_path):
    frame = X.assign(band=values.astype("category"))
    model = lf.fit(frame, Y, l2=1)
    model.save(tmp_path / "model")
    assert_array_equal(lf.load(tmp_path / "model").predict_proba(frame), model.predict_proba(frame))


@pytest.mark.parametrize("convert", [lambda frame: frame, as_polars, as_arrow])
@pytest.mark.parametrize("term", ["I(age > 40)", "I(site == 'east')", "C(age > 40)", "I(~smokes)"])
def test_a_comparison_does_not_hide_a_gap(convert, term):
    gaps = FRAME.assign(
        **{k: X[k].convert_dtypes().mask(IS_FIFTH) for k in ("age", "site", "smokes")}
    )
    with pytest.raises(ValueError, match=r"missing value.* row 5"):
        lf.fit(f"y ~ {term}", convert(gaps))
    with pytest.raises(ValueError, match=r"missing value.* row 5"):
        lf.fit(f"y ~ {term}", FRAME).predict(convert(gaps))


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("log(day)", "must hold real numbers"),
        ("center(text)", "must hold real numbers"),
        ("I(grade > 'low')", "declared order"),
        ("C(site, order=1)", "takes a column, contrasts and levels"),
    ],
)
def test_a_formula_misreads_nothing(term, message):
    with pytest.raises((TypeError, ValueError), match=message):
        lf.fit(f"y ~ {term}", FRAME)


def test_a_start_from_a_model_with_other_levels():
    kept, expected = X.site != "east", lf.fit(X, Y, l2=1)
    start = lf.fit(X[kept].iloc[:, ::-1], Y[kept], l2=1)
    assert_allclose(lf.fit(X, Y, l2=1, start=start).coef, expected.coef, atol=1e-6)
    unmoved = lf.fit(X.iloc[:, ::-1], Y, l2=1, start=expected)
    assert unmoved.n_iter <= 1


@pytest.mark.parametrize("convert", [as_polars, lambda frame: dd.from_pandas(frame, 2)])
def test_a_multinomial_offset_is_named_by_columns(convert):
    frame = X[["site", "grade"]].assign(a=0.0, b=X.dose, c=X.age / 40)
    result = lf.infer("grade ~ .", convert(frame), offset=["a", "b", "c"])
    expected = lf.infer(frame[["site"]], frame.grade, offset=frame[["a", "b", "c"]].to_numpy())
    assert_allclose(result.estimate, expected.estimate, atol=1e-6)


def test_dropping_rows():
    gaps = X[["site", "dose"]].assign(dose=X.dose.mask(IS_FIFTH))
    model = lf.fit(gaps.to_dict("list"), Y, missing="drop")
    assert_allclose(model.coef, lf.fit(gaps.dropna(), Y[~IS_FIFTH]).coef)
    with pytest.raises(ValueError, match="y has length 299, but column 'dose' has length 300"):
        lf.fit(gaps, Y[1:], missing="drop")


def test_no_rows_and_text_outside_a_frame():
    with pytest.raises(ValueError, match="X has no rows"):
        lf.fit(X[:0], Y[:0])
    with pytest.raises(TypeError, match="pass a data frame"):
        lf.fit(list(X.site), Y)


def test_a_lone_factor_with_a_level_that_has_no_events():
    with pytest.warns(lf.SeparationWarning, match=r"site\[T.north\]"):
        model = lf.fit(X[["site"]], Y * (X.site != "north"))
    assert model.separated.tolist() == [True, False]


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ((0, "products", 0, 0, "reference"), -1),
        ((0, "products", 0, 0, "levels", 1), None),
        ((0, "products", 0, 0, "levels", 1), "east"),
        ((1, "products", 0, 0, "levels"), None),
        ((1, "products", 0, 0, "contrasts", 0, 0), None),
        ((2, "products", 0), []),
        ((2, "products", 0, 0, "expression", "keywords"), {}),
    ],
)
def test_damaged_terms_do_not_load(place, value, tmp_path):
    lf.fit("y ~ site + C(grade, contr.sum) + center(age)", FRAME).save(file := tmp_path / "model")
    record = json.loads(file.read_text())
    reduce(getitem, place[:-1], record["encoding"]["terms"])[place[-1]] = value
    file.write_text(json.dumps(record))
    with pytest.raises(ValueError, match="cannot load a model"):
        lf.load(file)

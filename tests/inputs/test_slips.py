"""Containers whose names, index or type could be overlooked."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from datasets import data_b, synthetic
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import StratifiedKFold

import logreg_fast as lf

X, Y = data_b()
FRAME = pd.DataFrame(X, columns=list("abc"))
REVERSED = FRAME[list("cba")]


def test_problems_are_matched_by_name_even_if_the_first_has_none():
    fits = lf.fit_many([X, FRAME, REVERSED], Y)
    assert fits.feature_names == tuple("abc")
    assert_allclose(fits.coef, [lf.fit(X, Y).coef] * 3, rtol=1e-4)


def test_a_problem_may_not_have_a_column_that_the_others_lack():
    with pytest.raises(ValueError, match="same columns"):
        lf.fit_many([FRAME, REVERSED.assign(z=X[:, 0] ** 2)], Y)


def test_groups_take_a_y_of_one_column():
    groups = np.arange(len(Y)) % 2
    fits = lf.fit_many(FRAME, pd.DataFrame({"y": Y}), groups=groups)
    assert_array_equal(fits.coef, lf.fit_many(FRAME, Y, groups=groups).coef)


def test_groups_may_be_integers_of_128_bits():
    groups = pl.Series([2**100, 2**100 + 1] * (len(Y) // 2), dtype=pl.Int128)
    assert lf.fit_many(X, Y, groups=groups).groups.tolist() == [2**100, 2**100 + 1]


def test_a_folds_masks_must_line_up_with_the_rows():
    frame = FRAME.sort_values("a")
    with pytest.raises(ValueError, match="mask and X have the same index labels in different"):
        lf.cross_validate(frame, Y[frame.index], folds=[(FRAME.b > 0, FRAME.b <= 0)])


@pytest.mark.parametrize("labels", [pd.cut(Y, 2), [[7, 2**63 + 1][int(k)] for k in Y]])
def test_a_splitter_works_with_any_labels(labels):
    options = {"folds": StratifiedKFold(3), "strengths": [1]}
    found, expected = (lf.cross_validate(X, y, **options).scores for y in (labels, Y))
    assert_array_equal(found, expected)


def test_polars_default_names_are_numbers_too():
    with pytest.raises(ValueError, match="numbered out of order"):
        lf.fit(X, Y).predict_proba(pl.DataFrame(X)[:, ::-1])


def test_named_tuples_are_matched_by_name():
    model = lf.fit(FRAME, Y)
    rows = list(REVERSED.assign(note="text").itertuples())
    assert_allclose(model.predict_proba(rows), model.predict_proba(FRAME))


def test_an_offset_may_be_a_dask_frame():
    X, y = synthetic(300, 2, 3)
    offset = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)))
    lazy = lf.fit(dd.from_pandas(pd.DataFrame(X), 2), y, offset=dd.from_pandas(offset, 2))
    assert_allclose(lazy.coef, lf.fit(X, y, offset=offset).coef, atol=1e-4)


@pytest.mark.parametrize("names", [["column_2", "column_1", "column_0"], [2.0, 1.0, 0.0]], ids=str)
def test_other_numberings_are_not_matched_by_position(names):
    tables = pd.DataFrame(X), REVERSED.set_axis(names, axis=1)
    for fitted, given in tables, tables[::-1]:
        with pytest.raises(ValueError, match="columns differ from those fitted"):
            lf.fit(fitted, Y).predict(given)


def test_a_list_of_dask_labels_keeps_their_order():
    y = dd.from_pandas(pd.Series(pd.Categorical.from_codes(Y, ["control", "case"])), 2)
    assert_array_equal(lf.fit_many(X, [y, y]).coef, lf.fit_many(X, [Y, Y]).coef)


def test_a_frame_of_wide_integers_as_y():
    y = pl.DataFrame({"y": pl.Series(Y, dtype=pl.Int128)})
    assert_array_equal(lf.fit(X, y).coef, lf.fit(X, Y).coef)

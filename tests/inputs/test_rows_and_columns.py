"""Rows and columns are matched rightly or refused, in every container."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from checks import assert_same_fit
from datasets import data_b
from numpy.testing import assert_allclose
from scipy import sparse

import logreg_fast as lf
from logreg_fast._inputs.features import read_features

NAMES = ["age", "dose", "height"]
OUT_OF_STEP = "same index labels in different orders"


@pytest.mark.parametrize("call", [lf.fit, lf.infer, lf.path, lf.cross_validate, lf.Objective])
@pytest.mark.parametrize("name", ["y", "weights", "trials", "offset"])
def test_indexes_in_different_orders_are_refused(call, name):
    X, y = data_b()
    stale = pd.Series(y if name == "y" else np.ones(500))
    with pytest.raises(ValueError, match=f"{name} and X have the {OUT_OF_STEP}"):
        call(pd.DataFrame(X).sort_values(0), **{"y": y, name: stale})


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"id{i}" for i in range(500)]),
        pd.Index(np.arange(500) // 2),
        pd.MultiIndex.from_product([range(50), list("abcdefghij")]),
        pd.date_range("2020", periods=500),
        pd.CategoricalIndex(np.arange(500)),
    ],
    ids=["text", "repeats", "levels", "dates", "categorical"],
)
def test_any_two_indexes_are_compared(index):
    X, y = data_b()
    y, weights = pd.Series(y, index), pd.Series(1.0, index)
    with pytest.raises(ValueError, match=f"weights and y have the {OUT_OF_STEP}"):
        lf.fit(X, y, weights=weights[::-1])
    other = pd.DataFrame(X, np.arange(1000, 500, -1))
    assert_same_fit(lf.fit(other, y, weights=weights), lf.fit(X, y.to_numpy()))


def test_indexes_in_many_fits():
    X, y = data_b()
    X, y = pd.DataFrame(X), pd.Series(y)
    for arguments in (
        {"y": y, "groups": pd.Series(np.arange(500) % 2)[::-1]},
        {"y": [y, y[::-1]]},
        {"y": pd.DataFrame({"a": y, "b": y})[::-1].T},
        {"y": pd.DataFrame([y, y]), "weights": pd.DataFrame(np.ones((2, 500)))[::-1]},
    ):
        with pytest.raises(ValueError, match=OUT_OF_STEP):
            lf.fit_many(X, **arguments)


def test_a_list_of_frames_is_matched_by_name():
    X, y = data_b()
    table = pd.DataFrame(X, columns=NAMES)
    fits = lf.fit_many([table, table[NAMES[::-1]][::-1]], [pd.Series(y), pd.Series(y)[::-1]])
    assert fits.feature_names == tuple(NAMES)
    assert_allclose(fits.coef[1], fits.coef[0])
    with pytest.raises(ValueError, match=rf"y and X\[1\] have the {OUT_OF_STEP}"):
        lf.fit_many([table, table[::-1]], pd.Series(y))


def test_a_list_of_sparse_problems():
    X, y = data_b()
    fits = lf.fit_many([pd.DataFrame(X).astype(pd.SparseDtype(float, 0)), sparse.csr_array(X)], y)
    assert_allclose(fits.coef, [lf.fit(X, y).coef] * 2, rtol=1e-6)
    with pytest.raises(ValueError, match=r"differ in length.*groups="):
        lf.fit_many([pd.DataFrame(X), pd.DataFrame(X[:9])], y)


def test_a_labelled_stack_of_problems():
    X, y = data_b()
    stack = xarray(np.stack([X, X])).assign_coords(dim_1=np.arange(500)[::-1], dim_2=NAMES)
    assert lf.fit_many(stack, y).feature_names == tuple(NAMES)
    with pytest.raises(ValueError, match=OUT_OF_STEP):
        lf.fit_many(stack, pd.Series(y))


def patsy(table):
    return pytest.importorskip("patsy").dmatrix("0 + " + " + ".join(table.columns), table)


def xarray(table):
    return pytest.importorskip("xarray").DataArray(table)


def model_matrix(output):
    def convert(table):
        formulaic = pytest.importorskip("formulaic")
        return formulaic.model_matrix("0 + " + " + ".join(table.columns), table, output=output)

    return convert


FRAMES = {
    "pandas": lambda table: table,
    "nullable": lambda table: table.convert_dtypes(),
    "sparse columns": lambda table: table.astype(pd.SparseDtype(float, 0)),
    "polars": pl.from_pandas,
    "table": pa.table,
    "batch": pa.record_batch,
    "rows": lambda table: [row for _, row in table.iterrows()],
    "xarray": xarray,
    "xarray rows": lambda table: list(xarray(table)),
    "patsy": patsy,
    **{f"formulaic {output}": model_matrix(output) for output in ("pandas", "numpy", "sparse")},
}


@pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
def test_columns_are_picked_by_name(convert):
    X, y = data_b()
    table = pd.DataFrame(X, columns=NAMES)
    model = lf.fit(convert(table), y)
    assert model.feature_names == tuple(NAMES)
    assert_same_fit(model, lf.fit(X, y))
    for other in table[NAMES[::-1]], table.assign(more=1.0)[["more", *NAMES]]:
        assert_allclose(model.predict_proba(convert(other)), model.predict_proba(X), rtol=1e-12)
    with pytest.raises(ValueError, match="missing: 'height'"):
        model.predict(convert(table[NAMES[:2]]))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_other_columns_need_not_be_numbers(convert):
    X, y = data_b()
    table = pd.DataFrame(X, columns=NAMES)
    model = lf.fit(table, y)
    assert_allclose(model.predict_proba(convert(table.assign(id="a"))), model.predict_proba(X))


@pytest.mark.parametrize("fitted", [[0, 1, 2], [2, 1, 0], [0, 1], [2, 0]], ids=str)
@pytest.mark.parametrize("given", [[0, 1, 2], [1, 2, 0]], ids=str)
def test_columns_are_picked_by_number(fitted, given):
    X, y = data_b()
    table = pd.DataFrame(X)
    model = lf.fit(table[fitted], y)
    assert_allclose(model.predict_proba(table[given]), model.predict_proba(X[:, fitted]))


def test_numbers_that_cannot_be_matched():
    X, y = data_b()
    table = pd.DataFrame(X)
    for fitted, given in ([0, 1], [1, 2]), ([1, 2], [0, 1]):
        with pytest.raises(ValueError, match="columns differ from those fitted"):
            lf.fit(table[fitted], y).predict(table[given])
    with pytest.raises(ValueError, match="numbered out of order"):
        lf.fit(X, y).predict(table[[2, 1, 0]])


def test_default_numbers_meet_names_by_position():
    X, y = data_b()
    tables = pd.DataFrame(X), pd.DataFrame(X, columns=NAMES)
    for fitted, given in tables, tables[::-1]:
        model = lf.fit(fitted, y)
        assert_allclose(model.predict_proba(given), model.predict_proba(X))


def test_the_columns_of_an_offset_are_the_classes():
    X, codes = data_b()
    y = np.array(["a", "b", "c"])[codes + (np.arange(500) % 2)]
    offset = pd.DataFrame(X, columns=["a", "b", "c"])
    assert_same_fit(lf.fit(X[:, 0], y, offset=offset, l2=1), lf.fit(X[:, 0], y, offset=X, l2=1))
    with pytest.raises(ValueError, match=r"offset's columns.*'c', 'b', 'a'"):
        lf.fit(X[:, 0], y, offset=offset, classes=["c", "b", "a"])
    result = lf.infer(X[:, 0], y, offset=offset)
    for predict in result.model.predict, result.predict_interval:
        with pytest.raises(ValueError, match=r"offset's columns.*'a', 'b', 'c'"):
            predict(X[:, 0], offset=offset[["c", "b", "a"]])


def test_xarray_without_coordinates():
    X, y = data_b()
    model = lf.fit(xarray(X), xarray(y), weights=xarray(np.ones(500)))
    assert model.feature_names is None
    assert_same_fit(model, lf.fit(X, y))


@pytest.mark.parametrize("convert", [lambda table: table, pa.table, pl.from_pandas])
@pytest.mark.parametrize("dtype", ["int64[pyarrow]", "uint64[pyarrow]", "Int64"])
def test_integers_too_large_for_a_float(convert, dtype):
    X, y = data_b()
    times = (1.7e18 + 1e15 * X[:, 0]).astype(np.int64) + 1
    table = pd.DataFrame({"time": pd.array(times, dtype), "dose": X[:, 1]})
    assert_same_fit(lf.fit(convert(table), y), lf.fit(np.column_stack([times, X[:, 1]]), y))
    table.iloc[7, 0] = None
    with pytest.raises(ValueError, match=r"missing.* row 7, column 'time'"):
        lf.fit(convert(table), y)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_short_floats(name):
    dtype = getattr(pytest.importorskip("ml_dtypes"), name)
    X, y = (array.astype(dtype) for array in data_b())
    model = lf.fit(X, y, weights=np.ones(500, dtype))
    assert_same_fit(model, lf.fit(X.astype(float), y.astype(float)))


def test_sparse_columns_stay_sparse():
    X, y = data_b()
    table = pd.DataFrame({"age": X[:, 0], "site": np.arange(500) % 20})
    table = pd.get_dummies(table, columns=["site"], sparse=True, drop_first=True)
    table["filled"] = pd.arrays.SparseArray(np.where(X[:, 1] > 0, X[:, 1], 3), fill_value=3)
    matrix = read_features(table)[0].matrix
    assert sparse.issparse(matrix)
    assert matrix.nnz == 500 + 475 + 500
    assert_same_fit(lf.fit(table, y), lf.fit(table.to_numpy(float), y))
    table["gap"] = pd.arrays.SparseArray(np.where(np.arange(500) == 7, np.nan, X[:, 2]))
    with pytest.raises(ValueError, match=r"missing.* row 7, column 'gap'"):
        lf.fit(table, y)

"""Dask frames, and Parquet files."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from checks import assert_same_fit
from datasets import synthetic
from numpy.testing import assert_array_equal
from out_of_core.chunks import split

import logreg_fast as lf

COLUMNS = ["a", "b"]


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_nullable_columns_and_an_emptied_partition(backend):
    X, y = synthetic(400, 2)
    table = pd.DataFrame({"age": X[:, 0], "dose": X[:, 1] > 0, "fate": y, "row": range(400)})
    table.loc[0, "age"] = np.nan
    frame = dd.from_pandas(table.convert_dtypes(dtype_backend=backend), 4)
    columns, kept = ["age", "dose"], frame[frame.row >= 100]
    assert_same_fit(lf.fit(kept[columns], kept.fate), lf.fit(table[columns][100:], y[100:]))
    with pytest.raises(ValueError, match=r"partition 0: X has NaN.*row 0, column 'age'"):
        lf.fit(frame[columns], frame.fate)


def test_filtered_frame_from_parquet(tmp_path):
    X, y = synthetic(600, 2)
    table = pd.DataFrame({"age": X[:, 0], "dose": X[:, 1] > 0, "fate": np.where(y, "ill", "fit")})
    dd.from_pandas(table, 3).to_parquet(tmp_path)
    frame, table = (t[t.age < 1] for t in (dd.read_parquet(tmp_path), table))
    columns = ["age", "dose"]
    model = lf.fit(frame[columns], frame.fate)
    assert_same_fit(model, lf.fit(table[columns], table.fate))
    assert model.feature_names == ("age", "dose")
    assert_array_equal(model.predict(frame[columns]).compute(), model.predict(table[columns]))
    with pytest.raises(ValueError, match="missing: 'dose'"):
        model.predict(frame[["age"]])


def test_a_frame_with_labels_from_elsewhere(parquet, tmp_path):
    table, frame = parquet
    expected = lf.fit(table[["a", "b"]], table.y)
    dd.from_pandas(table[["y"]], 6).to_parquet(tmp_path / "y")
    sources = dd.read_parquet(tmp_path / "y").y, dd.from_pandas(table.y, 4)
    for y in (*sources, table.y, split(table.y.to_numpy(), 100)):
        assert_same_fit(lf.fit(frame[["a", "b"]], y), expected)


def test_labels_from_parquet_with_features_cut_differently(parquet):
    table, frame = parquet
    X = table[["a", "b"]]
    for features in (split(X.to_numpy()), dd.from_pandas(X, 4), frame[["a", "b"]].values):
        assert_same_fit(lf.fit(features, frame.y), lf.fit(X, table.y))


def test_a_bad_value_in_a_frame_is_reported_with_the_callers_partition(parquet):
    _, frame = parquet
    with pytest.raises(ValueError, match=r"partition 4: X has NaN.*row 10, column 'l'"):
        lf.fit(frame[["a", "l"]], frame.y)


@pytest.mark.parametrize("levels", [["control", "case"], ["none", "mild", "severe"], [2, 0, 1]])
def test_a_declared_order(levels, tmp_path):
    X, codes = synthetic(600, 2, len(levels))
    rows = np.argsort(codes)  # so that partitions lack classes
    X, codes = X[rows], codes[rows]
    table = pd.DataFrame(X, columns=COLUMNS).assign(y=pd.Categorical.from_codes(codes, levels))
    frame, plain = dd.from_pandas(table, 6), np.array(levels)[codes]
    fits = [
        lf.fit(frame[COLUMNS], y) for y in (frame.y, table.y, frame.y.repartition(npartitions=2))
    ]
    fits.append(lf.fit(da.from_array(X, (100, 2)), frame.y))
    fits.append(lf.fit(frame[COLUMNS], da.from_array(plain, 100), classes=levels))
    if isinstance(levels[0], str):  # Parquet keeps the categories of text, which Dask cannot see
        frame.to_parquet(tmp_path)
        frame = dd.read_parquet(tmp_path)
        fits += [lf.fit(features, frame.y) for features in (frame[COLUMNS], frame[COLUMNS].values)]
    for model in fits:
        assert model.classes.tolist() == levels
        assert_same_fit(model, lf.fit(X, codes))


def test_categories_that_each_partition_finds_for_itself_are_sorted():
    X, y = synthetic(600, 2, 3)
    X, y = X[np.argsort(y)], np.sort(y)
    table = pd.DataFrame(X, columns=COLUMNS).assign(y=np.array(["c", "a", "b"])[y])
    frame = dd.from_pandas(table, 6)
    model = lf.fit(frame[COLUMNS], frame.y.astype("category"))
    assert model.classes.tolist() == ["a", "b", "c"]
    assert_same_fit(model, lf.fit(X, table.y))
    assert_same_fit(lf.fit(X, frame.y.astype("category")), model)

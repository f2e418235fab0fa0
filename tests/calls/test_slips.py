"""Labels, rows, columns and offsets that are easily mixed up, through every call."""

import formulaic
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray
from datasets import B_SLOPES, data_b
from every_call import each_call
from numpy.testing import assert_allclose

import logreg_fast as lf

X, Y = data_b()
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
REVERSED = FRAME[["c", "b", "a"]]
SORTED = FRAME.sort_values("a")
LEVELS = ["control", "case"]
LABELS = [LEVELS[k] for k in Y]
OUT_OF_STEP = "same index labels in different orders"

each_function = each_call(but=["estimator"])
each_function_in_memory = each_call(but=["estimator", "dask"])


@each_function
@pytest.mark.parametrize(
    "arguments",
    [
        {"y": pd.Series(pd.Categorical(LABELS, ["unused", *LEVELS]))},
        {"y": pl.Series(LABELS, dtype=pl.Enum(LEVELS))},
        {"y": pa.DictionaryArray.from_arrays(Y, LEVELS, ordered=True)},
        {"y": LABELS, "classes": LEVELS},
    ],
    ids=["categorical", "enum", "dictionary", "classes"],
)
def test_the_last_declared_class_is_the_event(call, arguments):
    model = call(X, **arguments)
    assert model.classes.tolist() == LEVELS
    assert_allclose(model.coef, B_SLOPES, atol=1e-5)


def test_an_objective_has_the_same_event():
    expected = lf.Objective(X, Y).loss(np.ones(4))
    assert lf.Objective(X, pd.Categorical(LABELS, LEVELS)).loss(np.ones(4)) == expected
    assert lf.Objective(X, LABELS, classes=LEVELS).loss(np.ones(4)) == expected


@each_function
@pytest.mark.filterwarnings("ignore:.* fits failed")
@pytest.mark.parametrize(
    "y",
    [
        [np.nan, *LABELS[1:]],
        [pd.NA, *LABELS[1:]],
        pa.array([None, *LABELS[1:]]).dictionary_encode(),
        pl.Series([None, *LABELS[1:]], dtype=pl.Enum(LEVELS)),
    ],
    ids=["NaN", "NA", "dictionary", "enum"],
)
def test_a_missing_label_is_never_a_class(call, y):
    with pytest.raises(ValueError, match=r"y must not be missing.*row 0"):
        call(X, y)


@each_function
@pytest.mark.parametrize("name", ["y", "weights", "trials", "offset"])
def test_a_series_in_the_order_before_a_sort_is_refused(call, name):
    stale = pd.Series(Y if name == "y" else np.ones(500))
    with pytest.raises(ValueError, match=OUT_OF_STEP):
        call(SORTED, **{"y": Y[SORTED.index], name: stale})


@each_function
def test_numbered_columns_are_matched_by_number(call):
    numbered = pd.DataFrame(X)
    model = call(numbered[[2, 1, 0]], Y)
    assert_allclose(model.decision_function(numbered), model.decision_function(X[:, ::-1]))


@each_function_in_memory
@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: formulaic.model_matrix("0 + " + " + ".join(frame), frame),
        pa.record_batch,
        xarray.DataArray,
        lambda frame: frame.astype(pd.SparseDtype(float, 0)),
    ],
    ids=["formulaic", "batch", "xarray", "sparse"],
)
def test_named_columns_are_matched_by_name(call, convert):
    model = call(convert(FRAME), Y)
    assert_allclose(model.coef, B_SLOPES, atol=1e-5)
    assert_allclose(model.decision_function(convert(REVERSED)), model.decision_function(X))


@each_call()
def test_unusual_types_of_number(call):
    short = X.astype(ml_dtypes.bfloat16)
    assert_allclose(call(short, Y).coef, lf.fit(short.astype(float), Y).coef, atol=1e-5)
    large = FRAME.assign(a=pd.array((2**55 + 1e15 * X[:, 0]).astype(int), "int64[pyarrow]"))
    assert_allclose(call(large, Y).coef * [1e15, 1, 1], B_SLOPES, atol=1e-5)


@each_function
def test_an_offset_is_not_forgotten(call):
    model = call(X, Y, offset=X[:, 0] + 2)
    with pytest.raises(ValueError, match="offset=0"):
        model.predict_proba(X)
    assert model.predict_proba(X, offset=X[:, 0] + 2)[:, 1].mean() == pytest.approx(Y.mean(), 1e-5)
    assert_allclose(model.decision_function(X, offset=0), X @ model.coef + model.intercept)


@each_call(but=["batch", "groups"])
def test_a_copy_of_y_is_the_first_culprit_named(call):
    noise = np.random.default_rng(1).normal(size=(500, 20))
    with pytest.warns(lf.SeparationWarning, match="estimate for column 20"):
        call(np.c_[noise, Y], Y)

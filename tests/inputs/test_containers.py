"""The containers and labels that `fit` accepts, and that it leaves them alone."""

import copy
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
import reference
from checks import assert_same_fit
from datasets import data_b, each_family, each_layout, family_problem, synthetic
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import logreg_fast as lf

NAMES = ["age", "dose", "height"]
each_library = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])


def frame(library, X):
    return library.DataFrame(dict(zip(NAMES, X.T, strict=True)))


def read_only(array):
    array = array.copy(order="K")
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


ARRAYS = {
    "list": lambda a: a.tolist(),
    "read-only": read_only,
    "strided rows": lambda a: a.repeat(2, axis=0)[::2],
    "strided columns": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "masked, nothing hidden": lambda a: np.ma.array(a, mask=False),
    "long double": lambda a: a.astype(np.longdouble),
}


@pytest.mark.parametrize("convert", ARRAYS.values(), ids=ARRAYS)
def test_arrays(convert):
    X, y, options = family_problem("grouped", 101, 3)
    model = lf.fit(convert(X), convert(y), **{key: convert(v) for key, v in options.items()})
    assert_same_fit(model, reference.fit(X, y, **options))
    found = model.predict_proba(convert(X), offset=0)
    assert_allclose(found, model.predict_proba(X, offset=0), rtol=1e-12)


@pytest.mark.parametrize("order", "CF")
def test_a_slice_of_a_larger_array(order):
    X, y = synthetic(300, 9)
    part = np.array(X, order=order)[10:-10, 2:7]
    assert_same_fit(lf.fit(part, y[10:-10]), reference.fit(part, y[10:-10]))


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i2", "u4", "i8", "u8", "f2", ">f4"])
def test_dtypes(dtype):
    X, y = data_b()
    X = (np.maximum(X, 0) * 30).astype(dtype)
    model = lf.fit(X, y)
    assert_same_fit(model, reference.fit(X, y))
    assert_allclose(model.predict_proba(X), model.predict_proba(X.astype(float)), rtol=1e-12)


@pytest.mark.parametrize("order", "CF")
def test_memory_map(order, tmp_path):
    X, y = data_b()
    np.save(tmp_path / "X.npy", np.array(X, order=order))
    assert_same_fit(lf.fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y), reference.fit(X, y))


@each_library
def test_frames_keep_their_names(library):
    X, y = data_b()
    X[:, 1], X[:, 2] = np.round(9 * X[:, 1]), X[:, 2] > 0
    table = library.DataFrame({"age": X[:, 0], "dose": X[:, 1].astype(int), "height": X[:, 2] > 0})
    model = lf.fit(table, library.Series(y), weights=library.Series(np.ones(500)))
    assert model.feature_names == tuple(NAMES)
    assert_same_fit(model, reference.fit(X, y))
    assert_allclose(model.predict_proba(table), model.predict_proba(X), rtol=1e-12)


@pytest.mark.parametrize("dtype", ["Float64", "Float32", "float64[pyarrow]", "object"])
def test_nullable_pandas_columns(dtype):
    X, y = data_b()
    table = frame(pd, X).astype(dtype)
    assert_same_fit(lf.fit(table, pd.Series(y, dtype="Int64")), reference.fit(X, y))
    table.iloc[137, 1] = pd.NA
    with pytest.raises(ValueError, match=r"missing.* row 137, column 'dose'"):
        lf.fit(table, y)


def test_numbers_in_a_polars_column_of_objects():
    X, y = data_b()
    table = frame(pl, X).with_columns(dose=pl.Series(X[:, 1].tolist(), dtype=pl.Object))
    assert_same_fit(lf.fit(table, y), reference.fit(X, y))


@each_library
def test_predicting_without_a_fitted_column_is_refused(library):
    X, y = data_b()
    table = frame(library, X)
    model = lf.fit(table, y)
    renamed = library.DataFrame({"age": X[:, 0], "dose": X[:, 1], "weight": X[:, 2]})
    for other in (table[NAMES[:2]], renamed):
        with pytest.raises(ValueError, match=r"column|height"):
            model.predict(other)


@each_library
def test_a_missing_value_in_a_frame_is_located(library):
    X, y = data_b()
    dose = [None if row == 137 else row for row in range(500)]
    table = library.DataFrame({"age": X[:, 0], "dose": dose})
    with pytest.raises(ValueError, match=r"(?s)(?=.*\b137\b)(?=.*dose)"):
        lf.fit(table.convert_dtypes() if library is pd else table, y)


@pytest.mark.parametrize(
    "labels",
    [[-1, 1], [1, 2], [False, True], [0.0, 1.0], [2.0, 7.0], ["no", "yes"], ["a", "b", "c"]],
    ids=str,
)
@pytest.mark.parametrize(
    "container",
    [list, np.array, lambda y: np.array(y, object), pd.Series, pd.Categorical, pl.Series],
    ids=["list", "array", "objects", "pandas", "categorical", "polars"],
)
def test_labels(labels, container):
    X, y = synthetic(90, 2, len(labels))
    model, expected = lf.fit(X, container([labels[k] for k in y])), reference.fit(X, y)
    assert list(model.classes) == labels
    assert_same_fit(model, expected)
    assert list(model.predict(X)) == [labels[k] for k in expected.predict(X)]


@pytest.mark.parametrize("number", [Decimal, Fraction])
def test_exact_numbers_can_be_proportions(number):
    X, quarters = synthetic(90, 2, 5)
    model = lf.fit(X, [number(k) / 4 for k in quarters.tolist()])
    assert_same_fit(model, reference.fit(X, quarters / 4))


def test_an_unused_category_is_not_a_class():
    X, y = data_b()
    model = lf.fit(X, pd.Categorical.from_codes(2 * y, ["a", "b", "c"]))
    assert list(model.classes) == ["a", "c"]


@each_family
@each_layout
@pytest.mark.parametrize("l1", [0, 2])
def test_inputs_are_not_modified(family, store, l1):
    X, y, options = family_problem(family, 120, 4)
    start = np.ones(reference.Objective(X, y, **options).size)
    options |= {"penalty_factor": np.arange(1.0, 5), "start": start}
    bounds = np.full(4, -0.4), np.full(4, 0.4)
    arrays = [store(X + 3), y, *bounds, *options.values()]
    before = copy.deepcopy(arrays)
    model = lf.fit(*arrays[:2], l1=l1, l2=1, standardize=True, bounds=bounds, **options)
    model.predict_log_proba(arrays[0], offset=options["offset"])
    for array, original in zip(arrays, before, strict=True):
        assert sparse.issparse(array) or array.flags.writeable
        assert_array_equal(reference.as_dense(array), reference.as_dense(original))

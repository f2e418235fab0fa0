"""Declared orders, missing labels and groups, through every entry point."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from checks import assert_same_fit
from datasets import data_b, synthetic
from numpy.testing import assert_allclose, assert_array_equal

import logreg_fast as lf


def dictionary(codes, levels, ordered=True):
    return pa.DictionaryArray.from_arrays(pa.array(codes), pa.array(levels), ordered=ordered)


def enum(codes, levels):
    return pl.Series("y", [levels[k] for k in codes], pl.Enum(levels))


DECLARED = {
    "categorical": pd.Categorical.from_codes,
    "ordered": lambda *a: pd.Series(pd.Categorical.from_codes(*a, ordered=True)),
    "pandas index": lambda *a: pd.CategoricalIndex(pd.Categorical.from_codes(*a)),
    "pandas frame": lambda *a: pd.DataFrame({"y": pd.Categorical.from_codes(*a)}),
    "pandas arrow": lambda *a: pd.Series(pd.arrays.ArrowExtensionArray(dictionary(*a))),
    "enum": enum,
    "polars frame": lambda *a: enum(*a).to_frame(),
    "dictionary": dictionary,
    "chunks": lambda c, k: pa.chunked_array([dictionary(c[:9], k), dictionary(c[9:], k)]),
    "table": lambda *a: pa.table({"y": dictionary(*a)}),
    "batch": lambda *a: pa.record_batch({"y": dictionary(*a)}),
}
each_order = pytest.mark.parametrize("levels", [["control", "case"], ["none", "mild", "severe"]])


@each_order
@pytest.mark.parametrize("declare", DECLARED.values(), ids=DECLARED)
def test_a_declared_order_is_kept(declare, levels):
    X, codes = synthetic(200, 2, len(levels))
    y, expected = declare(codes, levels), lf.fit(X, codes)
    for model in lf.fit(X, y), lf.infer(X, y).model:
        assert model.classes.tolist() == levels
        assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-6)
        assert model.predict(X).tolist() == [levels[k] for k in expected.predict(X)]
    assert lf.Objective(X, y).classes.tolist() == levels
    assert_allclose(lf.path(X, y, strengths=[1]).coef, lf.path(X, codes, strengths=[1]).coef)


def test_the_first_level_is_the_reference():
    counts, levels = [40, 20, 10, 20, 20, 30], ["none", "mild", "severe"]
    y = pd.Categorical(levels * 2, levels)
    model = lf.fit([0, 0, 0, 1, 1, 1], y, weights=counts)
    assert_allclose(model.coef[1:, 0] - model.coef[0], np.log([2, 6]), rtol=1e-6)


def test_categories_without_an_order_are_sorted():
    X, codes = data_b()
    labels = pl.Series([["z", "a"][k] for k in codes], dtype=pl.Categorical)
    for y in labels, dictionary(codes, ["z", "a"], ordered=False):
        assert lf.fit(X, y).classes.tolist() == ["a", "z"]


def test_chunks_that_disagree_on_the_order():
    X, codes = data_b()
    y = pa.chunked_array([dictionary(codes[:9], ["a", "z"]), dictionary(codes[9:], ["z", "a"])])
    with pytest.raises(ValueError, match=r"different orders.*classes="):
        lf.fit(X, y)
    assert lf.fit(X, y, classes=["z", "a"]).classes.tolist() == ["z", "a"]


@pytest.mark.parametrize(
    "levels",
    [[1, 0], [True, False], ["b", "c", "a"], [0.5, 0.25, 1.0], [7, "x"], [2**63 + 2, 2**63 + 1, 7]],
    ids=str,
)
def test_classes_orders_the_labels(levels):
    X, codes = synthetic(200, 2, len(levels))
    y = [levels[k] for k in codes]
    model = lf.fit(X, y, classes=[*levels[:1], "unused", *levels[1:]])
    assert model.classes.tolist() == levels
    assert_same_fit(model, lf.fit(X, codes))


def test_classes_overrules_a_declared_order():
    X, codes = data_b()
    model = lf.fit(X, pd.Categorical.from_codes(codes, ["a", "b"]), classes=np.array(["b", "a"]))
    assert_same_fit(model, lf.fit(X, 1 - codes))


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
def test_dates_in_a_declared_order(unit):
    X, codes = data_b()
    days = np.array(["2021-01-01", "2020-01-01"], f"M8[{unit}]")
    for model in (
        lf.fit(X, days[codes], classes=days),
        lf.fit(X, pd.Categorical.from_codes(codes, days)),
    ):
        assert_array_equal(model.classes, days)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"classes": [0, 2]}, r"y must be one of the classes 0, 2, but is 1 at row \d"),
        ({"classes": [0, 1, 0]}, "classes repeats a label"),
        ({"classes": [0, 1, None]}, "classes must not be missing"),
        ({"classes": {0, 1}}, "classes must list y's labels in order"),
        ({"classes": "01"}, "classes must list y's labels in order"),
        ({"classes": [1, 0], "trials": 1}, "with trials y counts successes"),
    ],
)
def test_bad_classes(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        lf.fit(*data_b(), **arguments)


def test_large_whole_labels_stay_distinct():
    X, codes = synthetic(200, 2, 3)
    levels = [7, 2**63 + 1, 2**63 + 2]
    assert lf.fit(X, [levels[k] for k in codes]).classes.tolist() == levels


@pytest.mark.parametrize("name", ["y", "weights", "offset", "groups"])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda a: a,
        lambda a: pa.chunked_array([a]),
        lambda a: pa.table({"a": a}),
        lambda a: pd.Series(pd.arrays.ArrowExtensionArray(a)),
        lambda a: a.to_pandas(),
        lambda a: pl.from_arrow(a),
    ],
    ids=["array", "chunks", "table", "pandas arrow", "categorical", "polars"],
)
@pytest.mark.parametrize("in_dictionary", [False, True])
def test_a_null_is_never_a_value(name, wrap, in_dictionary):
    X, y = data_b()
    values = pa.array([None if row == 7 else 1 + k for row, k in enumerate(y.tolist())])
    encoded = values.dictionary_encode("encode" if in_dictionary else "mask")
    try:
        arguments = {"y": y, name: wrap(encoded)}
    except ValueError:
        pytest.skip("pandas has no null category")
    with pytest.raises(ValueError, match=f"{name} .*row 7"):
        (lf.fit_many if name == "groups" else lf.fit)(X, **arguments)


@pytest.mark.parametrize(
    "labels",
    [
        [7, 2**63 + 1, 2**63 + 2],
        [-1, 2**70, 2**70 + 1],
        [0.5, 2**53, 2**53 + 1],
        [("a", 1), ("a", 2), ("b",)],
        [1, "1", b"1"],
        ["a", "a\0", "b"],
    ],
    ids=str,
)
def test_groups_are_any_hashable_labels(labels):
    X, y = data_b()
    codes = np.arange(500) % 3
    fits = lf.fit_many(X, y, groups=[labels[k] for k in codes])
    assert fits.groups.tolist() == labels
    assert_allclose(fits.coef, lf.fit_many(X, y, groups=codes).coef)


def test_a_missing_part_of_a_group():
    X, y = data_b()
    groups = pd.MultiIndex.from_arrays([y, np.where(np.arange(500) == 7, np.nan, 1)])
    with pytest.raises(ValueError, match=r"groups must not be missing.*row 7"):
        lf.fit_many(X, y, groups=groups)


@pytest.mark.parametrize("standardize", [False, True])
def test_many_fits_in_a_declared_order(standardize):
    levels = ["none", "mild", "severe"]
    X, codes = synthetic(600, 2, 3)
    groups = np.where(codes == 1, 0, np.arange(600) % 2)  # group 1 lacks a class
    y, options = pd.Categorical.from_codes(codes, levels), {"l2": 1, "standardize": standardize}
    expected = lf.fit_many(X, codes, groups=groups, **options)
    for given, classes in (y, None), (np.asarray(y), levels):
        fits = lf.fit_many(X, given, groups=groups, classes=classes, **options)
        assert fits.classes.tolist() == levels
        assert fits[1].classes.tolist() == ["none", "severe"]
        assert_allclose(fits.coef, expected.coef)
    for batch in [y, y], pd.DataFrame({"a": y, "b": y}).T:
        assert_allclose(lf.fit_many(X, batch).coef, lf.fit_many(X, [codes, codes]).coef)


@pytest.mark.parametrize("container", [list, pl.Series, pa.array])
def test_text_that_numpy_would_merge(container):
    levels = ["a", "a\0", "b"]
    X, codes = synthetic(200, 2, 3)
    labels = container([levels[k] for k in codes])
    assert lf.fit(X, labels).classes.tolist() == levels
    assert lf.fit_many(X, np.arange(200) % 2, groups=labels).groups.tolist() == levels


def test_records_are_groups():
    X, y = data_b()
    records = np.array([(0, "a"), (0, "b"), (1, "a")], "i8, U1")
    assert lf.fit_many(X, y, groups=np.resize(records, 500)).groups.tolist() == records.tolist()


def test_nulls_in_a_list_of_arrow_values():
    X, y = data_b()
    values = pa.array([None if row == 7 else k for row, k in enumerate(y.tolist())])
    with pytest.raises(ValueError, match=r"groups must not be missing.*row 7"):
        lf.fit_many(X, y, groups=list(values))
    with pytest.warns(lf.ConvergenceWarning, match=r"missing.*row 7"):
        fits = lf.fit_many(X, [y, pa.chunked_array([values.dictionary_encode()])])
    assert fits.failed.tolist() == [False, True]

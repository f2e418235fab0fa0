"""Dask collections: each row keeps its own label, or the call is refused."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from checks import assert_same_fit
from dask.distributed import Client
from datasets import synthetic
from numpy.testing import assert_allclose, assert_array_equal

import logreg_fast as lf

COLUMNS = ["a", "b"]
KEYS = pd.DataFrame({"key": range(50), "extra": np.arange(50.0)})
REORDERINGS = {
    "shuffle": lambda f: f.shuffle("key"),
    "task shuffle": lambda f: f.shuffle("key", shuffle_method="tasks"),
    "sort": lambda f: f.sort_values("key"),
    "set_index": lambda f: f.set_index("key"),
    "merge": lambda f: f.merge(dd.from_pandas(KEYS, 3), on="key"),
    "broadcast merge": lambda f: f.merge(dd.from_pandas(KEYS, 2), on="key", broadcast=True),
    "filtered": lambda f: (g := f.shuffle("key"))[g.a < 100],
}
APART = {
    "computed": lambda f: (f[COLUMNS], f.y.compute()),
    "X computed": lambda f: (f[COLUMNS].compute(), f.y),
    "array computed": lambda f: (f[COLUMNS].values.compute(), f.y.values),
    "through an array": lambda f: (dd.from_dask_array(f[COLUMNS].values), f.y.compute()),
    "values": lambda f: (f[COLUMNS].values, f.y.values),
    "frame and array": lambda f: (f[COLUMNS], f.y.to_dask_array()),
    "array and frame": lambda f: (f[COLUMNS].to_dask_array(lengths=True), f.y),
    "repartitioned": lambda f: (f[COLUMNS], f.y.repartition(npartitions=2)),
}
each_reordering = pytest.mark.parametrize("reorder", REORDERINGS.values(), ids=REORDERINGS)


@pytest.fixture
def table():
    X, y = synthetic(600, 2)
    return pd.DataFrame(X, columns=COLUMNS).assign(y=y, key=np.arange(600) * 7 % 50)


def check_reordered(table, frame):
    expected = lf.fit(table[COLUMNS], table.y)
    assert_same_fit(lf.fit(frame[COLUMNS], frame.y), expected)
    assert_same_fit(
        lf.fit(frame[COLUMNS].fillna(0), frame.y > 0, weights=frame.y * 0 + 1), expected
    )
    for take in APART.values():
        with pytest.raises(ValueError, match=r"shuffle, merge or sort.*persist\(\)"):
            lf.fit(*take(frame))
    assert_same_fit(lf.fit(*APART["computed"](frame.persist())), expected)


@pytest.mark.parametrize("take", APART.values(), ids=APART)
@pytest.mark.parametrize("name", ["shuffle", "set_index"])
def test_a_persisted_frame_may_be_taken_apart(table, name, take):
    frame = REORDERINGS[name](dd.from_pandas(table, 4)).persist()
    assert_same_fit(lf.fit(*take(frame)), lf.fit(table[COLUMNS], table.y))


@each_reordering
def test_reordered_rows_are_kept_together_or_refused(table, reorder):
    check_reordered(table, reorder(dd.from_pandas(table, 4)))


def test_reordered_rows_on_a_cluster(table):
    with Client(processes=False, n_workers=1, dashboard_address="127.0.0.1:0"):
        for name in "shuffle", "merge":
            check_reordered(table, REORDERINGS[name](dd.from_pandas(table, 4)))


def test_frames_from_different_shuffles_are_refused(table):
    frame = dd.from_pandas(table, 4)
    for y in frame.y, frame.shuffle("a").y:
        with pytest.raises(ValueError, match="rows of X and y may not match"):
            lf.fit(frame.shuffle("key")[COLUMNS], y)
    with pytest.raises(ValueError, match=r"^weights comes from a Dask shuffle"):
        lf.fit(frame[COLUMNS], frame.y, weights=frame.shuffle("a").key)


def test_slices_of_one_shuffled_array_stay_together(table):
    values = dd.from_pandas(table, 4).shuffle("key").values
    assert_same_fit(lf.fit(values[:, :2], values[:, 2]), lf.fit(table[COLUMNS], table.y))


def test_predictions_need_a_fixed_order(table):
    model, frame = lf.fit(table[COLUMNS], table.y), dd.from_pandas(table, 4).shuffle("key")
    with pytest.raises(ValueError, match=r"predictions.*persist\(\)"):
        model.predict_proba(frame[COLUMNS])
    frame = frame.persist()[COLUMNS]
    assert_allclose(model.predict_proba(frame).compute(), model.predict_proba(frame.compute()))


def test_steps_that_fix_the_order_are_matched_by_position(table):
    frame, expected = dd.from_pandas(table, 4), lf.fit(table[COLUMNS], table.y)
    one = frame.key.drop_duplicates(split_out=2).count() / 50
    for X in frame.merge(KEYS, on="key")[COLUMNS], frame[COLUMNS] * one:
        assert_same_fit(lf.fit(X, table.y.to_numpy()), expected)
    order = np.random.default_rng(0).permutation(600)
    X = da.from_array(table[COLUMNS].to_numpy(), (150, 2))[order]
    assert_same_fit(lf.fit(X, table.y.to_numpy()[order]), expected)


def test_a_series_in_memory_is_checked_against_the_frames_index(table):
    mixed = table.sample(frac=1, random_state=0)
    frame = dd.from_pandas(mixed, 4)  # which sorts by the index
    with pytest.raises(ValueError, match="y and X have the same index labels in different orders"):
        lf.fit(frame[COLUMNS], mixed.y)
    with pytest.raises(ValueError, match="y and X have the same index labels in different orders"):
        lf.fit(mixed[COLUMNS], frame.y)
    assert_same_fit(lf.fit(frame[COLUMNS], table.y), lf.fit(table[COLUMNS], table.y))


@pytest.mark.parametrize("sparse", [False, True])
def test_dummies_of_a_categorized_frame(table, sparse):
    table = table.assign(site=np.resize(["north", "south", "west"], 600))
    frame, columns = dd.from_pandas(table, 4).categorize(["site"]), ["a", "site"]
    X = dd.get_dummies(frame[columns], drop_first=True, sparse=sparse)
    expected = lf.fit(pd.get_dummies(table[columns], drop_first=True), table.y)
    for y in frame.y, table.y:
        assert_same_fit(lf.fit(X, y), expected)
    assert_array_equal(expected.predict(X).compute(), expected.predict(X.compute()))


@pytest.mark.parametrize("n_partitions", [3, 4])
@pytest.mark.parametrize("label_type", [int, float])
def test_indexes_are_compared_across_partitions(table, n_partitions, label_type):
    frame = dd.from_pandas(table.sort_values("a")[COLUMNS], 4, sort=False)
    stale = dd.from_pandas(table.y.set_axis(table.index.astype(label_type)), n_partitions)
    with pytest.raises(ValueError, match="y and X have the same index labels in different orders"):
        lf.fit(frame, stale)
    with pytest.raises(ValueError, match="offset and X have the same index labels"):
        lf.fit(table[COLUMNS], table.y).predict(frame, offset=stale)


def test_predictions_with_an_offset_from_the_same_frame_stay_lazy(table, rounds):
    model, frame = lf.fit(table[COLUMNS], table.y), dd.from_pandas(table, 4)
    lazy = model.decision_function(frame[COLUMNS], offset=frame.key)
    assert not rounds
    assert_allclose(lazy.compute(), model.decision_function(table[COLUMNS], offset=table.key))


def test_selections_that_leave_out_a_categorized_column(table):
    labels = np.where(table.y, "ill", "fit")
    frame = dd.from_pandas(table.assign(site="north", fate=labels), 4).categorize()
    assert_same_fit(lf.fit(frame[COLUMNS], frame.y), lf.fit(table[COLUMNS], table.y))
    model = lf.fit(frame[COLUMNS], frame.fate)
    assert_same_fit(model, lf.fit(table[COLUMNS], labels, classes=model.classes))

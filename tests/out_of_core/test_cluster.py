"""Fits on a cluster of local processes."""

import os
import pickle

import dask
import distributed
import psutil
import pytest
from checks import assert_same_fit
from datasets import synthetic
from numpy.testing import assert_allclose
from out_of_core.chunks import split

import logreg_fast as lf


@pytest.fixture(scope="module")
def cluster():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        yield client


def test_a_round_on_a_cluster_is_one_small_task_for_each_partition(client, monkeypatch):
    X, y = synthetic(80_000, 3)
    features, get, graphs = split(X, 10_000).persist(), distributed.Client.get, []

    def recording(self, graph, keys):
        graphs.append({k: v for k, v in graph.items() if not isinstance(v, distributed.Future)})
        return get(self, graph, keys)

    monkeypatch.setattr(distributed.Client, "get", recording)
    assert_same_fit(lf.fit(features, y, weights=2), lf.fit(X, y, weights=2), 1e-4)
    assert {len(graph) for graph in graphs} == {8}
    assert max(len(pickle.dumps(graph)) for graph in graphs) < 10_000


def test_frames_and_predictions_on_a_cluster(client, parquet):
    table, frame = parquet
    X = table[["a", "b"]].to_numpy()
    model = lf.fit(frame[["a", "b"]], frame.y)
    assert_same_fit(model, lf.fit(X, table.y))
    lazy = model.predict_proba(split(X).persist())  # nothing else keeps these chunks alive
    assert_allclose(lazy.compute(), model.predict_proba(X))


def test_a_shuffle_on_a_cluster_is_repeated_in_each_round(client, parquet):
    table, frame = parquet
    frame = frame.shuffle("key")
    assert_same_fit(lf.fit(frame[["a", "b"]], frame.y), lf.fit(table[["a", "b"]], table.y))


def test_some_columns_of_a_parquet_file_persisted_as_documented(client, parquet):
    table, frame = parquet
    with dask.config.set({"optimization.tune.active": False}):
        frame = frame[["a", "b", "y"]].persist()
    assert_same_fit(lf.fit(frame[["a", "b"]], frame.y), lf.fit(table[["a", "b"]], table.y))


def test_a_cluster_survives_losing_a_worker(client, monkeypatch):
    from logreg_fast._dask.partitions import Partitions

    X, y = synthetic(4000, 3)
    expected, reduce, calls = lf.fit(X, y), Partitions.reduce, []

    def kill_a_worker_before_the_third_round(*args):
        calls.append(args)
        if len(calls) == 3:
            holder = next(iter(client.who_has(features).values()))[0]
            psutil.Process(client.run(os.getpid)[holder]).kill()
        return reduce(*args)

    features, labels = client.persist([split(X, 200), split(y, 200)])
    monkeypatch.setattr(Partitions, "reduce", kill_a_worker_before_the_third_round)
    assert_same_fit(lf.fit(features, labels), expected)
    assert len(calls) > 3

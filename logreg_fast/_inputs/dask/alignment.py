"""Line up the partitions of X with those of y, weights, trials and offset.

Collections are optimised together. Apart, each would repeat the steps that they share, and a step
such as a sort need not place the rows alike twice.
"""

# mypy: allow-untyped-calls

from contextlib import suppress
from itertools import combinations
from operator import getitem
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import get_scheduler
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef
lazy import dask.dataframe as dd
lazy from pandas.util import hash_pandas_object

from ..._base.libraries import is_a, is_dask, is_dask_frame, row_index
from ..._dask.partitions import Partitions
from ..._dask.shuffles import Shuffles, refuse_unmatched, shuffles_of, shuffles_of_frame
from ..arrays import as_array, reordering_error
from ..labels import as_labels

type Graph = dict[Any, Any]
type Inputs = dict[str, list[Any]]  # by name, a task's argument for each partition


def align(ordered: bool = False, **columns: Any) -> Partitions:
    """X comes first. Each other is None, a number, or has X's rows, in memory or in Dask.

    If `ordered`, the caller returns a result for each row, so X's rows must have a fixed order.
    """
    columns = {k: _whole_rows(v, k) if is_dask(v) else v for k, v in columns.items()}
    X = columns["X"]
    frames = {k: v for k, v in columns.items() if is_dask_frame(v) and is_dask_frame(X)}
    frames = {k: v for k, v in frames.items() if v.npartitions == X.npartitions}
    graph, inputs, shuffles = _load_frames(frames) if frames else ({}, {}, {})
    lengths = (np.nan,) * len(inputs["X"]) if frames else X.chunks[0]
    constants = {k: v for k, v in columns.items() if not is_dask(v) and not as_array(v, k).ndim}
    inputs |= {k: [DataNode(None, v)] * len(lengths) for k, v in constants.items()}
    arrays = {k: v for k, v in columns.items() if k not in inputs}
    arrays = {k: _as_dask_array(v) if is_dask_frame(v) else v for k, v in arrays.items()}
    shuffles |= {k: shuffles_of(v) for k, v in arrays.items()}
    refuse_unmatched(shuffles | ({"its predictions": Shuffles()} if ordered else {}))
    for name, values in arrays.items():
        if is_dask_frame(columns[name]) or not is_dask(values) or not _may_match(values, lengths):
            if np.isnan(lengths).any():
                lengths = align(**frames or {"X": X}).reduce(_length, tuple.__add__)
            arrays[name] = _recut(values, name, lengths)
    inputs |= {k: list(map(TaskRef, flatten(v.__dask_keys__()))) for k, v in arrays.items()}
    by_partition = [{k: parts[i] for k, parts in inputs.items()} for i in range(len(lengths))]
    graph |= _load_arrays(*arrays.values())
    return Partitions(graph, by_partition, lengths, get_scheduler(collections=[X]))


def check_indexes(**row_arguments: Any) -> None:
    """As `check_aligned`, for indexes that are too long to gather. Each takes a round."""
    indexes = {
        name: index
        for name, v in row_arguments.items()
        if (index := getattr(v, "index", None) if is_dask_frame(v) else row_index(v)) is not None
    }
    sums = {
        name: align(X=index).reduce(_checksums, _chained) if is_dask(index) else _checksums(index)
        for name, index in indexes.items()
        if len(indexes) > 1
    }
    for (first, a), (second, b) in combinations(sums.items(), 2):
        if a[1] == b[1] and a[2] != b[2]:
            raise reordering_error(first, second, False)


def _checksums(X: Any) -> Any:
    """Modulo 2**64: the length, the sum of the labels' hashes, and that of hash times position."""
    if X.dtype.kind in "iuf" or hasattr(X, "as_unit"):  # equal labels must have equal hashes
        X = X.astype(float) if X.dtype.kind in "iuf" else X.as_unit("us")
    hashes = hash_pandas_object(X).to_numpy()
    positions = np.arange(len(hashes), dtype=np.uint64)
    return np.array([len(hashes), hashes.sum(), hashes @ positions], np.uint64)


def _chained(a: Any, b: Any) -> Any:
    return a + b + np.array([0, 0, a[0]], np.uint64) * b[1]


def _length(X: Any, **_: Any) -> tuple[int]:
    return (X.shape[0],)


def _as_dask_array(frame: Any) -> Any:
    """`to_dask_array` would leave pandas' own arrays in the chunks, and warn."""
    return frame.map_partitions(np.asarray, meta=np.asarray(frame._meta), enforce_metadata=False)


def _whole_rows(values: Any, name: str) -> Any:
    """The collection, with no row split between chunks."""
    if is_dask_frame(values):
        return values
    scalar = is_a(values, "dask.dataframe.dask_expr", "Scalar")
    if scalar or (isinstance(values, da.Array) and values.ndim == 0):
        raise ValueError(f"{name} is a single lazy value: compute it first")
    if not isinstance(values, da.Array):
        remedy = ": pass its .data" * is_a(values, "xarray", "DataArray")
        kind = type(values).__name__
        raise TypeError(f"{name} must be a Dask array or frame, but is a {kind}{remedy}")
    if values.ndim > 2:
        raise ValueError(f"{name} must have 1 or 2 dimensions, but has shape {values.shape}")
    if np.isnan(values.shape[1:]).any():
        raise ValueError(f"{name} has an unknown number of columns: call compute_chunk_sizes()")
    return values.rechunk({1: -1}) if values.numblocks[1:] > (1,) else values


def _may_match(array: Any, lengths: tuple[float, ...]) -> bool:
    """Whether partitions match as far as is known. Workers check the rest."""
    own = array.chunks[0]
    return len(own) == len(lengths) and not (np.abs(np.subtract(own, lengths)) > 0).any()


def _recut(values: Any, name: str, lengths: tuple[float, ...]) -> Any:
    """A Dask array with chunks of these lengths."""
    if not is_dask(values):
        values = as_labels(values, name) if name == "y" else as_array(values, name)
    elif np.isnan(values.shape[0]):
        values = values.copy().compute_chunk_sizes()
    if len(values) != sum(lengths):
        raise ValueError(f"{name} has length {len(values)}, but X has {sum(lengths)} rows")
    chunks = (lengths, *values.shape[1:])
    if is_dask(values):
        return values.rechunk(chunks)
    return da.from_array(values, chunks, name=False).persist()  # sent once, not in every round


def _load_arrays(*arrays: Any) -> Graph:
    graph = HighLevelGraph.merge(*(array.dask for array in arrays))
    # Optimising drops the futures of persisted chunks, which a cluster could then forget.
    futures = {key: value for key, value in graph.items() if isinstance(value, TaskRef)}
    return futures | dict(da.optimize(graph, [array.__dask_keys__() for array in arrays]))


def _load_frames(frames: dict[str, Any]) -> tuple[Graph, Inputs, dict[str, Shuffles]]:
    as_is = {"align_dataframes": False, "enforce_metadata": False, "transform_divisions": False}
    bundles = dd.map_partitions(_bundle, *frames.values(), meta=(None, object), **as_is)
    plan = _plan(bundles.expr)
    shuffles = dict(zip(frames, map(shuffles_of_frame, plan.dependencies()), strict=True))
    plan = plan.fuse()
    inputs = {
        name: [Task(None, getitem, TaskRef(key), place) for key in plan.__dask_keys__()]
        for place, name in enumerate(frames)
    }
    return dict(plan.__dask_graph__()), inputs, shuffles


def _plan(bundles: Any) -> Any:
    """The expression optimised, unless that would give the frames a shuffle each.

    Tuning merges small partitions, after which an error could not give the caller's number.
    Dask's optimiser fails on selections from a categorized frame.
    """
    with dask.config.set({"optimization.tune.active": False}), suppress(KeyError, ValueError):
        plan = bundles.optimize(fuse=False)
        if len(set(map(shuffles_of_frame, plan.dependencies()))) == 1:
            return plan
    return bundles.lower_completely()


def _bundle(*partitions: Any) -> tuple[Any, ...]:
    return partitions

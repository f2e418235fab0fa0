"""Line up the partitions of X with those of y, weights, trials and offset.

Collections are optimised together. Apart, each would repeat the steps that they share, and a step
such as a sort need not place the rows alike twice.
"""

# mypy: allow-untyped-calls

from operator import getitem
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import get_scheduler
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef

from .._checks import as_array
from .._features import is_dask
from .partitions import Graph, Partitions

Inputs = dict[str, list[Any]]  # by name, a task's argument for each partition
Lengths = tuple[float, ...]  # NaN where unknown


def align(**columns: Any) -> Partitions:
    """X comes first. Each other is None, a number, or has X's rows, in memory or in Dask."""
    columns = {k: _whole_rows(v, k) if is_dask(v) else v for k, v in columns.items()}
    X = columns["X"]
    frames = {k: v for k, v in columns.items() if _is_frame(v) and _is_frame(X)}
    frames = {k: v for k, v in frames.items() if v.npartitions == X.npartitions}
    graph, inputs = _load_frames(frames) if frames else ({}, {})
    lengths = (np.nan,) * len(inputs["X"]) if frames else X.chunks[0]
    arrays = {}
    for name, values in columns.items():
        if name in frames:
            continue
        if values is None or (not is_dask(values) and as_array(values, name).ndim == 0):
            inputs[name] = [DataNode(None, values)] * len(lengths)
        elif isinstance(values, da.Array) and _may_match(values.chunks[0], lengths):
            arrays[name] = values
        else:
            if np.isnan(lengths).any():
                lengths = tuple(align(**frames or {"X": X}).reduce(_length, list.__add__))
            arrays[name] = _recut(values, name, lengths)
    array_graph, array_inputs = _load_arrays(arrays)
    inputs |= array_inputs
    by_partition = list(zip(*(inputs[name] for name in columns), strict=True))
    return Partitions(graph | array_graph, by_partition, lengths, get_scheduler(collections=[X]))


def _is_frame(values: Any) -> bool:
    return hasattr(type(values), "to_dask_array")


def _whole_rows(values: Any, name: str) -> Any:
    """The collection, with no row split between chunks."""
    if not _is_frame(values) and not isinstance(values, da.Array):
        raise TypeError(f"{name} must be a Dask array or frame, but is a {type(values).__name__}")
    if values.ndim == 0:
        raise ValueError(f"{name} is a single lazy value: compute it first")
    if _is_frame(values):
        return values
    if values.ndim > 2:
        raise ValueError(f"{name} must have 1 or 2 dimensions, but has shape {values.shape}")
    if np.isnan(values.shape[1:]).any():
        raise ValueError(f"{name} has an unknown number of columns: call compute_chunk_sizes()")
    return values.rechunk({1: -1}) if values.numblocks[1:] > (1,) else values


def _may_match(own: Lengths, lengths: Lengths) -> bool:
    """Whether partitions match as far as is known. Workers check the rest."""
    return len(own) == len(lengths) and not (np.abs(np.subtract(own, lengths)) > 0).any()


def _length(X: Any, *_: Any) -> list[int]:
    return [X.shape[0]]


def _recut(values: Any, name: str, lengths: Lengths) -> Any:
    """A Dask array with chunks of these lengths."""
    if _is_frame(values):
        values = values.to_dask_array()  # `lengths=True` fails where Dask merges Parquet files
    if not is_dask(values):
        values = as_array(values, name)
    elif np.isnan(values.shape[0]):
        values = values.copy().compute_chunk_sizes()
    if len(values) != sum(lengths):
        raise ValueError(f"{name} has length {len(values)}, but X has {sum(lengths)} rows")
    chunks = (lengths, *values.shape[1:])
    if is_dask(values):
        return values.rechunk(chunks)
    return da.from_array(values, chunks, name=False).persist()  # sent once, not in every round


def _load_arrays(arrays: dict[str, Any]) -> tuple[Graph, Inputs]:
    keys = {name: list(flatten(array.__dask_keys__())) for name, array in arrays.items()}
    graph = HighLevelGraph.merge(*(array.__dask_graph__() for array in arrays.values()))
    inputs = {name: list(map(TaskRef, own)) for name, own in keys.items()}
    # Optimising drops the futures of persisted chunks, which a cluster could then forget.
    futures = {key: value for key, value in graph.items() if isinstance(value, TaskRef)}
    return futures | dict(da.optimize(graph, list(keys.values()))), inputs


def _load_frames(frames: dict[str, Any]) -> tuple[Graph, Inputs]:
    import dask.dataframe as dd

    as_is = {"align_dataframes": False, "enforce_metadata": False, "transform_divisions": False}
    bundles = dd.map_partitions(_bundle, *frames.values(), meta=(None, object), **as_is)
    # Tuning merges small partitions, after which an error could not give the caller's number.
    with dask.config.set({"optimization.tune.active": False}):
        blocks = bundles.to_delayed()
    inputs = {
        name: [Task(None, getitem, TaskRef(block.key), place) for block in blocks]
        for place, name in enumerate(frames)
    }
    return dict(blocks[0].__dask_graph__()), inputs  # the blocks share one graph


def _bundle(*partitions: Any) -> tuple[Any, ...]:
    return partitions

"""Line up the partitions of X with those of its companions, and run a function on each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.base import get_scheduler
from dask.task_spec import DataNode, Task, TaskRef

from .._checks import as_array
from .._features import is_dask

FAN_IN = 8  # the most results that one task, or the driver, combines

Graph = dict[Any, Any]
Combine = Callable[[Any, Any], Any]


@dataclass(slots=True)
class Partitions:
    """A graph that loads each partition of some collections."""

    graph: Graph
    keys: list[tuple[Any, ...]]  # for each partition, one for each collection
    lengths: tuple[float, ...]  # NaN where unknown
    get: Callable[..., Any]  # the scheduler

    def tasks(self, function: Callable[..., Any], keys: Iterable[Any]) -> Graph:
        """A task under each key that calls `function` on one partition of each collection."""
        return {
            key: Task(key, partial(_naming_partition, function, number), *map(TaskRef, inputs))
            for number, (key, inputs) in enumerate(zip(keys, self.keys, strict=True))
        }

    def reduce(self, function: Callable[..., Any], combine: Combine) -> Any:
        """One round: combine `function`'s results as a tree, leaving out those that are None."""
        name = unique_name("round")
        level: list[Any] = [(name, 0, i) for i in range(len(self.keys))]
        graph = self.graph | self.tasks(function, level)
        while len(level) > FAN_IN:
            branches = [level[i : i + FAN_IN] for i in range(0, len(level), FAN_IN)]
            level = [(name, level[0][1] + 1, i) for i in range(len(branches))]
            for key, branch in zip(level, branches, strict=True):
                graph[key] = Task(key, partial(_combined, combine), *map(TaskRef, branch))
        return _combined(combine, *self.get(graph, level))


def unique_name(stem: str) -> str:
    return f"logreg-{stem}-{uuid4().hex}"


def align(X: Any, **companions: Any) -> Partitions:
    """Each companion is None, a number, or has X's rows, in memory or in a Dask collection."""
    X = _whole_rows(X, "X")
    lengths = _known_lengths(X)
    graph: Graph = {}
    columns = [_add_collection(graph, X)]
    for name, values in companions.items():
        values = _whole_rows(values, name) if is_dask(values) else values
        if not is_dask(values) and (values is None or as_array(values, name).ndim == 0):
            columns.append(_add_values(graph, [values]) * len(lengths))
        elif is_dask(values) and _pairs_with(values, lengths):
            columns.append(_add_collection(graph, values))
        else:
            lengths = _counted(X) if np.isnan(lengths).any() else lengths
            columns.append(_add_recut(graph, values, name, lengths))
    return Partitions(
        graph, list(zip(*columns, strict=True)), lengths, get_scheduler(collections=[X])
    )


def _whole_rows(values: Any, name: str) -> Any:
    """The collection, with no row split between chunks."""
    if isinstance(values, da.Array):
        if values.ndim not in (1, 2):
            raise ValueError(f"{name} must have 1 or 2 dimensions, but has shape {values.shape}")
        return values.rechunk({1: -1}) if values.numblocks[1:] > (1,) else values
    if not hasattr(type(values), "to_dask_array"):
        raise TypeError(f"{name} must be a Dask array or frame, but is a {type(values).__name__}")
    return values.optimize()  # which can change the number of partitions


def _known_lengths(values: Any) -> tuple[float, ...]:
    return values.chunks[0] if isinstance(values, da.Array) else (np.nan,) * values.npartitions


def _counted(values: Any) -> tuple[float, ...]:
    """The lengths of a collection's partitions, at the price of a round."""
    graph: Graph = {}
    keys = [(key,) for key in _add_collection(graph, values)]
    partitions = Partitions(graph, keys, (), get_scheduler(collections=[values]))
    return tuple(partitions.reduce(lambda block: [block.shape[0]], list.__add__))


def _pairs_with(values: Any, lengths: tuple[float, ...]) -> bool:
    """Whether partitions match as far as is known. Workers check the rest."""
    own = _known_lengths(values)
    return len(own) == len(lengths) and not (np.abs(np.subtract(own, lengths)) > 0).any()


def _add_collection(graph: Graph, values: Any) -> list[Any]:
    blocks = values.to_delayed()
    blocks = list(blocks.flat) if isinstance(blocks, np.ndarray) else blocks
    graph.update(blocks[0].__dask_graph__())  # they share one
    return [block.key for block in blocks]


def _add_values(graph: Graph, values: list[Any]) -> list[Any]:
    name = unique_name("values")
    graph.update({(name, i): DataNode((name, i), value) for i, value in enumerate(values)})
    return [(name, i) for i in range(len(values))]


def _add_recut(graph: Graph, values: Any, name: str, lengths: tuple[float, ...]) -> list[Any]:
    if isinstance(values, da.Array) and np.isnan(values.shape[0]):
        values = values.copy().compute_chunk_sizes()
    elif not isinstance(values, da.Array):
        values = values.to_dask_array(lengths=True) if is_dask(values) else as_array(values, name)
    if len(values) != sum(lengths):
        raise ValueError(f"{name} has length {len(values)}, but X has {sum(lengths)} rows")
    if is_dask(values):
        return _add_collection(graph, values.rechunk({0: lengths}))
    return _add_values(graph, [values[a:b] for a, b in pairwise(np.cumsum((0, *lengths)))])


def _naming_partition(function: Callable[..., Any], number: int, X: Any, *companions: Any) -> Any:
    try:
        return function(X.tocsr() if hasattr(X, "to_scipy_sparse") else X, *companions)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"In partition {number}: {error}") from error


def _combined(combine: Combine, *results: Any) -> Any:
    present = [result for result in results if result is not None]
    return reduce(combine, present) if present else None

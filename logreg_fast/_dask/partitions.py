"""Run a function on each partition, and combine the results as a tree."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any
from uuid import uuid4

from dask.task_spec import Task, TaskRef

FAN_IN = 8  # the most results that one task, or the driver, combines

Graph = dict[Any, Any]
Combine = Callable[[Any, Any], Any]


@dataclass(slots=True)
class Partitions:
    """A graph that loads each partition of X and of its companions."""

    graph: Graph
    inputs: list[tuple[Any, ...]]  # for each partition, a task's arguments
    lengths: tuple[float, ...]  # NaN where unknown
    get: Callable[..., Any]  # the scheduler

    def tasks(self, function: Callable[..., Any], keys: Iterable[Any]) -> Graph:
        """A task under each key that calls `function` on one partition of each collection."""
        return {
            key: Task(key, partial(_on_partition, function, number), *inputs)
            for number, (key, inputs) in enumerate(zip(keys, self.inputs, strict=True))
        }

    def reduce(self, function: Callable[..., Any], combine: Combine) -> Any:
        """One round: combine `function`'s results, leaving out those that are None."""
        name = unique_name("round")
        level: list[Any] = [(name, 0, i) for i in range(len(self.inputs))]
        graph = self.graph | self.tasks(function, level)
        while len(level) > FAN_IN:
            branches = [level[i : i + FAN_IN] for i in range(0, len(level), FAN_IN)]
            level = [(name, level[0][1] + 1, i) for i in range(len(branches))]
            for key, branch in zip(level, branches, strict=True):
                graph[key] = Task(key, partial(_combined, combine), *map(TaskRef, branch))
        return _combined(combine, *self.get(graph, level))


def unique_name(stem: str) -> str:
    return f"logreg-{stem}-{uuid4().hex}"


def _on_partition(function: Callable[..., Any], number: int, X: Any, *companions: Any) -> Any:
    """Call `function`, and put the partition's number in any complaint about its data."""
    try:
        if hasattr(type(X), "to_scipy_sparse"):  # from the package `sparse`
            X = X.to_scipy_sparse()
        return function(X, *companions)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"In partition {number}: {error}") from error


def _combined(combine: Combine, *results: Any) -> Any:
    present = [result for result in results if result is not None]
    return reduce(combine, present) if present else None

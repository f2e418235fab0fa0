"""Run a function on each partition, and combine the results as a tree.

A fit runs many rounds over one graph, which is optimised once. Dask's own reductions would
optimise it again in each round.
"""

from collections.abc import Callable
from functools import partial, reduce
from itertools import batched
from typing import Any, NamedTuple
from uuid import uuid4

from dask.task_spec import Task, TaskRef

from .._problem.data import Combine

FAN_IN = 8  # the most results that one task, or the driver, combines


class Partitions(NamedTuple):
    graph: dict[Any, Any]  # it loads X and its companions
    inputs: list[dict[str, Any]]  # for each partition, a task's arguments
    lengths: tuple[float, ...]  # NaN where unknown
    get: Callable[..., Any]  # the scheduler

    def tasks(self, function: Callable[..., Any], *chunk: int) -> dict[Any, Task]:
        """Calls of `function` on each partition, keyed by a new name, its number and `chunk`."""
        name = f"logreg-{uuid4().hex}"
        return {
            (key := (name, i, *chunk)): Task(key, partial(_on_partition, function, i), **inputs)
            for i, inputs in enumerate(self.inputs)
        }

    def reduce(self, function: Callable[..., Any], combine: Combine) -> Any:
        """One round: combine `function`'s results, leaving out those that are None."""
        level = self.tasks(function)
        graph, join = self.graph | level, partial(_combined, combine)
        while len(level) > FAN_IN:
            name, refs = f"logreg-sum-{uuid4().hex}", map(TaskRef, level)
            branches = enumerate(batched(refs, FAN_IN, strict=False))
            level = {(name, i): Task((name, i), join, *branch) for i, branch in branches}
            graph |= level
        return join(*self.get(graph, list(level)))


def _on_partition(function: Callable[..., Any], number: int, **inputs: Any) -> Any:
    """Put the partition's number in any complaint about its data."""
    try:
        return function(**inputs)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"In partition {number}: {error}") from error


def _combined(combine: Combine, *results: Any) -> Any:
    present = [result for result in results if result is not None]
    return reduce(combine, present) if present else None

"""Find the steps after which Dask may order the rows differently each time it computes them.

Shuffles, and the merges and sorts that are built on them, take rows as they arrive. Two collections
have their rows in the same order only if they come out of the very same such steps.
"""

import re
from typing import Any

from dask.base import get_name_from_key

from .._base.libraries import is_dask, is_dask_frame

Shuffles = frozenset[str]  # the steps' names

# Dask names an expression after its class. Persisted data may keep the name, but has no sources.
STEP = re.compile("(disk|task|simple|p2p)shuffle|hashjoinp2p|broadcastjoin")
# The inner tasks of those steps, which persisting leaves behind. An array's own shuffles have none.
TASK = re.compile("zpartd|group-(task|simple)shuffle|(shuffle|hash-join)-transfer|inter-broadcast")


def shuffles_of_frame(expression: Any) -> Shuffles:
    """From a lowered expression. A summary that is sent to every partition orders no rows."""
    found: set[str] = set()
    seen, pending = set(), [expression]
    while pending:
        step = pending.pop()
        if step._name in seen:
            continue
        seen.add(step._name)
        if not (sources := [source for source in step.dependencies() if source.ndim]):
            found |= shuffles_of_graph(step.__dask_graph__())
        elif STEP.match(step._name):
            found.add(step._name)
        else:
            pending += [source for source in sources if source.npartitions > 1] or sources
    return frozenset(found)


def shuffles_of_graph(graph: Any) -> Shuffles:
    """A frame that has become an array or delayed objects has only its tasks to show for it."""
    return frozenset(filter(TASK.search, map(get_name_from_key, graph)))


def refuse_unmatched(shuffles: dict[str, Shuffles]) -> None:
    """`shuffles` has those of X, and of each other thing that has rows."""
    for name, own in shuffles.items():
        if own != shuffles["X"]:
            raise ValueError(
                f"{'X' if shuffles['X'] else name} comes from a Dask shuffle, merge or sort, whose "
                f"row order can change each time it is computed, so the rows of X and {name} may "
                "not match. Call frame = frame.persist() first, and take everything from that frame"
            )


def compute_in_order(values: Any, name: str) -> Any:
    """The collection in memory, unless its rows could come in any order."""
    refuse_unmatched({"X": Shuffles(), name: shuffles_of(values)})
    return values.compute()


def shuffles_of(values: Any) -> Shuffles:
    if is_dask_frame(values):
        return shuffles_of_frame(values.expr.lower_completely())
    return shuffles_of_graph(values.dask if is_dask(values) else {})

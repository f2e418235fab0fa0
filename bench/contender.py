"""What a race is made of, and how its answers are judged."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .environments import OURS
from .problem import Problem

ACCURACY = 1e-8  # the relative excess over the optimum that a peer must get under
OUR_ACCURACY = 1e-9
AGREEMENT = 1e-3  # about how far that excess lets an estimate move, relative to the largest


@dataclass(frozen=True)
class Call:
    """The call to time, and how to read its result.

    Attributes:
        solution: Returns what `Problem.objective` takes, if the call minimises something.
        values: Returns rows of numbers on which all contenders must agree, such as standard errors.
    """

    run: Callable[[], Any]
    solution: Callable[[Any], Any] | None = None
    values: Callable[[Any], Any] | None = None


@dataclass(frozen=True)
class Contender:
    """One solver of one library.

    Attributes:
        prepare: Given the module, the problem and a tolerance, returns the call. It is not timed.
        tol: The tolerance at which the search starts, if it has one. Too loose is better than
            too tight, since a solver that is slow there is dropped.
        orders: The layouts of X that may suit it, the likeliest first. See `Problem.arranged`.
        slow_start: Whether its first call compiles or loads code for seconds.
    """

    module: str
    prepare: Callable[[Any, Problem, Any], Call]
    tol: float | None = None
    orders: str = "K"
    threaded: bool = True
    slow_start: bool = False
    environment: str = "python"

    def call(self, problem: Problem, tol: float | None) -> Call:
        return self.prepare(importlib.import_module(self.module), problem, tol)


def ours(prepare: Callable[[Any, Problem, None], Call], orders: str = "K") -> Contender:
    """Return logreg_fast as a contender. It runs at its defaults."""
    return Contender("logreg_fast", prepare, orders=orders, environment=OURS)


@dataclass(frozen=True)
class Race:
    """A problem and its contenders.

    Attributes:
        peers: Those likely to be fast come first, since each one's time limits those after it.
        always: A peer that is timed even if others are faster.
        settings_of: Another workload with the same optimum, whose search serves this one too.
    """

    problem: Problem
    ours: Contender
    peers: dict[str, Contender]
    always: str | None = None
    settings_of: str | None = None


@dataclass(frozen=True)
class Answer:
    """What a call found. A path or a batch has one objective for each of its fits."""

    objective: list[float] | None = None
    values: list[list[float]] | None = None

    def excess(self, optimum: Self) -> float | None:
        """Return the worst relative excess of an objective over the optimum's."""
        if self.objective is None or optimum.objective is None:
            return None
        return float(np.max(np.subtract(self.objective, optimum.objective) / optimum.objective))

    def difference(self, other: Self) -> float | None:
        """Return the worst difference in a value, relative to the largest of its row."""
        if self.values is None or other.values is None:
            return None
        scale = np.abs(other.values).max(axis=1, keepdims=True)
        return float(np.max(np.abs(np.subtract(self.values, other.values)) / scale))

    def shortfall(self, optimum: Self) -> float:
        """Return how many times further from the optimum this is than a peer may be."""
        excess, difference = self.excess(optimum) or 0, self.difference(optimum) or 0
        worst = np.max([excess / ACCURACY, difference / AGREEMENT])
        return float(np.nan_to_num(worst, nan=1 / ACCURACY, posinf=1 / ACCURACY))


def read(call: Call, problem: Problem, result: Any) -> Answer:
    """Return the answer in a call's result."""
    objective = call.solution and problem.objective(call.solution(result)).tolist()
    return Answer(objective, call.values and np.atleast_2d(call.values(result)).tolist())

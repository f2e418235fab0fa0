"""A fitting problem, and the one NumPy objective that judges every contender."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse
from scipy.special import logsumexp

Solution = tuple[Any, Any]
"""Coefficients and intercepts, in any shape that ravels as (strength, class, column)."""


@dataclass(frozen=True)
class Problem:
    """Data with labels 0..K-1, and penalties on the sum scale.

    Attributes
    ----------
    strengths : ndarray, optional
        Decreasing values of ``l1``, which make the problem a lasso path.
    frame : {"pandas", "polars"}, optional
        The kind of data frame in which contenders get ``X``.
    table : pandas.DataFrame, optional
        The frame with factors that contenders get. ``X`` is then its one-hot matrix.
    threads : int, optional
        The most threads that a contender may use.
    """

    X: Any
    y: np.ndarray
    l2: float = 1.0
    l1: float = 0.0
    strengths: np.ndarray | None = None
    frame: str | None = None
    table: Any = None
    threads: int | None = None

    @cached_property
    def n_classes(self) -> int:
        """The number of distinct labels."""
        return int(self.y.max()) + 1

    @property
    def sparse(self) -> bool:
        """Whether ``X`` is sparse."""
        return bool(scipy.sparse.issparse(self.X))

    def max_l1(self) -> float:
        """Return the smallest ``l1`` that zeroes every coefficient."""
        indicators = np.eye(self.n_classes)[self.y]
        return float(np.abs(self.X.T @ (indicators - indicators.mean(axis=0))).max())

    def lasso(self, fraction: float, l2: float = 0.0) -> Self:
        """Return the problem with ``l1`` at a fraction of its largest useful value."""
        return replace(self, l1=fraction * self.max_l1(), l2=l2)

    def path(self, min_ratio: float) -> Self:
        """Return the lasso path of 100 strengths on the same data."""
        return replace(self, l2=0.0, strengths=self.max_l1() * np.geomspace(1, min_ratio, 100))

    def features(self) -> Any:
        """Return ``X`` in the container that contenders get."""
        if self.frame is None:
            return self.X if self.table is None else self.table
        return __import__(self.frame).DataFrame({f"x{j}": x for j, x in enumerate(self.X.T)})

    def objective(self, solution: Solution) -> np.ndarray:
        """Return the penalised loss in float64: one value, or one for each strength of a path."""
        l1s = [self.l1] if self.strengths is None else self.strengths
        X = self.X.astype(np.float64, copy=False)
        coefs = np.asarray(solution[0], np.float64).reshape(len(l1s), -1, X.shape[1])
        intercepts = np.asarray(solution[1], np.float64).reshape(len(l1s), -1)
        values = []
        for l1, coef, intercept in zip(l1s, coefs, intercepts, strict=True):
            penalty = l1 * np.abs(coef).sum() + self.l2 / 2 * np.square(coef).sum()
            values.append(_loss(X @ coef.T + intercept, self.y) + penalty)
        return np.array(values)


def _loss(scores: np.ndarray, y: np.ndarray) -> float:
    if scores.shape[1] == 1:
        return float(np.logaddexp(0, (1 - 2 * y) * scores[:, 0]).sum())
    return float(logsumexp(scores - np.take_along_axis(scores, y[:, None], 1), axis=1).sum())


def excess(objective: Any, optimum: Any) -> float:
    """Return the relative excess over the optimum, at its worst along a path."""
    return float(np.max((np.asarray(objective) - optimum) / optimum))

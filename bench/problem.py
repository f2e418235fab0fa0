"""A fitting problem, and the one NumPy objective that judges every contender."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse

PATH_LENGTH = 100


@dataclass(frozen=True)
class Problem:
    """Data with labels 0..K-1, and penalties on the sum scale.

    Attributes:
        strengths: Decreasing values of ``l1``, which make the problem a lasso path.
        group_size: How many neighbouring columns make each group of the group lasso.
        frame: "pandas" or "polars", the kind of data frame in which contenders get ``X``.
        table: The pandas frame with factors that contenders get. ``X`` is its one-hot matrix.
        threads: The most threads that a contender may use.
    """

    X: Any
    y: Any
    l2: float = 1.0
    l1: float = 0.0
    strengths: np.ndarray | None = None
    group_size: int = 1
    frame: str | None = None
    table: Any = None
    threads: int | None = None

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1

    @property
    def sparse(self) -> bool:
        return bool(scipy.sparse.issparse(self.X))

    def _group_norms(self, rows: np.ndarray) -> np.ndarray:
        return np.linalg.norm(rows.reshape(-1, self.group_size), axis=1)

    def max_l1(self) -> float:
        """Return the smallest ``l1`` that zeroes every coefficient."""
        indicators = np.eye(self.n_classes)[self.y]
        gradient = self.X.T @ (indicators - indicators.mean(axis=0))
        return float(self._group_norms(gradient.T).max() / np.sqrt(self.group_size))

    def lasso(self, fraction: float, l2: float = 0.0) -> Self:
        """Return the problem with ``l1`` at a fraction of its largest useful value."""
        return replace(self, l1=fraction * self.max_l1(), l2=l2)

    def path(self, min_ratio: float) -> Self:
        """Return the lasso path on the same data."""
        strengths = self.max_l1() * np.geomspace(1, min_ratio, PATH_LENGTH)
        return replace(self, l2=0.0, strengths=strengths)

    def arranged(self, order: str, widen: bool, threads: int | None) -> Self:
        """Return the problem with a copy of ``X`` by rows (C), by columns (F) or as it is (K)."""
        dtype = np.float64 if widen else self.X.dtype
        if self.sparse:
            X = self.X.asformat({"C": "csr", "F": "csc", "K": None}[order]).astype(dtype)
        else:
            X = np.array(self.X, dtype, order=order)
        return replace(self, X=X, threads=threads)

    def corner(self) -> Self:
        """Return a tiny problem of the same kind, on which a library can compile its code."""
        X = np.random.default_rng(0).normal(size=(20, 2))
        X = scipy.sparse.csr_matrix(X) if self.sparse else X
        tiny = replace(self, X=X, y=np.arange(20) % 2, group_size=1, strengths=None)
        return tiny.lasso(0.5, self.l2) if self.l1 or self.strengths is not None else tiny

    def features(self) -> Any:
        """Return ``X`` in the container that contenders get."""
        if self.frame is None:
            return self.X if self.table is None else self.table
        return __import__(self.frame).DataFrame({f"x{j}": x for j, x in enumerate(self.X.T)})

    def objective(self, solution: Any) -> np.ndarray:
        """Return the penalised loss in float64: one value, or one for each strength of a path.

        `solution` is the coefficients and the intercepts, in any shapes that ravel as
        (strength, class, column).
        """
        l1s = [self.l1] if self.strengths is None else self.strengths
        X = self.X.astype(np.float64, copy=False)
        coefs = np.asarray(solution[0], np.float64).reshape(len(l1s), -1, X.shape[1])
        intercepts = np.asarray(solution[1], np.float64).reshape(len(l1s), -1, 1)
        products = (X @ coefs.reshape(-1, X.shape[1]).T).T.reshape(len(l1s), -1, X.shape[0])
        values = []
        for l1, coef, scores in zip(l1s, coefs, products + intercepts, strict=True):
            lasso = l1 * np.sqrt(self.group_size) * self._group_norms(coef).sum()
            values.append(_loss(scores, self.y) + lasso + self.l2 / 2 * np.square(coef).sum())
        return np.array(values)


def binary_loss(scores: np.ndarray, y: np.ndarray) -> Any:
    """Return the negative log-likelihood, summed over the last axis."""
    return np.logaddexp(0, np.where(y, -scores, scores)).sum(axis=-1)


def softmax_loss(scores: np.ndarray, y: np.ndarray) -> float:
    """Return the negative log-likelihood of `scores` with a row for each class."""
    return float(np.logaddexp.reduce(scores - scores[y, np.arange(len(y))]).sum())


def _loss(scores: np.ndarray, y: np.ndarray) -> float:
    return binary_loss(scores[0], y) if len(scores) == 1 else softmax_loss(scores, y)

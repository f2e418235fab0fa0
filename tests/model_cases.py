"""Ordinal and matched problems, each with its twin from `reference_models`."""

from dataclasses import dataclass

import numpy as np
import pytest
import reference_models


@dataclass
class Case:
    X: np.ndarray
    y: np.ndarray
    options: dict

    def twin(self, X=None):
        X, rows = self.X if X is None else X, map(self.options.get, ("weights", "offset"))
        if "matched" in self.options:
            return reference_models.Conditional(X, self.y, self.options["matched"], *rows)
        return reference_models.Ordinal(X, self.y, *rows)


def columns(rng, n, p):
    X = rng.normal(size=(n, p)) * (rng.random((n, p)) < 0.7)
    return X, X[:, :8] @ rng.normal(size=min(p, 8)) * 0.7


def ordinal(n=300, p=4, n_classes=5, extras=False, seed=0):
    rng = np.random.default_rng(seed)
    X, eta = columns(rng, n, p)
    y = np.argsort(np.argsort(eta + rng.logistic(size=n))) * n_classes // n
    rows = {"weights": rng.integers(0, 4, n), "offset": rng.normal(0, 0.5, n)} if extras else {}
    return Case(X, y, {"ordinal": True} | rows)


def matched(n=300, p=4, size=6, extras=False, seed=0):
    """Sets of unequal size, with any number of events, in no order."""
    rng = np.random.default_rng(seed)
    (X, eta), sets = columns(rng, n, p), rng.integers(n // size, size=n)
    y = 1 * (eta + rng.normal(-1, 1, n // size)[sets] + rng.logistic(size=n) > 0)
    weights = rng.integers(0, 4, n // size)[sets]
    rows = {"weights": weights, "offset": rng.normal(0, 0.5, n)} if extras else {}
    return Case(X, y, {"matched": sets} | rows)


each_model = pytest.mark.parametrize("draw", [ordinal, matched])

"""The NumPy reference for absorbed effects: the plain fit with an indicator for each level."""

import numpy as np


def retained_rows(factors, y, weights=None, trials=None):
    """Those that are left once every level in which y never varies has been left out."""
    trials = np.ones(len(y)) if trials is None else trials
    kept = (trials > 0) if weights is None else (trials > 0) & (weights > 0)
    while True:
        before = kept.sum()
        for labels in factors:
            kept &= np.isin(labels, labels[kept & (y > 0)])
            kept &= np.isin(labels, labels[kept & (y < trials)])
        if kept.sum() == before:
            return kept


def indicators(factors):
    """A column for each level that the earlier ones do not span."""
    Z = np.column_stack([labels[:, None] == np.unique(labels) for labels in factors]).astype(float)
    remainder, kept = Z.T @ Z, []
    for j in range(len(remainder)):
        if remainder[j, j] > 1e-7:
            kept.append(j)
            remainder -= np.outer(remainder[j], remainder[j] / remainder[j, j])
    return Z[:, kept]


def row_effects(model, factors):
    """Each row's sum of a model's absorbed effects."""
    pairs = zip(model.absorbed.values(), factors, strict=True)
    return sum(np.array([effects[label] for label in labels.tolist()]) for effects, labels in pairs)

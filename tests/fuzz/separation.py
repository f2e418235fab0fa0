"""Judge which columns are called separated.

A margin is a row's score for a class that it has, less its score for another. It is separated if
some direction raises it and lowers none. A column is separated if the other margins, which overlap,
leave its coefficient undetermined (Albert and Anderson, 1984).
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

MOST_MARGINS, MOST_PARAMETERS = 600, 60  # for a linear programme that takes milliseconds
NULL, RESOLVED = 1e-14, 1e-7  # a relative singular value between these is a close call


def split_by_a_threshold(X, present, intercept):
    """Mark each column in which, at some value, no class lies on both sides. This is exact."""
    by_class = [X[rows] for rows in present]
    low, high = (np.array([end(part, axis=0) for part in by_class]) for end in (np.min, np.max))
    thresholds = np.r_[low, high][:, None] if intercept else np.zeros((1, 1, 1))
    above, below = high > thresholds, low < thresholds
    trivial = above.all(axis=1) | below.all(axis=1) | ~(above | below).any(axis=1)
    return np.any(~(above & below).any(axis=1) & ~trivial, axis=0)


def split_by_signs(X, present):
    """Mark the columns whose signs alone separate margins, once those found before are gone.

    A positive value needs its own class's coefficient to be no less than the other's, and a
    negative one no more. Such an inequality can be strict unless it lies on a cycle. This is exact.
    """
    K = len(present)
    found = np.zeros(X.shape[1], bool)
    # For each class: its rows' signs, and which of their margins are left.
    signs = [np.sign(X[rows]).astype(np.float32) for rows in present]
    left = [np.ones((len(part), K), bool) for part in signs]
    while True:
        edges = np.zeros((X.shape[1], K, K), bool)
        for own in range(K):
            margins = left[own].astype(np.float32)
            edges[:, own] |= np.maximum(signs[own], 0).T @ margins > 0
            edges[:, :, own] |= np.minimum(signs[own], 0).T @ margins < 0
        reach = edges | np.eye(K, dtype=bool)
        for k in range(K):
            reach |= reach[:, :, k, None] & reach[:, None, k]
        strict = edges & ~reach.transpose(0, 2, 1)
        if not strict.any():
            return found
        found |= strict.any(axis=(1, 2))
        for own in range(K):
            up, down = np.maximum(signs[own], 0), np.maximum(-signs[own], 0)
            left[own] &= up @ strict[:, own] + down @ strict[:, :, own] == 0


def margins_of(X, present, intercept):
    """The margins' gradients, in units in which a typical value is 1 and no row is huge."""
    if intercept:
        X = np.column_stack([np.ones(len(X)), X - np.sort(X, axis=0)[len(X) // 2]])
    X = X / [np.median(np.abs(x[x != 0])) if x.any() else 1 for x in X.T]
    X /= np.maximum(np.abs(X).max(axis=1, keepdims=True), 1e-100)
    eye = np.eye(len(present))
    row, own, other = np.nonzero(present.T[:, :, None] & (eye == 0))
    return ((eye[own] - eye[other])[:, 1:, None] * X[row, None, :]).reshape(len(row), -1)


def split_by_a_programme(X, present, intercept):
    """Mark the separated columns; None unless the programme's answer can be verified."""
    margins = margins_of(X, present, intercept)
    m, size = margins.shape
    # Maximise the margins, each counted up to 1: a margin that can be positive at all reaches it.
    result = linprog(
        np.r_[np.zeros(size), -np.ones(m)],
        A_ub=sparse.hstack([sparse.csr_array(-margins), sparse.identity(m)]),
        b_ub=np.zeros(m),
        bounds=[(None, None)] * size + [(0, 1)] * m,
    )
    if result.status != 0:
        return None
    overlaps = result.x[size:] < 0.5
    lengths = np.linalg.norm(margins[overlaps], axis=0)
    lengths[lengths == 0] = 1
    margins, direction = margins / lengths, result.x[:size] * lengths
    padded = np.vstack([margins[overlaps], np.zeros((size, size))])
    vectors, singular, directions = np.linalg.svd(padded, full_matrices=False)
    null = singular <= NULL * singular[0]
    flat = directions[null]
    freedom = np.linalg.norm(flat.reshape(-1, X.shape[1] + intercept), axis=0)
    # The proofs: a flat direction that raises the separated margins, and positive multipliers
    # under which the overlapping ones sum to zero.
    raised = margins[~overlaps] @ (flat.T @ (flat @ direction))
    multipliers, basis = -result.ineqlin.marginals[overlaps], vectors[:-size, ~null]
    multipliers -= basis @ (basis.T @ multipliers)
    close = np.any(singular[~null] < RESOLVED) or np.any((freedom > 1e-13) & (freedom < 1e-5))
    if close or np.any(raised < 0.5) or np.any(multipliers < 0.5):
        return None
    return freedom[intercept:] > 1e-8


def separation_fault(X, present, intercept, called, planted, labels, misfit):
    """`present` is (K, n), and marks each row's classes. `misfit` ranks the rows to try first."""
    surely = planted | split_by_a_threshold(X, present, intercept) | split_by_signs(X, present)
    if np.any(surely & ~called):
        return f"separated columns {labels[surely & ~called]} are missed"
    n_others = len(present) - 1
    most_rows = MOST_MARGINS // n_others
    whole = len(X) <= most_rows
    if X.shape[1] * n_others > MOST_PARAMETERS or not (whole or np.any(called & ~surely)):
        return None
    # A column that some of the rows determine is determined by all of them.
    rows = slice(None) if whole else np.argsort(-misfit)[:most_rows]
    possibly = split_by_a_programme(X[rows], present[:, rows], intercept)
    if possibly is not None and np.any(called & ~possibly):
        return f"columns {labels[called & ~possibly]} are called separated, but are not"
    if possibly is not None and whole and np.any(possibly & ~called):
        return f"separated columns {labels[possibly & ~called]} are missed"
    return None

"""Judge which columns are called aliased.

A column x is aliased if it is a combination sum c_j x_j of the earlier columns that were kept, to
within a small multiple of eps * (|x| + sum |c_j x_j|).
"""

import numpy as np
from scipy.linalg import qr

from .optimum import EPS, solve

# Between these multiples, either answer is right.
SURELY_ALIASED = 1
SURELY_NOT = 300


def misfit(x, earlier, R):
    """What `earlier`, whose triangular factor is R, leaves of x, and each row's rounding error."""
    Q = solve(R, earlier.T, "T")
    c, rest = np.zeros(len(R), np.longdouble), x
    for _ in range(12):  # iterative refinement, which is slow beside raw powers of years
        c += solve(R, Q @ rest)
        involved = np.flatnonzero(c)
        rest = (x - earlier[:, involved] @ c[involved]).astype(float)
    return np.abs(rest), EPS * (np.abs(x) + np.abs(earlier) @ np.abs(c.astype(float)))


def aliasing_fault(X, aliased, labels):
    """`X` has the unpenalised columns, any intercept first; `labels` name them in the message."""
    kept = X[:, ~aliased]
    R, lengths = qr(kept, mode="raw")[1], np.linalg.norm(kept, axis=0)
    for j, x in enumerate(X.T):
        k = np.count_nonzero(~aliased[:j])
        if not x.any() or k == len(X) or k == 0:
            if aliased[j] != (not x.any() or k > 0):
                return f"column {labels[j]} is {'' if aliased[j] else 'not '}called aliased"
            continue
        if not R[k - 1, k - 1]:
            return None  # a column that was rightly or wrongly kept leaves the rest undecided
        if not aliased[j]:
            terms = lengths[k] + lengths[:k] @ np.abs(solve(R[:k, :k], R[:k, k]))
            if abs(R[k, k]) > SURELY_NOT * EPS * terms:
                continue
        rest, rounding = misfit(x, kept[:, :k], R[:k, :k])
        multiple = np.linalg.norm(rest) / np.linalg.norm(rounding)
        if aliased[j] and multiple > SURELY_NOT:
            return f"column {labels[j]} is called aliased, at {multiple:.1e} times its rounding"
        # Row by row, so that a few huge values do not excuse the rest.
        allowed = SURELY_ALIASED * np.maximum(rounding, np.median(rounding[x != 0]))
        if not aliased[j] and np.all(rest <= allowed):
            return f"column {labels[j]} is not called aliased"
    return None

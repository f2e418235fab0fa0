"""Columns as real tables have them.

Each kind returns at most `p` columns, and as many well-scaled ones on which the response depends.
"""

import numpy as np
from scipy.interpolate import BSpline

CODES = [999, 9999, -9999, 99_999, -99_999, 999_999, 9_999_999, -9_999_999, 99_999_999, 1e8]


def measurements(dice, n, p):
    X = dice.normal(size=(n, p))
    if dice.has("correlated", 0.3):
        X = X[:, :1] + dice.log_uniform(1e-3, 1) * X
    signal = X.copy()
    if dice.has("heavy tails", 0.2):
        X *= np.exp(dice.normal(0, dice.uniform(0.5, 3), (n, p)))
        X = np.abs(X) if dice.random() < 0.5 else X
        signal = X.copy() if dice.random() < 0.5 else np.arcsinh(X)
    if dice.has("mostly zero", 0.2):
        zero = dice.random((n, p)) > dice.log_uniform(0.03, 0.6)
        X[zero] = signal[zero] = 0
    if dice.has("rare levels", 0.2):
        width = (p + 1) // 2
        levels = dice.random((n, width)) < dice.log_uniform(1.5 / n, 0.5, width)
        X[:, :width] = signal[:, :width] = levels
    return X, signal


def spline(dice, n, p):
    """A B-spline basis on even knots, whose outer columns hold few rows and some tiny values."""
    p = dice.integers(2, min(p, 12) + 1)
    degree = min(p, 3)
    x = dice.normal(size=n) if dice.random() < 0.7 else dice.exponential(size=n)
    knots = np.pad(np.linspace(x.min(), x.max() + 1e-9, p + 2 - degree), degree, mode="edge")
    X = BSpline.design_matrix(x, knots, degree).toarray()[:, 1:]
    return X, np.column_stack([x, X[:, 1:]])


def polynomial(dice, n, p):
    powers = np.arange(1, dice.integers(2, min(p, 7) + 1) + 1)
    x = dice.random((n, 1))
    return (x * dice.choice([1, 100])) ** powers, (2 * x - 1) ** powers


def raw_years(dice, n, p):
    powers = np.arange(1, dice.integers(2, min(p, 4) + 1) + 1)
    span = dice.count(10, 70)
    age = dice.integers(span + 1, size=(n, 1))
    return (2020.0 - age) ** powers, (2 * age / span - 1) ** powers


def zipf_levels(dice, n, n_levels):
    shares = np.arange(1, n_levels + 1) ** -dice.uniform(0.8, 2.5)
    return dice.choice(n_levels, (n, 1), p=shares / shares.sum())


def zipf_factor(dice, n, p):
    """Indicators of all levels but one, which may be the commonest or a rare one."""
    X = 1.0 * (zipf_levels(dice, n, p + 1) == dice.permutation(p + 1)[:p])
    return X, X


def nested_factors(dice, n, p):
    """Regions and their towns, so that some indicators are sums of others."""
    n_regions = max(p // 4, 1)
    town = zipf_levels(dice, n, p - n_regions + 1)
    region = town % (n_regions + 1)
    X = 1.0 * np.c_[region == np.arange(1, n_regions + 1), town == np.arange(1, p - n_regions + 1)]
    return X, X


def near_copies(dice, n, p):
    """Two columns that agree in 5 to 12 digits, with the signal in their difference."""
    digits = dice.uniform(5, 12)
    dice.traits.append(f"{digits:.0f} digits")
    first = dice.normal(size=n) if dice.random() < 0.5 else dice.uniform(1, 1.2, n)
    difference = dice.exponential(size=n) - dice.integers(2)
    X = np.column_stack([first, first + difference * 10**-digits])
    return X * dice.choice([1, 10**digits]), np.column_stack([first, difference])


KINDS = {
    "spline": spline,
    "polynomial": polynomial,
    "raw years": raw_years,
    "Zipf factor": zipf_factor,
    "nested factors": nested_factors,
    "near-copies": near_copies,
}


def draw_columns(dice, n, p):
    """`p` columns of several kinds, and the signal behind them."""
    blocks = []
    for name in dice.permutation(list(KINDS)).tolist():
        if p >= 2 and dice.has_dirty(name, 0.13):
            blocks.append(KINDS[name](dice, n, dice.integers(max(p // 2, 2), p + 1)))
            p -= blocks[-1][0].shape[1]
    blocks.insert(dice.integers(len(blocks) + 1), measurements(dice, n, p))
    return map(np.hstack, zip(*blocks, strict=True))


def add_codes(dice, X):
    """Put codes for a missing value in a few cells or many, and sometimes several in a row."""
    n, p = X.shape
    cells = dice.count(1, 20) if dice.random() < 0.6 else dice.count(1, n // 5)
    dice.traits.append(f"{cells} cells")
    rows = dice.integers(n, size=cells)
    if dice.has("several codes in a row", 0.3):
        rows = dice.choice(rows[: cells // 3 + 1], cells)
    columns = dice.choice(dice.permutation(p)[: dice.choice([1, 3, p, p])], cells)
    code_of_column = dice.choice(dice.choice(CODES, dice.choice([1, 1, 3])), p)
    X[rows, columns] = code_of_column[columns]

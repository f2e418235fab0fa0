"""Ordinal and matched problems, and those whose y has a share of each class."""

import numpy as np
from scipy.special import softmax

from .case import Case
from .columns import draw_columns
from .generator import (
    draw_entry,
    draw_penalty,
    draw_shape,
    draw_units,
    draw_weights,
    draw_y,
    plant_separation,
)

MOST_ROWS = 30_000  # for the twins' sake
MOST_RECURSION = 3e7  # a set's rows, times its events, times the entries of a Hessian


def draw_latent(dice, signal):
    """Log-odds, and the logistic noise that is added to them."""
    strength = dice.log_uniform(0.1, 4)
    if dice.has("near separation", 0.1):
        strength = dice.log_uniform(5, 300)
    elif dice.has("separated", 0.04):
        strength = 1e9
    eta = signal / (signal.std(axis=0) + 0.1) @ dice.normal(size=signal.shape[1])
    return strength * (eta - eta.mean()) / (eta.std() + 1e-100) + dice.logistic(size=len(eta))


def finish(dice, case, entries):
    """Spoil the columns, and choose a penalty and an entry point."""
    n, p = case.X.shape
    if dice.has("offset", 0.15):
        shape = case.y.shape if case.y.ndim == 2 else n
        case.options["offset"] = dice.normal(dice.normal(0, 5), dice.log_uniform(0.1, 5), shape)
    draw_units(dice, case)
    if dice.random() < 0.1 * dice.dirt:
        plant_separation(dice, case)
    if p and dice.random() < (0.5 if p < n else 0.95):
        draw_penalty(dice, case)
    draw_entry(dice, case, entries)
    return case


def ordinal(dice, size):
    n, p, _ = draw_shape(dice, size)
    X, signal = draw_columns(dice, n := min(n, MOST_ROWS), p)
    count = dice.count(2, min(n // 2, 200 if dice.has("many classes", 0.1) else 8))
    shares = dice.log_uniform(1e-4 if dice.has_dirty("rare classes", 0.4) else 0.2, 1, count)
    sizes = 1 + dice.multinomial(n - count, shares / shares.sum())
    y = np.repeat(np.arange(count), sizes)[draw_latent(dice, signal).argsort().argsort()]
    case = Case(X, y, {"ordinal": True}, traits=dice.traits)
    if dice.has("weights", 0.3):
        case.options["weights"] = draw_weights(dice, y)
    return finish(dice, case, ["fit", "warm start", "path", "cross_validate", "infer", "dask"])


def matched(dice, size):
    n, p, _ = draw_shape(dice, size)
    X, signal = draw_columns(dice, n := min(n, MOST_ROWS), p)
    largest = np.clip(MOST_RECURSION / n / (p + 1) ** 2, 3, min(n, 300))
    typical = dice.count(2, largest if dice.has("large sets", 0.2) else min(largest, 8))
    sets = np.arange(n) // typical
    if dice.has("unequal sets", 0.6):
        sets = dice.integers(sets[-1] + 1, size=n)
    latent, y = draw_latent(dice, signal), np.zeros(n, int)
    if dice.has("one event", 0.5):
        order = np.lexsort((-latent, sets))
        y[order[np.diff(sets[order], prepend=-1) > 0]] = 1
    else:
        y[latent + dice.normal(0, dice.uniform(0, 3), n)[sets] > 0] = 1
    sets[:2], y[:2] = sets[0], (1, 0) if latent[0] > latent[1] else (0, 1)
    case = Case(X, y, {"matched": sets}, traits=dice.traits)
    if dice.has("weights", 0.3):
        weights = draw_weights(dice, np.arange(n) == sets[0])
        case.options["weights"] = weights[sets]
    return finish(dice, case, ["fit", "warm start", "path", "infer"])


def shares(dice, size):
    n, p, n_classes = draw_shape(dice, size)
    X, signal = draw_columns(dice, n, p)
    marks = np.eye(count := max(n_classes, 3))[draw_y(dice, signal, count)]
    blur = softmax(dice.log_uniform(0.1, 30) * marks + dice.normal(size=marks.shape), axis=1)
    dice.traits.append("shares")
    if dice.has("counts", 0.5):
        y = marks + dice.multinomial(dice.log_uniform(0.5, 100, n).astype(int), blur)
    else:
        y = np.where(dice.random((n, 1)) < dice.random(), blur, marks)
    case = Case(X, y, traits=dice.traits)
    if dice.has("weights", 0.3):
        case.options["weights"] = draw_weights(dice, marks.argmax(axis=1))
    return finish(dice, case, ["fit", "warm start", "path", "cross_validate", "infer", "dask"])

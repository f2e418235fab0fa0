"""Draw the parts of a problem."""

import numpy as np
from datasets import STORAGES, draw_labels
from scipy.special import expit

from .case import Case
from .columns import add_codes, draw_columns

#: The chance of each range of rows and columns: (least n, most n, least p, most p).
SHAPES = {
    "small": {
        (5, 400, 1, 13): 73,
        (300, 4000, 2, 40): 16,
        (20, 1000, 30, 300): 3,
        (5, 60, 20, 300): 6,
        (5, 2000, 0, 0): 2,
    },
    "medium": {
        (5000, 12_000, 2, 50): 72,
        (5000, 8000, 50, 150): 3,
        (12_000, 50_000, 2, 60): 19,
        (50_000, 150_000, 2, 20): 4.5,
        (150_000, 500_000, 2, 8): 1.5,
    },
    "broad": {(200, 3000, 100, 400): 1},  # enough columns for a fit to iterate on a coarse copy
}
DIRT = {"small": 0.3, "medium": 1.0, "broad": 1.0}  # multiplies the chance of each dirty trait
MOST_PARAMETERS = 400
MOST_WORK = 1_500_000  # rows times parameters, for many classes or many strengths


def draw_shape(dice, size):
    n_low, n_high, p_low, p_high = dice.pick(SHAPES[size])
    n, p = dice.count(n_low, n_high), p_high and dice.count(p_low, p_high)
    most = np.clip(min(n // 2, min(MOST_PARAMETERS, MOST_WORK // n) // (p + 1)), 2, 30)
    return n, p, 2 if dice.random() < 0.6 else dice.count(min(3, most), most)


def draw_y(dice, signal, n_classes):
    strength = dice.log_uniform(0.1, 4)
    if dice.has("near separation", 0.1):
        strength = dice.log_uniform(5, 300)
    elif dice.has("separated", 0.04):
        strength = 1e9
    bias = dice.normal(0, 3, n_classes) if dice.has("imbalanced", 0.2) else np.zeros(n_classes)
    if dice.has_dirty("rare events", 0.15):
        bias[-1] = bias.max() - np.log(len(signal) / dice.log_uniform(3, 100))
    return draw_labels(dice, signal / (signal.std(axis=0) + 0.1), n_classes, strength, bias)


def draw_weights(dice, y):
    n = len(y)
    spread = dice.log_uniform(1.5, 1e3)
    weights = dice.log_uniform(1 / spread, spread, n) * dice.log_uniform(1e-3, 1e3)
    if dice.has_dirty("very uneven", 0.4):
        weights[dice.integers(n, size=dice.count(1, n))] *= dice.log_uniform(1e2, 1e6)
    spare = np.setdiff1d(np.arange(n), np.unique(y, return_index=True)[1])
    weights[spare[dice.random(len(spare)) < dice.choice([0, 0.2])]] = 0
    return weights


def draw_response(dice, case, n_classes):
    (n, p), options = case.X.shape, case.options
    if dice.has("sorted", 0.2):
        order = np.argsort(case.y, kind="stable")
        case.X, case.y = case.X[order], case.y[order]
    if dice.has("weights", 0.3):
        options["weights"] = draw_weights(dice, case.y)
    if n_classes == 2 and dice.has("trials", 0.12):
        trials = options["trials"] = dice.log_uniform(1, 500, n).astype(int)
        successes = dice.binomial(trials, expit((2 * case.y - 1) * dice.log_uniform(0.1, 30)))
        case.y = np.clip(successes, case.y, trials - 1 + case.y)
    elif n_classes == 2 and dice.has("proportions", 0.06):
        case.y = np.abs(case.y - dice.uniform(0, 0.5, n) * (dice.random(n) < 0.7))
    if dice.has("offset", 0.15):
        shape = n if n_classes == 2 else (n, n_classes)
        options["offset"] = dice.normal(dice.normal(0, 5), dice.log_uniform(0.1, 5), shape)
    if p and dice.has("no intercept", 0.1):
        options["intercept"] = False


def draw_units(dice, case):
    """Scale, shift, spoil and store the columns."""
    X, (n, p) = case.X, case.X.shape
    single = dice.random() < 0.2
    case.storage = dice.pick(dict(zip(STORAGES, [50, 20, 12, 12, 3, 3], strict=True)))
    if dice.has("shifted", 0.2):
        far = case.storage in "CF" and not single and case.intercept
        X += dice.log_uniform(1, 1e6 if far else 1e2, p) * dice.choice([-1, 0, 1], p)
    coded = p and dice.has_dirty("codes", 0.4)
    if dice.has("scaled", 0.3):
        spread = dice.log_uniform(10, 1e2 if coded else 1e6)
        X *= dice.log_uniform(1 / spread, spread, p)
    if coded:
        add_codes(dice, X)
    if p > 1 and dice.has("copied column", 0.06):
        source, copy = dice.choice(p, 2, replace=False)
        X[:, copy] = X[:, source] * dice.choice([1, -1, 4])
    if p > 2 and dice.has("sum of columns", 0.04):
        first, second, total = dice.choice(p, 3, replace=False)
        X[:, total] = X[:, first] + 0.3 * X[:, second]
    if p > 2 and dice.has("full one-hot", 0.05):
        X[:, -3:] = dice.integers(3, size=(n, 1)) == np.arange(3)
    if p and dice.has("constant column", 0.04):
        X[:, dice.integers(p)] = dice.choice([0, 1, 0.1])
    case.X = X.astype(np.float32 if single else np.float64)


def plant_separation(dice, case):
    """Make a column, or the difference of two, positive in some rows of one class and else 0."""
    X, (n, p), counts = case.X, case.X.shape, case.counts
    pure = (counts[:, dice.integers(counts.shape[1])] > 0) & (np.count_nonzero(counts, axis=1) == 1)
    if p < 2 or not pure.any():
        return
    rows = dice.choice(np.flatnonzero(pure), dice.count(1, pure.sum()))
    first, second = dice.choice(p, 2, replace=False)
    if dice.has("separated by a skewed column", 0.5):
        X[:, first] = 0
        X[rows, first] = dice.lognormal(0, dice.uniform(0, 4), len(rows))
        case.planted = [first]
    else:
        dice.traits.append("separated by a difference")
        X[:, first] = X[:, second] = dice.integers(1000, size=n)
        X[rows, first] += dice.integers(1, 10, len(rows))
        case.planted = [first, second]


def draw_penalty(dice, case):
    options, p, counts = case.options, case.X.shape[1], case.counts
    X, totals = case.X.astype(float), counts.sum(axis=1)
    spread = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
    varies = np.ptp(X[totals > 0], axis=0).all()
    if varies and dice.has("standardize", 0.2):
        options["standardize"] = True
        X /= spread
    kind = dice.pick({"l2": 50, "l1": 30, "both": 15, "bounds": 5})
    if kind in ("l2", "both"):
        options["l2"] = dice.log_uniform(1e-8, 1e6) if dice.random() < 0.6 else 1.0
    if kind in ("l1", "both"):
        residual = counts - np.outer(totals, counts.sum(axis=0) / totals.sum())
        slopes = np.abs(X.T @ residual).max(axis=1)
        typical = dice.choice([slopes.max(), np.median(slopes)]) if varies else totals.mean()
        l1 = max(typical, 1e-6 * totals.mean()) * dice.log_uniform(1e-4, 1.5)
        options["l1"] = l1 if dice.random() < 0.8 else 1.0
    if dice.has("penalty factors", 0.2):
        options["penalty_factor"] = dice.log_uniform(0.1, 10, p) * (dice.random(p) > 0.15)
    if dice.has("bounds", 1 if kind == "bounds" else 0.12):
        lower = dice.choice([-np.inf, -0.5, 0, 0.05], p, p=[0.4, 0.25, 0.3, 0.05]) / spread
        upper = dice.choice([np.inf, 0.5, 0.05, 0], p, p=[0.5, 0.3, 0.1, 0.1]) / spread
        options["bounds"] = lower, np.maximum(lower, upper)


def draw_entry(dice, case, among=None, suits_dask=False):
    """Choose among the entry points that take this problem, or `among` only some."""
    keys, (n, p) = case.options.keys(), case.X.shape
    penalised = bool(keys & {"l1", "l2"})
    labelled = not {"trials", "proportions", "shares"} & set(dice.traits)
    plain = labelled and keys <= {"l1", "l2", "weights", "intercept"}
    common = np.count_nonzero(case.counts, axis=0).min() >= 30  # so every fold has every class
    n_parameters = (p + 1) * (case.counts.shape[1] - 1)
    most_strengths = min(6 * MOST_WORK // n, 4 * MOST_PARAMETERS) // n_parameters
    chances = {
        "fit": 60,
        "warm start": 10,
        "path": 18 * (penalised and most_strengths >= 3),
        "cross_validate": 5 * (penalised and most_strengths >= 9 and common),
        "infer": 20 * (not keys & {"l1", "l2", "bounds", "weights"}),
        "fit_many": 4,
        "estimator": 12 * (penalised and plain and case.X.dtype == float),
        "dask": 3 * ((suits_dask or case.storage in "CF") and p > 0),
    }
    case.entry = dice.pick({name: chances[name] for name in among or chances})
    if case.entry in ("path", "cross_validate"):
        l1, l2 = case.options.pop("l1", 0), case.options.pop("l2", 0)
        case.entry_options = {
            "l1_ratio": dice.uniform(0.05, 0.95) if l1 and l2 else float(l1 > 0),
            "n_strengths": min(dice.count(3, 100), most_strengths),
            "min_ratio": dice.log_uniform(1e-8 if n > 10 * p else 1e-3, 1e-2),
        }
    elif case.entry == "warm start":
        case.entry_options = {"l2": dice.log_uniform(1e-3, 1e4), "clip": dice.choice([0, 0.02])}
    elif case.entry == "dask":
        case.entry_options = {"n_partitions": dice.count(1, 5)}
    if case.entry != "estimator":
        case.options["n_threads"] = dice.pick({1: 2, 2: 1, 3: 1})


def float_array(dice, size):
    n, p, n_classes = draw_shape(dice, size)
    X, signal = draw_columns(dice, n, p)
    case = Case(X, draw_y(dice, signal, n_classes), traits=dice.traits)
    draw_response(dice, case, n_classes)
    draw_units(dice, case)
    if dice.random() < 0.1 * dice.dirt:
        plant_separation(dice, case)
    if p and dice.random() < (0.65 if p < n else 0.95):
        draw_penalty(dice, case)
    draw_entry(dice, case)
    return case

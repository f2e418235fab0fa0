"""Random studies with dirty columns, and each column's result from its own `infer`."""

import warnings
from typing import NamedTuple

import numpy as np
from fuzz.dice import Dice
from scipy.special import expit

import logreg_fast as lf


class Study(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    covariates: np.ndarray
    options: dict


def clean_study(n=600, p=12, k=3, seed=0):
    rng = np.random.default_rng(seed)
    X, Z = rng.binomial(2, rng.uniform(0.1, 0.5, p), (n, p)), rng.normal(size=(n, k))
    y = rng.random(n) < expit(Z.sum(axis=1) / 2 + X[:, 0] - 1)
    return Study(X.astype(np.int8), y, Z, {})


def carriers(dice, n, count):
    return 1.0 * (dice.permutation(n) < count)


COLUMNS = {
    "common": lambda d, y, Z: 1.0 * d.binomial(2, d.uniform(0.05, 0.5), len(y)),
    "rare": lambda d, y, Z: carriers(d, len(y), d.count(1, 12)),
    "rare, flipped": lambda d, y, Z: 2 - carriers(d, len(y), d.count(1, 12)),
    "rare dosages": lambda d, y, Z: carriers(d, len(y), 8) * d.normal(size=len(y)),
    "strong": lambda d, y, Z: y * d.uniform(1, 4) + d.normal(size=len(y)),
    "heavy tails": lambda d, y, Z: d.standard_cauchy(len(y)),
    "a code": lambda d, y, Z: d.normal(size=len(y)) + 9999999 * carriers(d, len(y), 2),
    "offset": lambda d, y, Z: d.normal(size=len(y)) + d.log_uniform(1e3, 1e10),
    "units": lambda d, y, Z: d.normal(size=len(y)) * d.log_uniform(1e-60, 1e60),
    "constant": lambda d, y, Z: np.full(len(y), d.choice([0, 2, 0.1])),
    "aliased": lambda d, y, Z: Z @ d.integers(1, 4, Z.shape[1]),
    "nearly aliased": lambda d, y, Z: Z[:, :1].sum(1) + d.normal(0, d.log_uniform(1e-6, 1), len(y)),
    "separating": lambda d, y, Z: d.choice([-1, 1]) * (y + d.uniform(0, 0.5, len(y))),
    "only in cases": lambda d, y, Z: y * (d.random(len(y)) < 0.3),
    "separating with a covariate": lambda d, y, Z: 1.0 * y + 3 * Z[:, :1].sum(1),
}


def dirty_study(seed, most_rows=700, n_columns=10):
    dice = Dice([seed, 18], 1)
    n, k = dice.count(60, most_rows), dice.integers(5)
    Z, options = dice.normal(size=(n, k)), {}
    eta = Z @ dice.normal(0, 0.7, k) - 2 * dice.has("rare events", 0.3)
    if dice.has("offset", 0.25):
        options["offset"] = dice.normal(size=n)
    if dice.has("weights", 0.25):
        options["weights"] = dice.integers(0, 4, n)
    if dice.has("trials", 0.2):
        options["trials"] = dice.integers(0, 4, n)
    y = dice.binomial(options.get("trials", 1), expit(eta + options.get("offset", 0)))
    kinds = dice.choice(list(COLUMNS), n_columns)
    X = np.column_stack([COLUMNS[kind](dice, y > 0, Z) for kind in kinds])
    X[dice.random(X.shape) < dice.choice([0, 0, 0.02, 0.3], n_columns)] = np.nan
    if dice.has("no intercept", 0.15):
        options["intercept"] = False
    elif dice.has("timestamp", 0.2):
        Z = np.column_stack([Z, 1.7e9 + dice.normal(0, 100, n)])
    if dice.has("small level", 0.3):  # it is often separated, or lost with the missing rows
        Z = np.column_stack([Z, carriers(dice, n, 3)])
    if dice.has("coded covariate", 0.1):
        Z = np.column_stack([Z, dice.normal(size=n) + 9999999 * carriers(dice, n, 2)])
    if dice.has("copied covariate", 0.15):
        Z = np.column_stack([Z, Z[:, :1]])
    return Study(X, y, Z, options)


def quietly(function, *args, **options):
    with warnings.catch_warnings():
        for category in lf.AliasingWarning, lf.SeparationWarning:
            warnings.simplefilter("ignore", category)
        return function(*args, **options)


def own_result(study, j, test, firth):
    """The fields of column j's row in the scan, from `infer` on the rows that it has."""
    rows = ~np.isnan(study.X[:, j])
    x, y, Z = study.X[rows, j], study.y[rows], study.covariates[rows]
    options = {k: v[rows] if np.ndim(v) else v for k, v in study.options.items()}
    intervals = "profile" if firth and test == "likelihood" else "wald"
    own = quietly(lf.infer, np.c_[Z, x], y, firth=firth, intervals=intervals, **options)
    fields = {"aliased": own.aliased[-1], "n_observations": own.n_observations}
    if test != "score":
        fields |= {k: getattr(own, k)[-1] for k in ("estimate", "std_error", "separated")}
    if test == "wald" or firth or own.aliased[-1]:
        return fields | {"p_value": own.p_value[-1]}
    null = quietly(lf.infer, Z, y, **options)
    if test == "likelihood":
        return fields | {"statistic": 2 * (own.log_likelihood - null.log_likelihood)}
    return fields | score_statistic(null, x, y, Z, options)


def score_statistic(null, x, y, Z, options):
    """The squared sum of the residuals along x's residual on the covariates, over its variance."""
    others, event = null.model.predict_proba(Z, offset=options.get("offset")).T
    trials, weights = options.get("trials", 1), options.get("weights", 1)
    roots = np.sqrt(weights * trials * others * event * (others * event > 1e-16))
    residuals = weights * (y * others - (trials - y) * event) * (roots > 0)
    if options.get("intercept", True):
        Z, x = np.c_[np.ones(len(x)), Z - np.median(Z, axis=0)], x - np.median(x)
    Z = Z / np.maximum(np.linalg.norm(Z * roots[:, None], axis=0), 1e-300) * (roots > 0)[:, None]
    z = x - Z @ np.linalg.lstsq(Z * roots[:, None], x * roots, rcond=1e-12)[0]
    if np.linalg.norm(z * roots) <= 1e-11 * np.linalg.norm(x * roots):
        return {"statistic": np.nan, "separated": True}  # only separated rows set it apart
    return {"statistic": (z @ residuals) ** 2 / np.sum((z * roots) ** 2)}


def assert_equals_infer(study, test="wald", firth=False, X=None):
    """To 1e-5. An estimate or statistic of next to nothing is measured in standard errors."""
    options = {"covariates": study.covariates, "test": test, "firth": firth} | study.options
    result = quietly(lf.scan, study.X if X is None else X, study.y, **options)
    for j in range(study.X.shape[1]):
        expected = own_result(study, j, test, firth)
        floors = {"estimate": 1e-8 * np.nan_to_num(expected.get("std_error", 0)), "statistic": 1e-9}
        for name, value in expected.items():
            found, floor = float(getattr(result, name)[j]), floors.get(name, 0)
            rtol = 1e-5 * (max(1, result.statistic[j]) if name == "p_value" else 1)
            np.testing.assert_allclose(found, value, rtol, floor, err_msg=f"{name}, column {j}")
    return result

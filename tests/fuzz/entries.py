"""Put a problem to one of the library's entry points.

Each returns its models, each with the strengths, if not the case's own, at which it was fitted.
"""

import warnings
from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

import numpy as np

import logreg_fast as lf


def fit(case):
    return [(case.put_to(lf.fit), {})]


def warm_start(case, l2, clip):
    """Start from a fit at another strength, to columns that may have lost their extremes."""
    X = np.clip(case.X, *np.quantile(case.X, [clip, 1 - clip], axis=0)) if case.X.size else case.X
    start = lf.fit(X, case.y, **case.options | {"l2": l2, "standardize": False})
    return [(case.put_to(lf.fit, start=start), {})]


def points_of(path):
    return [
        (model, {"l1": strength * path.l1_ratio, "l2": strength * (1 - path.l1_ratio)})
        for model, strength in zip(path, path.strengths, strict=True)
    ]


def path(case, **grid):
    return points_of(case.put_to(lf.path, **grid))


def cross_validate(case, **grid):
    return points_of(case.put_to(lf.cross_validate, folds=2, **grid).path)


def infer(case):
    return [(case.put_to(lf.infer).model, {})]


def fit_many(case):
    groups = np.zeros(len(case.y), int)
    return [(case.put_to(lf.fit_many, groups=groups)[0], {})]


def estimator(case):
    l1, l2 = case.options.get("l1", 0), case.options.get("l2", 0)
    found = lf.LogisticRegression(
        alpha=l1 + l2, l1_ratio=l1 / (l1 + l2), fit_intercept=case.intercept
    )
    with warnings.catch_warnings(record=True, action="always") as caught:
        found.fit(case.stored, case.y, case.options.get("weights"))
    unmarked = np.zeros(found.coef_.shape, bool)
    model = SimpleNamespace(coef=found.coef_, intercept=found.intercept_, n_iter=found.n_iter_[0])
    model.converged, model.log_likelihood = not caught, None
    model.aliased = model.separated = unmarked
    return [(model, {})]


def dask(case, n_partitions):
    import dask.array

    if case.storage == "pandas":
        X = import_module("dask.dataframe").from_pandas(case.stored, n_partitions)
    else:
        X = dask.array.from_array(case.stored, chunks=(-(-len(case.X) // n_partitions), -1))
    with dask.config.set(scheduler="synchronous"):
        try:
            return [(replace(case, container=X).put_to(lf.fit), {})]
        except TypeError as error:
            if "separation" in str(error):  # a documented limit: some cases need X in memory
                return []
            raise


ENTRIES = {
    "fit": fit,
    "warm start": warm_start,
    "path": path,
    "cross_validate": cross_validate,
    "infer": infer,
    "fit_many": fit_many,
    "estimator": estimator,
    "dask": dask,
}


def fits(case):
    """The library's answers. Any warning is an error, unless the models say the same thing."""
    with warnings.catch_warnings(action="error"):
        for category in (lf.AliasingWarning, lf.SeparationWarning, lf.ConvergenceWarning):
            warnings.simplefilter("ignore", category)
        return ENTRIES[case.entry](case, **case.entry_options)

"""Each way to fit one model, as a function with `fit`'s arguments that returns the model."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import reference

import logreg_fast as lf


def as_strengths(l1=0, l2=0, **options):
    return options | {"strengths": [l1 + l2], "l1_ratio": l1 and l1 / (l1 + l2)}


def partitioned(X):
    if isinstance(X, pd.DataFrame):
        return dd.from_pandas(X, 3, sort=False)
    return da.from_array(X, (len(X) // 3 + 1, *X.shape[1:]))


def fit_by_estimator(make, X, y, weights=None, **penalty):
    options = as_strengths(**penalty)
    fitted = make(options["strengths"][0], options["l1_ratio"]).fit(X, y, weights)
    return reference.Model(fitted.coef_[0], fitted.intercept_[0])


IN_MEMORY = {
    "fit": lf.fit,
    "infer": lambda X, y, **options: lf.infer(X, y, **options).model,
    "path": lambda X, y, **options: lf.path(X, y, **as_strengths(**options))[0],
    "cross_validate": lambda X, y, **o: lf.cross_validate(X, y, **as_strengths(**o)).best,
    "batch": lambda X, y, **options: lf.fit_many(X, [y, y], **options)[1],
    "groups": lambda X, y, **options: lf.fit_many(X, y, groups=np.zeros(len(y)), **options)[0],
}
DASK = {
    f"dask {name}": lambda X, y, call=IN_MEMORY[name], **o: call(partitioned(X), y, **o)
    for name in ("fit", "infer", "path")
}
ESTIMATORS = {
    "estimator": lambda *data, **options: fit_by_estimator(
        lambda alpha, ratio: lf.LogisticRegression(alpha=alpha, l1_ratio=ratio), *data, **options
    ),
    "searching estimator": lambda *data, **options: fit_by_estimator(
        lambda alpha, ratio: lf.LogisticRegressionCV(alphas=[alpha], l1_ratios=[ratio]),
        *data,
        **options,
    ),
}


def each_call(*, but=()):
    """Parametrise `call`, leaving out those whose names have any of the words in `but`."""
    calls = IN_MEMORY | DASK | ESTIMATORS
    kept = {name: call for name, call in calls.items() if not set(but) & set(name.split())}
    return pytest.mark.parametrize("call", kept.values(), ids=kept)

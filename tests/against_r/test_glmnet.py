"""Ridge, lasso, elastic net and bounds, from R's glmnet."""

import numpy as np
import pytest
from against_r.stored import SETTINGS, R, X, coefficients, columns
from datasets import dense_and_sparse
from numpy.testing import assert_allclose, assert_array_equal

import logreg_fast as lf

SHAPED = {
    "penalty_factor": SETTINGS["f"] / SETTINGS["f"].mean(),
    "bounds": (SETTINGS["lower"], SETTINGS["upper"]),
}
CASES = {
    "lasso": (1, columns(y="y")),
    "ridge": (0, columns(y="y")),
    "bounded_net": (SETTINGS["r"], columns(y="y") | SHAPED),
    "counts": (SETTINGS["r"], columns(y="k", trials="m", weights="w", offset="o")),
    "multinomial_ridge": (0, columns(y="labels")),
    "multinomial_net": (SETTINGS["r"], columns(y="labels", weights="w")),
}


@dense_and_sparse
@pytest.mark.parametrize("case", CASES)
def test_a_path_and_each_of_its_fits(case, store):
    ratio, options = CASES[case]
    weights = np.ones(len(X)) * options.get("weights", 1) * options.get("trials", 1)
    strengths, expected = weights.sum() * SETTINGS["s"], np.array(R["glmnet"][case])
    options = options | {"tol": 1e-14}
    path = lf.path(store(X), strengths=strengths, l1_ratio=ratio, **options)
    fits = [lf.fit(store(X), l1=s * ratio, l2=s * (1 - ratio), **options) for s in strengths]
    for models in path, fits:
        assert_allclose(coefficients(*models), expected, atol=1e-6)
        assert_array_equal(coefficients(*models) == 0, expected == 0)

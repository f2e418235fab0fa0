"""What it takes to compare the estimators with scikit-learn's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import logreg_fast as lf

METHODS = ["decision_function", "predict_proba", "predict_log_proba", "predict"]
EXACT = {"solver": "newton-cholesky", "tol": 1e-12}
MODERN = {"scoring": "neg_log_loss", "l1_ratios": (0.0,)}

each_estimator = pytest.mark.parametrize("kind", [lf.LogisticRegression, lf.LogisticRegressionCV])


def assert_same_attributes(ours, theirs, tol):
    own, names = (
        {name for name in vars(model) if name.endswith("_") and name[0] != "_"}
        for model in (ours, theirs)
    )
    names.discard("solver_")
    assert own - names <= {"alpha_", "alphas_", "C_", "Cs_"}
    for name in names:
        mine, expected = np.asarray(getattr(ours, name)), np.asarray(getattr(theirs, name))
        assert (name, mine.shape, mine.dtype) == (name, expected.shape, expected.dtype)
        if name != "n_iter_":
            assert_allclose(mine, expected, rtol=tol, atol=tol, err_msg=name)

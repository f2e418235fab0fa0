"""What it takes to compare the estimators with the installed version of scikit-learn."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose

import logreg_fast as lf

METHODS = ["decision_function", "predict_proba", "predict_log_proba", "predict"]
EXACT = {"solver": "newton-cholesky", "tol": 1e-12}
MODERN = {"scoring": "neg_log_loss", "l1_ratios": (0.0,), "use_legacy_attributes": False}
VERSION = tuple(map(int, sklearn.__version__.split(".")[:2]))

each_estimator = pytest.mark.parametrize("kind", [lf.LogisticRegression, lf.LogisticRegressionCV])
recent = pytest.mark.skipif(VERSION < (1, 9), reason="compares with scikit-learn 1.9 or later")


def as_installed(options):
    """The options of scikit-learn 1.9, as a user of the installed version writes them."""
    if VERSION < (1, 10):
        return options
    renamed = {"C": "alpha", "Cs": "alphas"}
    kept = {k: v for k, v in options.items() if k not in (*renamed, "use_legacy_attributes")}
    return kept | {new: np.divide(1, options[k]) for k, new in renamed.items() if k in options}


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

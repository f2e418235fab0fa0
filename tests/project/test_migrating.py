"""Both sides of every row in docs/migrating.md are run, and must give the same numbers.

R's side is run by against_r/make.R, which stores each result under the code that gave it.
"""

import re
import warnings
from functools import partialmethod
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from against_r.stored import DATA, SETTINGS, R, X, coefficients
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import PredefinedSplit

import logreg_fast as lf

PAGE = (Path(__file__).parents[2] / "docs" / "migrating.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^## From (.*)\n((?:(?!## ).*\n)*)", PAGE, re.MULTILINE))


def pairs(section):
    """The other library's code beside ours."""
    for row in re.findall(r"^\| (`.*) \| (.*) \|$", section, re.MULTILINE):
        yield from zip(*(re.findall(r"`([^`]+)`", cell) for cell in row), strict=True)


def converged_estimator(solver="newton-cholesky", **options):
    return linear_model.LogisticRegression(solver=solver, tol=1e-12, max_iter=10**5, **options)


class ConvergedLogit(sm.Logit):
    fit_regularized = partialmethod(sm.Logit.fit_regularized, acc=1e-15)


class ConvergedGLM(sm.GLM):
    fit = partialmethod(sm.GLM.fit, tol=1e-13)

    def fit_regularized(self, **options):
        # From its own start, a coefficient that touches 0 on the way may be left there.
        start = self.fit().params
        return super().fit_regularized(start_params=start, cnvrg_tol=1e-8, maxiter=999, **options)


NAMES = {
    **DATA,
    **SETTINGS,
    "np": np,
    "lf": lf,
    "X": X,
    "data": pd.DataFrame(DATA),
    "Z": sm.add_constant(X),
    "n": len(X),
    "p": X.shape[1],
    "A": np.r_[0, [SETTINGS["a"]] * X.shape[1]],
    "folds": PredefinedSplit(DATA["foldid"]),
    "LogisticRegression": converged_estimator,
    "Logit": ConvergedLogit,
    "MNLogit": sm.MNLogit,
    "GLM": ConvergedGLM,
    "Binomial": sm.families.Binomial,
}
exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], NAMES)

# The first of these that a result has stands for it.
ATTRIBUTES = [("estimate", "std_error"), ("params", "bse"), ("margeff", "margeff_se")]


def numbers(value):
    if isinstance(value, lf.Model):
        return coefficients(value)
    if isinstance(value, lf.Path):
        return coefficients(*value)
    if isinstance(value, lf.CrossValidation):
        return coefficients(*value.path)
    if isinstance(value, linear_model.LogisticRegression):
        return np.c_[np.resize(value.intercept_, len(value.coef_)), value.coef_].ravel()
    for estimate, error in ATTRIBUTES:
        if hasattr(value, estimate):
            return np.r_[getattr(value, estimate), getattr(value, error)]
    return np.ravel(value)


def run(code, names):
    """The numbers from an expression, or from an assignment, which is added to `names`."""
    name, _, expression = code.rpartition(" = ")
    names[name] = eval(expression, names)
    return numbers(names[name])


def run_theirs(code, library, names):
    if library in ("R's glm", "glmnet"):
        return R["recipes"][code]
    with warnings.catch_warnings(action="ignore"):
        return run(code, names)


@pytest.mark.parametrize("library", SECTIONS)
def test_every_recipe(library, subtests):
    names, recipes = dict(NAMES), list(pairs(SECTIONS[library]))
    assert recipes
    for theirs, ours in recipes:
        with subtests.test(ours):
            assert_allclose(run(ours, names), run_theirs(theirs, library, names), 1e-5, 1e-7)

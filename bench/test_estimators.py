"""The scikit-learn estimators."""

import numpy as np
import pytest

import logreg_fast as lf

from .workloads import synthetic

pytest.importorskip("sklearn")
pytestmark = pytest.mark.benchmark(group="estimators")


@pytest.mark.parametrize(("n", "p"), [(200, 5), (200_000, 50)])
def test_fit(benchmark, n, p):
    problem = synthetic(n, p)
    estimator = benchmark(lf.LogisticRegression().fit, problem.X, problem.y)
    assert np.mean(estimator.predict(problem.X) == problem.y) > 0.7


def test_cross_validated_fit(benchmark):
    problem = synthetic(5000, 30, rho=0.5)
    estimator = benchmark(lf.LogisticRegressionCV().fit, problem.X, problem.y)
    assert np.mean(estimator.predict(problem.X) == problem.y) > 0.7


def test_predict_one_row(benchmark):
    problem = synthetic(200, 5)
    estimator = lf.LogisticRegression().fit(problem.X, problem.y)
    probabilities = benchmark(estimator.predict_proba, problem.X[:1])
    np.testing.assert_allclose(probabilities, estimator.predict_proba(problem.X)[:1], 1e-12)

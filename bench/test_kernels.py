"""The elementwise kernels, and one pass of each kind over the data."""

from itertools import cycle

import numpy as np
import pytest
from scipy.special import expit

import logreg_fast as lf

from .workloads import synthetic

DESIGNS = {
    "dense": {"n": 150_000, "p": 30},
    "float32": {"n": 150_000, "p": 30, "dtype": np.float32},
    "fortran": {"n": 150_000, "p": 30, "order": "F"},
    "sparse": {"n": 50_000, "p": 500, "density": 0.02},
    "multinomial": {"n": 30_000, "p": 30, "classes": 5},
}


@pytest.mark.benchmark(group="elementwise")
@pytest.mark.parametrize(
    ("kernel", "reference"),
    [(lf.sigmoid, expit), (lf.log1pexp, lambda z: np.logaddexp(0, z))],
    ids=["sigmoid", "log1pexp"],
)
def test_elementwise(benchmark, kernel, reference):
    z = np.random.default_rng(0).normal(scale=4, size=1_000_000)
    np.testing.assert_allclose(benchmark(kernel, z, out=np.empty_like(z)), reference(z), 1e-14)


@pytest.fixture(scope="module", params=DESIGNS)
def point(request):
    """A problem, its Objective, and coefficients at which to evaluate it."""
    problem = synthetic(**DESIGNS[request.param])
    objective = lf.Objective(problem.X, problem.y, l2=problem.l2)
    return problem, objective, np.random.default_rng(1).normal(scale=0.3, size=objective.size)


def at_new_points(benchmark, method, w, *arguments):
    """Time a method at two points in turn, so that no call can use what the last one found."""
    points = cycle([w, -w])
    benchmark(lambda: method(next(points), *arguments))


@pytest.mark.benchmark(group="loss_gradient")
def test_loss_gradient(benchmark, point):
    problem, objective, w = point
    at_new_points(benchmark, objective.loss_gradient, w)
    loss, _ = objective.loss_gradient(w)
    rows = w.reshape(-1, problem.X.shape[1] + 1)
    assert loss == pytest.approx(problem.objective((rows[:, 1:], rows[:, 0]))[0], rel=1e-10)


@pytest.mark.benchmark(group="hessian")
def test_hessian(benchmark, point):
    _, objective, w = point
    at_new_points(benchmark, objective.hessian, w)
    hessian = objective.hessian(w)
    assert w @ hessian @ w == pytest.approx(w @ objective.hessian_product(w, w), rel=1e-9)


@pytest.mark.benchmark(group="hessian_product")
def test_hessian_product(benchmark, point):
    _, objective, w = point
    at_new_points(benchmark, objective.hessian_product, w, w)
    product = objective.hessian_product(w, w)
    above, below = (objective.loss_gradient(w + step * w)[1] for step in (1e-5, -1e-5))
    assert w @ product == pytest.approx(w @ (above - below) / 2e-5, rel=1e-6)

"""The short cuts of wide lassos and of paths, none of which may change an answer."""

import fuzz
import numpy as np
import pytest
import reference
from checks import TOL, fit_to_optimum
from datasets import binary_and_multinomial, dense_and_sparse, synthetic
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import logreg_fast as lf
from logreg_fast._inputs.data import read_data
from logreg_fast._native import core
from logreg_fast._problem.design import Sparse
from logreg_fast._solving.gradients import Gradients
from logreg_fast._solving.working_set import WorkingSet


def assert_optimal(path, X, y, **options):
    for model, l1 in zip(path, path.strengths, strict=True):
        assert reference.kkt_violation(model, X, y, l1=l1, **options) <= TOL


@binary_and_multinomial
@dense_and_sparse
def test_a_wide_path_checks_several_strengths_in_a_pass(n_classes, store, monkeypatch):
    X, y = synthetic(40, 4000, n_classes, rho=0.5)
    offset = np.random.default_rng(0).normal(size=(40, n_classes) if n_classes > 2 else 40)
    counts, at = [], Gradients.residuals
    monkeypatch.setattr(Gradients, "residuals", lambda *a: counts.append(len(a[2])) or at(*a))
    path = lf.path(store(X), y, offset=offset, n_strengths=30, min_ratio=0.3)
    assert len(counts) < 15 and max(counts) > 2
    assert_optimal(path, X, y, offset=offset)


@binary_and_multinomial
@dense_and_sparse
def test_a_bound_on_a_gradient_holds_and_is_exact_where_that_is_known(n_classes, store):
    X, y = synthetic(30, 200, n_classes)
    data = read_data(store(X + 5), y, None, None, None, 1, None)
    gradients = Gradients(data, True)
    residuals = np.random.default_rng(0).normal(size=(6, data.layout.n_predictors, 30))
    exact = gradients.exact(residuals)
    for pair in zip(residuals[:3], exact, strict=False):
        gradients.remember(*pair)
    bounds = gradients.bounds(residuals)
    assert_allclose(bounds[:3], np.abs(exact[:3]), atol=1e-10)
    assert np.all(bounds[3:] >= np.abs(exact[3:]))


def test_a_column_that_was_not_foreseen_ends_such_a_run(monkeypatch):
    """The last column is unrelated to y, until the first has entered with its noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 600))
    y = X[:, 0] + 0.3 * rng.logistic(size=200) > 0
    X[:, -1] = 10 * (X[:, -1] - np.polyval(np.polyfit(y, X[:, -1], 1), y))
    X[:, 0] += X[:, -1] / 20
    refused, certify = [], WorkingSet.certify

    def spy(self, penalties, solutions):
        passed = list(certify(self, penalties, solutions))
        refused.append(len(solutions) - len(passed))
        return passed

    monkeypatch.setattr(WorkingSet, "certify", spy)
    path = lf.path(X, y, n_strengths=30, min_ratio=0.3)
    assert any(refused) and path[-1].coef[-1] < 0
    assert_optimal(path, X, y)


@pytest.mark.parametrize("spoil", ["nothing", "near copies", "huge", "tiny"])
def test_products_from_a_coarse_copy(spoil):
    X, y = synthetic(300, 700, rho=0.3, strength=2.0)
    scale = {"huge": 1e40, "tiny": 1e-40}.get(spoil, 1)
    if spoil == "near copies":
        X[:, 1:60:2] = X[:, :60:2] + 1e-3 * X[:, 1:60:2]
    fit_to_optimum(X * scale, y, reference.kkt_violation, l1=2 * scale)


def test_a_sampled_hessian_that_lacks_outliers_is_not_taken_again_and_again():
    X, y = synthetic(6000, 30, rho=0.5, strength=2.0)
    X[np.random.default_rng(1).random(X.shape) < 0.002] *= 30
    path = lf.path(X * np.geomspace(0.1, 1000, 30), y)
    assert path.n_iter.max() <= 8 and path.n_iter.sum() <= 220


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(("small", 17, "shares"), id="one step on curvature from other strengths"),
        pytest.param(("medium", 10761), id="a sweep frees a parameter in a flat direction"),
    ],
)
def test_a_lasso_does_not_stop_short(seed):
    assert fuzz.fault(fuzz.generate(*seed)) is None


@pytest.mark.parametrize("n_threads", [1, 2, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_threads_select_the_same_sparse_columns(n_threads, dtype):
    X = sparse.random_array((50, 20_000), density=0.2, format="csr", dtype=dtype, rng=0)
    columns = np.arange(3, 20_000, 7)
    arrays = core.select_columns(Sparse(X).compile(), columns, n_threads)
    assert_array_equal(
        sparse.csr_array(arrays, (50, len(columns))).toarray(), X[:, columns].toarray()
    )


def test_columns_with_a_common_factor_need_few_products(monkeypatch):
    X, y = synthetic(400, 1500, strength=3.0)
    X = X + 1.5 * np.random.default_rng(1).normal(size=(400, 1))
    found, solve = [], WorkingSet.solve_within
    monkeypatch.setattr(WorkingSet, "solve_within", lambda *a: found.append(solve(*a)) or found[-1])
    fit_to_optimum(X, y, reference.kkt_violation, l1=3)
    assert 0 < sum(solution.work.products for solution in found) < 200

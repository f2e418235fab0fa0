"""Bounds on the passes, products and Hessians of each strategy: a net for speed, with no clock.

Each bound is one that the fit misses with its strategy switched off, which is tested too. Work on a
smaller problem counts by its share of the whole.
"""

import numpy as np
import pandas as pd
import pytest
from datasets import sparse_text, synthetic

import logreg_fast as lf
from logreg_fast._estimating import pipeline
from logreg_fast._native import core
from logreg_fast._problem.design import Sparse
from logreg_fast._problem.work import Work
from logreg_fast._solving import continuation, presolve


@pytest.fixture
def solutions(monkeypatch):
    """Every solution that the entry points receive, from a single fit or along a path."""
    found = []

    def spy(function, solution_of):
        def call(*args, **options):
            result = function(*args, **options)
            found.append(solution_of(result))
            return result

        return call

    monkeypatch.setattr(pipeline, "estimate", spy(pipeline.estimate, lambda e: e.solution))
    steps = spy(continuation.Continuation.solve, lambda solution: solution)
    monkeypatch.setattr(continuation.Continuation, "solve", steps)
    return found


def work_of(solutions, call, data, **options):
    solutions.clear()
    call(*data, n_threads=1, **options)
    assert all(solution.converged for solution in solutions)
    return Work(*np.sum([solution.work for solution in solutions], axis=0))


def nothing(*_):
    return None


def last_solution(self, *_):
    return self.trail[-1][1] if self.trail else None


STRATEGIES = {
    "sampled start": (
        (lf.fit, lambda: synthetic(100_000, 10, strength=4.0), {}),
        (presolve, "sample_start", nothing),
        5.5,
    ),
    "row-space start": (
        (lf.fit, lambda: synthetic(60, 4000, rho=0.5), {"l2": 1}),
        (presolve, "row_space_start", nothing),
        3,
    ),
    "column merging": (
        (lf.fit, lambda: sparse_text(1000, 400_000, 30, skew=6), {"l2": 0.1}),
        (Sparse, "merge_singletons", nothing),
        2,
    ),
    "working set": (
        (lf.fit, lambda: synthetic(200, 5000, rho=0.5, strength=3.0), {"l1": 8}),
        (presolve, "suits_working_set", nothing),
        10,
    ),
    "path extrapolation": (
        (lf.path, lambda: synthetic(20_000, 40, rho=0.5, strength=2.0), {}),
        (continuation.Continuation, "extrapolate", last_solution),
        230,
    ),
}


@pytest.mark.parametrize("name", STRATEGIES)
def test_each_strategy_saves_reads_of_x(name, solutions, monkeypatch):
    (call, make_data, options), switch, most_reads = STRATEGIES[name]
    data = make_data()
    with_it = work_of(solutions, call, data, **options)
    monkeypatch.setattr(*switch)
    without = work_of(solutions, call, data, **options)
    assert with_it.passes + with_it.products <= most_reads < without.passes + without.products


def with_factors(levels, n_classes=2, nested=False):
    """The k-th level has a share of 1/k. If `nested`, the first factor groups the last's levels."""
    X, y = synthetic(30_000, 3, n_classes)
    rng = np.random.default_rng(0)
    codes = [(size ** rng.random(len(y))).astype(int) for size in levels]
    if nested:
        codes[0], X[:, 0] = codes[-1] % levels[0], 1000 * codes[1] + X[:, 0]
    factors = {f"f{k}": pd.Categorical(own) for k, own in enumerate(codes)}
    return pd.DataFrame(X).assign(**factors), y


KINDS = {
    "a deflated diagonal": (lambda: with_factors([20, 2000, 3000]), {"l2": 1}, Work(14, 0, 0)),
    "a Schur complement": (lambda: with_factors([9, 30, 3000], 2, True), {"l2": 1}, Work(20, 0, 3)),
    "Newton": (lambda: synthetic(500, 5), {}, Work(10, 0, 4)),
    "a sampled Hessian": (lambda: synthetic(20_000, 100, rho=0.9), {"l2": 1}, Work(9, 0, 2.5)),
    "a diagonal": (lambda: sparse_text(5000, 3000, 30), {"l2": 1}, Work(26, 0, 0)),
    "a shared block": (lambda: synthetic(3000, 200, 10, rho=0.9), {"l2": 1}, Work(32, 0, 2)),
    "proximal Newton": (lambda: synthetic(5000, 40, rho=0.9), {"l1": 5}, Work(11, 0, 3)),
    "a lasso by products": (lambda: sparse_text(5000, 3000, 30), {"l1": 0.5}, Work(15, 100, 1)),
}


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_step_needs_little_work(name, solutions):
    make_data, options, most = KINDS[name]
    work = work_of(solutions, lf.fit, make_data(), **options)
    assert work.passes > 0
    assert np.all(np.less_equal(work, most)), work


@pytest.mark.parametrize(
    ("data", "options", "reasons"),
    [
        (synthetic(500, 5), {}, {"DECREMENT"}),
        (sparse_text(5000, 3000, 30), {"l2": 1}, {"DUALITY_GAP"}),
        (synthetic(100_000, 10), {}, {"LAST_STEP", "DECREMENT"}),
    ],
)
def test_a_run_says_why_it_stopped(solutions, data, options, reasons):
    lf.fit(*data, **options)
    assert solutions[0].reason.name in reasons


@pytest.mark.parametrize("n_threads", [1, 3])
def test_solves_by_panels_undo_the_correlation(n_threads):
    X, y = synthetic(3000, 700, rho=0.95, strength=0.5)
    model = lf.fit(X, y, n_threads=n_threads)
    assert model.n_iter <= 35
    gradient = X.T @ (model.predict_proba(X)[:, 1] - y)
    assert np.abs(gradient).max() < 1e-2


def test_a_run_that_is_cut_off_says_so(solutions):
    with pytest.warns(lf.ConvergenceWarning):
        lf.fit(*synthetic(500, 5), max_iter=1)
    assert solutions[0].reason is core.Verdict.OUT_OF_ITERATIONS
    assert solutions[0].work.passes == 2

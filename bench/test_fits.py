"""Fits of each kind in the race, scaled down and on synthetic data, and the calls built on them."""

import numpy as np
import pytest

import logreg_fast as lf

from .contender import read
from .races import GROUPS
from .races.frames import as_text, synthetic_frame
from .workloads import synthetic

FITS = {
    "small-200x5": lambda: synthetic(200, 5),
    "small-correlated": lambda: synthetic(2000, 20, rho=0.5),
    "small-unpenalised": lambda: synthetic(700, 10, l2=0.0),
    "dense-tall": lambda: synthetic(200_000, 50),
    "dense-correlated": lambda: synthetic(30_000, 200, rho=0.9),
    "dense-many_columns": lambda: synthetic(10_000, 500),
    "dense-float32_fortran": lambda: synthetic(100_000, 50, dtype=np.float32, order="F"),
    "dense-rare_events": lambda: synthetic(200_000, 20, intercept=-9.0),
    "wide-dense": lambda: synthetic(128, 12_000, rho=0.5),
    "wide-sparse": lambda: synthetic(5000, 50_000, density=1e-3),
    "multinomial-dense": lambda: synthetic(10_000, 16, rho=0.5, classes=26),
    "multinomial-sparse": lambda: synthetic(5000, 10_000, density=5e-3, classes=8),
    "lasso-tall": lambda: synthetic(20_000, 200, rho=0.9).lasso(0.01),
    "lasso-wide": lambda: synthetic(128, 12_000, rho=0.5).lasso(0.05),
    "lasso-sparse": lambda: synthetic(5000, 20_000, density=5e-3).lasso(0.2),
}
PATHS = {
    "tall": lambda: synthetic(10_000, 50, rho=0.5).path(1e-3),
    "wide": lambda: synthetic(100, 5000, rho=0.5).path(0.01),
    "sparse": lambda: synthetic(2000, 5000, density=5e-3).path(0.1),
    "multinomial": lambda: synthetic(2000, 20, classes=4).path(1e-3),
}
RACES = [
    "ordinal, 500 x 5, 4 classes",
    "matched, 200 sets of 3, 4 columns",
    "absorb, 2,000 x 3, 100 levels",
    "scan, 1,000 x 200, 3 covariates",
    "200 labels, 500 x 2,000, text",
    "Model, one sparse row of 262,144, 2 classes",
    "path, 200 x 300, groups of 6",
]


@pytest.mark.parametrize("name", FITS)
def test_fit(benchmark, name):
    benchmark.group = f"fit, {name.partition('-')[0]}"
    problem = FITS[name]()
    assert benchmark(lf.fit, problem.X, problem.y, l2=problem.l2, l1=problem.l1).converged


@pytest.mark.benchmark(group="fit, frame")
@pytest.mark.parametrize("factors", ["categorical", "text"])
def test_frame(benchmark, factors):
    problem = synthetic_frame(100_000, 8, [5, 50, 2000])
    table = (as_text(problem) if factors == "text" else problem).table
    assert benchmark(lf.fit, table, problem.y, l2=1.0).converged


@pytest.mark.benchmark(group="path")
@pytest.mark.parametrize("name", PATHS)
def test_path(benchmark, name):
    problem = PATHS[name]()
    assert benchmark(lf.path, problem.X, problem.y, strengths=problem.strengths).converged.all()


@pytest.mark.benchmark(group="path")
def test_cross_validate(benchmark):
    problem = synthetic(2000, 30, rho=0.5)
    assert benchmark(lf.cross_validate, problem.X, problem.y).best.converged


@pytest.mark.benchmark(group="inference")
@pytest.mark.parametrize(("n", "p"), [(200, 5), (100_000, 30)])
def test_infer(benchmark, n, p):
    problem = synthetic(n, p, rho=0.5)
    assert (benchmark(lf.infer, problem.X, problem.y).std_error > 0).all()


@pytest.mark.benchmark(group="inference")
@pytest.mark.parametrize(("n", "p"), [(200, 5), (20_000, 30)])
def test_firth(benchmark, n, p):
    problem = synthetic(n, p, rho=0.5, intercept=-2.0)
    assert benchmark(lf.fit, problem.X, problem.y, firth=True).converged


@pytest.mark.benchmark(group="fit_many")
@pytest.mark.parametrize("l2", [0.0, 1.0])
def test_fit_many(benchmark, l2):
    pooled = synthetic(1000 * 200, 5)
    X, y = pooled.X.reshape(1000, 200, 5), pooled.y.reshape(1000, 200)
    assert benchmark(lf.fit_many, X, y, l2=l2).converged.all()


@pytest.mark.benchmark(group="models and production")
@pytest.mark.parametrize("name", RACES)
def test_race_entry(benchmark, name):
    race = (GROUPS["models"] | GROUPS["production"] | GROUPS["paths"])[name]()
    call = race.ours.call(race.problem, None)
    answer = read(call, race.problem, benchmark(call.run))
    assert np.isfinite(answer.objective or answer.values).all()


@pytest.mark.benchmark(group="predict_proba")
@pytest.mark.parametrize("classes", [2, 10])
@pytest.mark.parametrize("rows", [1, 200_000])
def test_predict_proba(benchmark, rows, classes):
    problem = synthetic(2000, 30, classes=classes)
    model = lf.fit(problem.X, problem.y, l2=1.0)
    X = np.random.default_rng(1).standard_normal((rows, 30))
    np.testing.assert_allclose(benchmark(model.predict_proba, X).sum(axis=1), 1, 1e-12)

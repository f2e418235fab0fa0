"""Races of the other public calls, each against its counterpart."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import cycle
from typing import Any

import numpy as np

from ..contender import Call, Contender, Race, ours
from ..problem import Problem
from ..worker import CORES
from ..workloads import synthetic
from .solvers import MAX_ITER, estimator_solution, fit_race, our_solution, with_ones

SKLEARN = "sklearn.linear_model"
TRAINING = 2000  # rows on which a model is fitted before it predicts
PARTITION = 125_000  # rows


def _sample(result: np.ndarray) -> np.ndarray:
    return result.ravel()[:1000]


def _function(library: Any, problem: Problem, _: None, name: str, before: tuple = ()) -> Call:
    return Call(partial(getattr(library, name), *before, problem.X), values=_sample)


def _elementwise_race(kernel: str, module: str, name: str, *before: float) -> Race:
    problem = Problem(np.random.default_rng(0).normal(scale=4, size=1_000_000), None)
    peer = Contender(module, partial(_function, name=name, before=before), threaded=False)
    return Race(problem, ours(partial(_function, name=kernel)), {f"{module}.{name}": peer})


def _points(problem: Problem) -> np.ndarray:
    """Return coefficients to take in turn, so that no call can use what the last one found."""
    return np.random.default_rng(1).normal(scale=0.3, size=(100, problem.X.shape[1] + 1))


def _our_objective(lf: Any, problem: Problem, _: None, method: str) -> Call:
    objective = lf.Objective(problem.X, problem.y, l2=1.0, n_threads=problem.threads)
    points, v = cycle(_points(problem)), _points(problem)[-1]
    run = {
        "loss_gradient": lambda: objective.loss_gradient(next(points))[1],
        "hessian": lambda: objective.hessian(next(points))[0],
        "hessian_product": lambda: objective.hessian_product(next(points), v),
    }[method]
    return Call(run, values=np.ravel)


def _linear_model_loss(library: Any, problem: Problem, _: None, method: str) -> Call:
    """It takes the mean over the rows, and keeps the intercept last."""
    from sklearn._loss import HalfBinomialLoss

    loss, n = library.LinearModelLoss(HalfBinomialLoss(), fit_intercept=True), len(problem.y)
    data = {"X": problem.X, "y": problem.y.astype(np.float64)}
    data |= {"l2_reg_strength": 1 / n, "n_threads": problem.threads}
    rolled = np.roll(_points(problem), -1, axis=1)
    points, v = cycle(rolled), rolled[-1]
    run = {
        "loss_gradient": lambda: loss.loss_gradient(next(points), **data)[1],
        "hessian": lambda: loss.gradient_hessian(next(points), **data)[1][-1],
        "hessian_product": lambda: loss.gradient_hessian_product(next(points), **data)[1](v),
    }[method]
    return Call(run, values=lambda vector: n * np.roll(vector, 1))


def _objective_race(method: str) -> Race:
    peer = Contender(f"{SKLEARN}._linear_loss", partial(_linear_model_loss, method=method))
    prepare = partial(_our_objective, method=method)
    return Race(synthetic(150_000, 30), ours(prepare), {"sklearn LinearModelLoss": peer})


def _our_prediction(lf: Any, problem: Problem, _: None, rows: int) -> Call:
    model = lf.fit(problem.X[:TRAINING], problem.y[:TRAINING], l2=1.0)
    return Call(partial(model.predict_proba, problem.X[:rows]), values=_sample)


def _estimator_prediction(library: Any, problem: Problem, _: None, rows: int) -> Call:
    model = library.LogisticRegression(tol=1e-8).fit(problem.X[:TRAINING], problem.y[:TRAINING])
    return Call(partial(model.predict_proba, problem.X[:rows]), values=_sample)


def _prediction_race(rows: int, classes: int = 2, prepare: Any = _our_prediction) -> Race:
    peer = Contender(SKLEARN, partial(_estimator_prediction, rows=rows), threaded=rows > 1)
    problem = synthetic(max(rows, TRAINING), 30, classes=classes)
    return Race(problem, ours(partial(prepare, rows=rows)), {"sklearn": peer})


def _our_estimator(lf: Any, problem: Problem, _: None) -> Call:
    make = lf.LogisticRegression
    return Call(lambda: make().fit(problem.X, problem.y), estimator_solution)


def _estimator_race() -> Race:
    race = fit_race(synthetic(200, 5))
    peers = {name: peer for name, peer in race.peers.items() if peer.module == SKLEARN}
    return Race(race.problem, ours(_our_estimator), peers)


def _estimator_cv(library: Any, problem: Problem, tol: float | None, **options: Any) -> Call:
    if tol:
        options |= {"tol": tol, "max_iter": MAX_ITER, "scoring": "neg_log_loss"}
    make = partial(library.LogisticRegressionCV, n_jobs=problem.threads, **options)
    return Call(lambda: make().fit(problem.X, problem.y), values=lambda model: model.coef_)


def _cv_race() -> Race:
    peers = {
        f"sklearn {solver}": Contender(SKLEARN, partial(_estimator_cv, solver=solver), 1e-3)
        for solver in ("newton-cholesky", "lbfgs")
    }
    return Race(synthetic(20_000, 50, rho=0.5), ours(_estimator_cv), peers)


def _split(estimate: np.ndarray) -> tuple[Any, Any]:
    return estimate[1:], estimate[0]


def _our_inference(lf: Any, problem: Problem, _: None, study: bool) -> Call:
    X, y = problem.X, problem.y

    def run() -> Any:
        result = lf.infer(X, y, n_threads=problem.threads)
        if study:
            result.test_terms(), result.marginal_effects(X), result.diagnostics(X, y)
        return result

    return Call(run, lambda result: _split(result.estimate), lambda result: result.std_error)


def _logit_inference(library: Any, problem: Problem, tol: float | None, study: bool) -> Call:
    design = with_ones(problem.X)

    def run() -> Any:
        result = library.Logit(problem.y, design, check_rank=False).fit(tol=tol, disp=False)
        parts = [result.bse, result.pvalues, result.conf_int()]
        if study:
            influence = result.get_influence()
            parts += result.resid_dev, result.resid_pearson, influence.hat_matrix_diag
            parts += result.wald_test_terms(scalar=True), result.get_margeff().margeff_se
            parts += influence.cooks_distance
        return result

    return Call(run, lambda result: _split(result.params), lambda result: result.bse)


def _inference_race(study: bool) -> Race:
    peer = Contender("statsmodels.api", partial(_logit_inference, study=study), 1e-1)
    problem, prepare = synthetic(300_000, 30, rho=0.5, l2=0.0), partial(_our_inference, study=study)
    race = Race(problem, ours(prepare), {"statsmodels Logit": peer})
    return replace(race, settings_of="infer, 300,000 x 30") if study else race


class Firth(Problem):
    """The loss less half the log-determinant of the information."""

    def objective(self, solution: Any) -> np.ndarray:
        design = with_ones(self.X)
        curvature = 0.25 / np.cosh((self.X @ solution[0] + solution[1]) / 2) ** 2
        information = design.T @ (curvature[:, None] * design)
        return super().objective(solution) - np.linalg.slogdet(information)[1] / 2


def _our_firth(lf: Any, problem: Firth, _: None) -> Call:
    run = partial(lf.fit, problem.X, problem.y, firth=True, n_threads=problem.threads)
    return Call(run, our_solution)


def _firthmodels(library: Any, problem: Firth, tol: float, backend: str) -> Call:
    make = partial(library.FirthLogisticRegression, backend, gtol=tol, xtol=tol)
    return Call(lambda: make().fit(problem.X, problem.y), estimator_solution)


def _firth_race(n: int, p: int) -> Race:
    data = synthetic(n, p, rho=0.5, intercept=-2.0)
    peers = {
        f"firthmodels {backend}": Contender(
            "firthmodels", partial(_firthmodels, backend=backend), 1e-1, slow_start=True
        )
        for backend in ("numba", "numpy")
    }
    return Race(Firth(data.X, data.y, l2=0.0), ours(_our_firth), peers)


@cache
def _cluster(module: str) -> Any:
    """Return a client of a local cluster with a process for each core, all with `module` loaded."""
    from distributed import Client

    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return Client(n_workers=CORES, threads_per_worker=1, preload=[module], **addresses)


def _distributed(library: Any, problem: Problem) -> Any:
    import dask.array as da
    from distributed import wait

    arrays = da.from_array(problem.X, (PARTITION, -1)), da.from_array(problem.y, PARTITION)
    arrays = _cluster(library.__name__).persist(arrays)
    wait(arrays)
    return arrays


def _our_dask(lf: Any, problem: Problem, _: None) -> Call:
    return Call(partial(lf.fit, *_distributed(lf, problem)), our_solution)


def _dask_ml(library: Any, problem: Problem, tol: float, solver: str) -> Call:
    data = _distributed(library, problem)
    make = partial(library.LogisticRegression, solver=solver, tol=tol, C=1e12)
    return Call(lambda: make().fit(*data), estimator_solution)


def _dask_race() -> Race:
    """Race without a penalty, the only objective that dask-ml shares: it penalises intercepts."""
    peers = {
        f"dask-ml {solver}": Contender(
            "dask_ml.linear_model", partial(_dask_ml, solver=solver), 0.1, threaded=False
        )
        for solver in ("newton", "lbfgs")
    }
    return Race(synthetic(1_000_000, 20, rho=0.5, l2=0.0), ours(_our_dask), peers)


RACES: dict[str, Callable[[], Race]] = {
    "log1pexp, 1,000,000": partial(_elementwise_race, "log1pexp", "numpy", "logaddexp", 0.0),
    "sigmoid, 1,000,000": partial(_elementwise_race, "sigmoid", "scipy.special", "expit"),
    "Objective.loss_gradient, 150,000 x 30": partial(_objective_race, "loss_gradient"),
    "Objective.hessian, 150,000 x 30": partial(_objective_race, "hessian"),
    "Objective.hessian_product, 150,000 x 30": partial(_objective_race, "hessian_product"),
    "predict_proba, 1,000,000 x 30": partial(_prediction_race, 1_000_000),
    "predict_proba, 200,000 x 30, 10 classes": partial(_prediction_race, 200_000, 10),
    "predict_proba, one row": partial(_prediction_race, 1),
    "LogisticRegression.fit, 200 x 5": _estimator_race,
    "LogisticRegression.predict_proba, one row": partial(
        _prediction_race, 1, prepare=_estimator_prediction
    ),
    "LogisticRegressionCV, 20,000 x 50": _cv_race,
    "infer, 300,000 x 30": partial(_inference_race, study=False),
    "infer with tests, effects and diagnostics, 300,000 x 30": partial(_inference_race, study=True),
    "Firth, 200 x 5": partial(_firth_race, 200, 5),
    "Firth, 50,000 x 30": partial(_firth_race, 50_000, 30),
    "Dask, 1,000,000 x 20 in 8 partitions": _dask_race,
}

"""Race the public calls other than ``fit`` and ``path``, each against its counterpart.

Each race runs in a process of its own, and imports its libraries there.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from . import cache
from .fits import PATIENCE, searched
from .peers import MAX_ITER, PEERS, with_ones
from .problem import Problem, Solution, excess
from .report import Row
from .search import ACCURACY, loosest
from .timing import CORES, DidNotFinishError, best_time, isolated
from .workloads import synthetic

Call = Callable[[], Any]


@dataclass(frozen=True)
class Duel:
    """Our call, and the calls that do the same job.

    Attributes
    ----------
    rivals : callable
        Given the workload's name, returns the rival calls by label.
    excess : callable, optional
        Given our call's result, returns its relative excess over the optimum.
    repeat : int
        Calls in one timing, for those too brief for the clock.
    """

    ours: Call
    rivals: Callable[[str], dict[str, Call]]
    excess: Callable[[Any], float] | None = None
    repeat: int = 1
    threads: tuple[int, ...] = (1, CORES)


def _tuned(
    name: str, solvers: dict[str, Callable[[float], Any]], error: Callable[[Any], float]
) -> dict[str, Call]:
    """Return each solver that gets there, at the loosest tolerance with which it does."""

    def tune(solver: Callable[[float], Any]) -> float | None:
        return loosest(range(1, 11), lambda tol: error(solver(tol)) <= ACCURACY)

    tols = cache.remembered(name, lambda: {key: tune(solver) for key, solver in solvers.items()})
    return {f"{k}, tol {tol:.0e}": partial(solvers[k], tol) for k, tol in tols.items() if tol}


def _judge(problem: Problem) -> Callable[[Solution], float]:
    """Return the function that gives a solution's excess on a small or tall problem."""
    fit = PEERS["sklearn newton-cholesky"].fit(problem, 1e-12)
    optimum = problem.objective(fit.read(fit.run(problem.X)))
    return lambda solution: excess(problem.objective(solution), optimum)


def _elementwise(lf: Any, kernel: str) -> Duel:
    from scipy.special import expit

    z = np.random.default_rng(0).normal(scale=4, size=1_000_000)
    rival = {
        "log1pexp": {"np.logaddexp": partial(np.logaddexp, 0, z)},
        "sigmoid": {"scipy.special.expit": partial(expit, z)},
    }[kernel]
    return Duel(partial(getattr(lf, kernel), z), lambda _: rival, threads=(1,))


def _objective(lf: Any, method: str) -> Duel:
    from sklearn._loss import HalfBinomialLoss
    from sklearn.linear_model._linear_loss import LinearModelLoss
    from sklearn.utils._openmp_helpers import _openmp_effective_n_threads

    problem = synthetic(150_000, 30)
    w, v = np.random.default_rng(1).normal(scale=0.3, size=(2, 31))
    loss = LinearModelLoss(HalfBinomialLoss(), fit_intercept=True)
    arguments = np.roll(w, -1), problem.X, problem.y.astype(np.float64), None, 1 / len(problem.y)
    # As inside Newton-CG, its curvatures are computed once and only the product is timed.
    product = loss.gradient_hessian_product(*arguments)[1]
    rival = {
        "loss_gradient": lambda: loss.loss_gradient(*arguments, _openmp_effective_n_threads()),
        "hessian": lambda: loss.gradient_hessian(*arguments, _openmp_effective_n_threads()),
        "hessian_product": partial(product, v),
    }[method]
    ours = partial(getattr(lf.Objective(problem.X, problem.y, l2=1.0), method), w)
    ours = partial(ours, v) if method == "hessian_product" else ours
    return Duel(ours, lambda _: {"sklearn LinearModelLoss": rival})


def _prediction(lf: Any, rows: int, *, classes: int = 2, estimator: bool = False) -> Duel:
    from sklearn.linear_model import LogisticRegression

    problem = synthetic(2000, 30, classes=classes)
    data = problem.X, problem.y
    ours = lf.LogisticRegression().fit(*data) if estimator else lf.fit(*data, l2=1.0)
    X = np.random.default_rng(1).standard_normal((rows, 30))
    rival = {"sklearn": partial(LogisticRegression().fit(*data).predict_proba, X)}
    return Duel(partial(ours.predict_proba, X), lambda _: rival, repeat=100 if rows == 1 else 1)


def _estimator_fit(lf: Any) -> Duel:
    problem = synthetic(200, 5)
    judge = _judge(problem)

    def error(model: Any) -> float:
        return judge((model.coef_, model.intercept_))

    solvers = {
        name: partial(lambda peer, tol: peer.fit(problem, tol).run(problem.X), PEERS[name])
        for name in ("sklearn lbfgs", "sklearn newton-cholesky", "sklearn newton-cg")
    }
    rivals = partial(_tuned, solvers=solvers, error=error)
    return Duel(lambda: lf.LogisticRegression().fit(problem.X, problem.y), rivals, error)


def _estimator_cv(lf: Any) -> Duel:
    from sklearn.linear_model import LogisticRegressionCV

    problem = synthetic(20_000, 50, rho=0.5)

    def theirs(solver: str, tol: float) -> Any:
        model = LogisticRegressionCV(
            solver=solver, tol=tol, max_iter=MAX_ITER, scoring="neg_log_loss"
        )
        return model.fit(problem.X, problem.y)

    def error(model: Any) -> float:
        """Return the excess of the final fit, at the strength that the folds chose."""
        chosen = Problem(problem.X, problem.y, l2=float(np.squeeze(model.alpha_)))
        return _judge(chosen)((model.coef_, model.intercept_))

    solvers = {f"sklearn {s}": partial(theirs, s) for s in ("lbfgs", "newton-cholesky")}
    rivals = partial(_tuned, solvers=solvers, error=error)
    return Duel(lambda: lf.LogisticRegressionCV().fit(problem.X, problem.y), rivals, error)


def _infer(lf: Any) -> Duel:
    from statsmodels.api import Logit

    problem = synthetic(300_000, 30, rho=0.5, l2=0.0)
    design, judge = with_ones(problem.X), _judge(problem)

    def theirs(tol: float) -> Any:
        result = Logit(problem.y, design, check_rank=False).fit(tol=tol, disp=False)
        return result.params, result.bse, result.pvalues, result.conf_int()

    def error(estimate: np.ndarray) -> float:
        return judge((estimate[1:], estimate[0]))

    return Duel(
        partial(lf.infer, problem.X, problem.y),
        partial(_tuned, solvers={"statsmodels Logit": theirs}, error=lambda r: error(r[0])),
        lambda inference: error(inference.estimate),
    )


def _study(lf: Any) -> Duel:
    """The table, Wald tests of terms, marginal effects and diagnostics."""
    from statsmodels.api import Logit

    problem = synthetic(300_000, 30, rho=0.5, l2=0.0)
    X, y, design = problem.X, problem.y, with_ones(problem.X)

    def ours() -> Any:
        result = lf.infer(X, y)
        return result, result.test_terms(), result.marginal_effects(X), result.diagnostics(X, y)

    def theirs() -> Any:
        result = Logit(y, design, check_rank=False).fit(disp=False)
        table = result.bse, result.pvalues, result.conf_int()
        influence = result.get_influence()
        rows = result.resid_dev, result.resid_pearson, influence.hat_matrix_diag
        tests, effects = result.wald_test_terms(scalar=True), result.get_margeff().margeff_se
        return table, tests, effects, rows, influence.cooks_distance

    return Duel(ours, lambda _: {"statsmodels Logit": theirs})


def _firth(lf: Any, n: int, p: int) -> Duel:
    from firthmodels import FirthLogisticRegression

    problem = synthetic(n, p, rho=0.5, intercept=-2.0, l2=0.0)
    design = with_ones(problem.X)

    def objective(coef: np.ndarray, intercept: float) -> np.ndarray:
        curvature = 0.25 / np.cosh((problem.X @ coef + intercept) / 2) ** 2
        information = design.T @ (curvature[:, None] * design)
        return problem.objective((coef, intercept)) - np.linalg.slogdet(information)[1] / 2

    def theirs(backend: str, tol: float) -> Solution:
        model = FirthLogisticRegression(backend, gtol=tol, xtol=tol).fit(problem.X, problem.y)
        return model.coef_, model.intercept_

    optimum = objective(*theirs("numpy", 1e-9))

    def error(solution: Solution) -> float:
        return excess(objective(*solution), optimum)

    solvers = {f"firthmodels {backend}": partial(theirs, backend) for backend in ("numba", "numpy")}
    return Duel(
        partial(lf.fit, problem.X, problem.y, firth=True),
        partial(_tuned, solvers=solvers, error=error),
        lambda model: error((model.coef, model.intercept)),
    )


def _fit_many(lf: Any, l2: float) -> Duel:
    pooled = synthetic(10_000 * 200, 5)
    X, y = pooled.X.reshape(10_000, 200, 5), pooled.y.reshape(10_000, 200)
    problems = [Problem(*data, l2=l2) for data in zip(X, y, strict=True)]

    def rivals(name: str) -> dict[str, Call]:
        setting = searched(name, problems[0])[1][0]
        calls = [setting.bind(problem)[0] for problem in problems]
        return {f"a loop over {setting}": lambda: [call() for call in calls]}

    def error(fits: Any) -> float:
        sample = range(0, len(problems), 200)
        return max(_judge(problems[i])((fits.coef[i], fits.intercept[i])) for i in sample)

    return Duel(partial(lf.fit_many, X, y, l2=l2), rivals, error, threads=(1,))


def _dask(lf: Any) -> Duel:
    """Race without a penalty, the only objective that dask-ml shares: it penalises intercepts."""
    import dask.array as da
    from distributed import Client, wait

    problem = synthetic(1_000_000, 20, rho=0.5, l2=0.0)
    judge = _judge(problem)
    client = Client(
        host="127.0.0.1", n_workers=CORES, threads_per_worker=1, dashboard_address="127.0.0.1:0"
    )
    arrays = da.from_array(problem.X, (125_000, -1)), da.from_array(problem.y, 125_000)
    X, y = client.persist(arrays)
    wait([X, y])

    def theirs(solver: str, tol: float) -> Solution:
        from dask_ml.linear_model import LogisticRegression

        model = LogisticRegression(solver=solver, tol=tol, C=1e12).fit(X, y)
        return model.coef_, model.intercept_

    solvers = {f"dask-ml {solver}": partial(theirs, solver) for solver in ("newton", "lbfgs")}
    return Duel(
        partial(lf.fit, X, y),
        partial(_tuned, solvers=solvers, error=judge),
        lambda model: judge((model.coef, model.intercept)),
        threads=(1,),
    )


# For each call, the function that sets up its duel given the library.
CALLS: dict[str, Callable[[Any], Duel]] = {
    "log1pexp, 1,000,000": partial(_elementwise, kernel="log1pexp"),
    "sigmoid, 1,000,000": partial(_elementwise, kernel="sigmoid"),
    "Objective.loss_gradient, 150,000 x 30": partial(_objective, method="loss_gradient"),
    "Objective.hessian, 150,000 x 30": partial(_objective, method="hessian"),
    "Objective.hessian_product, 150,000 x 30": partial(_objective, method="hessian_product"),
    "predict_proba, 1,000,000 x 30": partial(_prediction, rows=1_000_000),
    "predict_proba, 200,000 x 30, 10 classes": partial(_prediction, rows=200_000, classes=10),
    "predict_proba, one row": partial(_prediction, rows=1),
    "LogisticRegression.fit, 200 x 5": _estimator_fit,
    "LogisticRegression.predict_proba, one row": partial(_prediction, rows=1, estimator=True),
    "LogisticRegressionCV, 20,000 x 50": _estimator_cv,
    "infer, 300,000 x 30": _infer,
    "infer with tests, effects and diagnostics, 300,000 x 30": _study,
    "Firth, 200 x 5": partial(_firth, n=200, p=5),
    "Firth, 50,000 x 30": partial(_firth, n=50_000, p=30),
    "fit_many, 10,000 of 200 x 5, l2 = 1": partial(_fit_many, l2=1.0),
    "fit_many, 10,000 of 200 x 5, no penalty": partial(_fit_many, l2=0.0),
    "Dask, 1,000,000 x 20 in 8 partitions": _dask,
}


def _repeated(call: Call, times: int) -> Any:
    for _ in range(times - 1):
        call()
    return call()


def _run(name: str, with_peers: bool) -> Row:
    duel = CALLS[name](importlib.import_module("logreg_fast"))
    rivals = duel.rivals(name) if with_peers else {}
    seconds, result = best_time(partial(_repeated, duel.ours, duel.repeat))
    row = Row(name, seconds / duel.repeat, duel.excess(result) if duel.excess else None)
    times = {}
    for label, rival in rivals.items():
        for threads in duel.threads:
            suffix = f", {threads} thread{'s' * (threads > 1)}" * (len(duel.threads) > 1)
            with threadpool_limits(threads):
                times[label + suffix] = best_time(partial(_repeated, rival, duel.repeat))[0]
    if times:
        row.peer = min(times, key=times.__getitem__)
        row.theirs = times[row.peer] / duel.repeat
    elif with_peers:
        row.peer = "none gets there"
    return row


def race_call(name: str, with_peers: bool) -> Row:
    """Return the result of one of `CALLS`."""
    try:
        return isolated(partial(_run, name, with_peers), PATIENCE)
    except DidNotFinishError as error:
        return Row(name, failure=str(error))

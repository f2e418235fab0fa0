"""Races of the other logistic models: ordinal, matched, and absorbed effects."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from ..contender import Call, Contender, Race, ours
from ..problem import Problem, softmax_loss
from ..workloads import codes, real_case, synthetic
from .solvers import MAX_ITER


class Ordinal(Problem):
    """Proportional odds. A solution is the slopes and the thresholds."""

    def objective(self, solution: Any) -> np.ndarray:
        scores, cuts = self.X @ solution[0], np.r_[-np.inf, solution[1], np.inf]
        chances = expit(cuts[self.y + 1] - scores) - expit(cuts[self.y] - scores)
        return -np.log(chances).sum(keepdims=True)


def _ordinal(n: int, p: int, classes: int) -> Ordinal:
    X, rng = synthetic(n, p, rho=0.5).X, np.random.default_rng(1)
    latent = X @ rng.normal(scale=p**-0.5, size=p) + rng.logistic(size=n)
    return Ordinal(X, np.digitize(latent, np.quantile(latent, np.arange(1, classes) / classes)))


def _our_ordinal(lf: Any, problem: Ordinal, _: None) -> Call:
    run = partial(lf.fit, problem.X, problem.y, ordinal=True, n_threads=problem.threads)
    return Call(run, lambda model: (model.coef, model.thresholds))


def _edi(library: Any, problem: Ordinal, tol: float, solver: str) -> Call:
    options = {"tol": tol, "maxit": 1000, "optimization_alg": solver, "estimate_only": True}
    run = partial(library.fast_ordinal_regression, problem.X, problem.y + 1.0, **options)
    return Call(run, lambda fit: (fit["b"], fit["alpha"]))


def _ordered_model(library: Any, problem: Ordinal, tol: float) -> Call:
    make = partial(library.OrderedModel, problem.y, problem.X, distr="logit", hasconst=False)
    options = {"gtol": tol, "maxiter": MAX_ITER, "disp": False, "skip_hessian": True}

    def solution(fit: Any) -> tuple[Any, Any]:
        thresholds = fit.model.transform_threshold_params(fit.params)[1:-1]
        return fit.params[: problem.X.shape[1]], thresholds

    return Call(lambda: make().fit(method="bfgs", **options), solution)


def _ordinal_race(problem: Ordinal) -> Race:
    peers = {
        f"edi-kernels {solver}": Contender("edi_kernels", partial(_edi, solver=solver), 1e-2, "F")
        for solver in ("newton_raphson", "lbfgs")
    }
    module = "statsmodels.miscmodels.ordinal_model"
    peers["statsmodels"] = Contender(module, _ordered_model, 1e-3)
    return Race(problem, ours(_our_ordinal), peers)


@dataclass(frozen=True)
class Matched(Problem):
    """Sets of `size` neighbouring rows, each with one event. A solution is the slopes."""

    size: int = 2

    @property
    def sets(self) -> np.ndarray:
        return np.arange(len(self.y)) // self.size

    def objective(self, solution: Any) -> np.ndarray:
        scores = (self.X @ solution).reshape(-1, self.size).T
        return np.array([softmax_loss(scores, self.y.reshape(-1, self.size).argmax(axis=1))])


def _matched(sets: int, size: int, p: int) -> Matched:
    X, rng = synthetic(sets * size, p, rho=0.5).X, np.random.default_rng(1)
    utility = (X @ rng.normal(scale=p**-0.5, size=p) + rng.gumbel(size=len(X))).reshape(sets, size)
    return Matched(X, np.eye(size, dtype=np.int64)[utility.argmax(axis=1)].ravel(), size=size)


def _our_matched(lf: Any, problem: Matched, _: None) -> Call:
    run = partial(lf.fit, problem.X, problem.y, matched=problem.sets, n_threads=problem.threads)
    return Call(run, lambda model: model.coef)


def _xlogit(library: Any, problem: Matched, tol: float) -> Call:
    names = [f"x{j}" for j in range(problem.X.shape[1])]
    data = problem.X, problem.y, names, np.arange(len(problem.y)) % problem.size, problem.sets

    def run() -> Any:
        model = library.MultinomialLogit()
        model.fit(*data, tol_opts={"ftol": tol}, verbose=0, skip_std_errs=True)
        return model

    return Call(run, lambda model: model.coeff_)


def _conditional_logit(library: Any, problem: Matched, tol: float) -> Call:
    make = partial(library.ConditionalLogit, problem.y, problem.X, groups=problem.sets)
    return Call(lambda: make().fit(gtol=tol, disp=False, skip_hessian=True), lambda fit: fit.params)


def _matched_race(problem: Matched) -> Race:
    peers = {
        "xlogit": Contender("xlogit", _xlogit, 1e-2, "CF"),
        "statsmodels": Contender(
            "statsmodels.discrete.conditional_models", _conditional_logit, 1e-3
        ),
    }
    return Race(problem, ours(_our_matched), peers)


class Absorbed(Problem):
    """A table of numbers x0, x1, ..., factors f0, f1, ... and y.

    The effects are not reported, so a solution is the deviance that the contender gives. Its slopes
    and their standard errors must agree with the others'.
    """

    @property
    def formula(self) -> str:
        return "y ~ " + " + ".join(name for name in self.table if name[0] == "x")

    @property
    def factors(self) -> list[str]:
        return [name for name in self.table if name[0] == "f"]

    def objective(self, solution: Any) -> np.ndarray:
        return np.ravel(solution)


def _panel(X: np.ndarray, y: np.ndarray, factors: list[np.ndarray]) -> Absorbed:
    import pandas as pd

    columns = {f"x{j}": x for j, x in enumerate(X.T)} | {f"f{j}": f for j, f in enumerate(factors)}
    return Absorbed(X, y, table=pd.DataFrame(columns | {"y": y}))


def _absorbed(n: int, p: int, levels: list[int]) -> Absorbed:
    X, rng = synthetic(n, p, rho=0.5).X, np.random.default_rng(1)
    factors = [rng.integers(size, size=n) for size in levels]
    effects = sum(rng.normal(scale=0.5, size=n)[factor] for factor in factors)
    X[:, 0] += effects
    scores = X @ rng.normal(scale=p**-0.5, size=p) + effects
    return _panel(X, (scores > rng.logistic(size=n)).astype(np.int64), factors)


def _psid() -> Absorbed:
    X, y, case = real_case("psid_absorb")
    return _panel(X, y, [codes(case["table"][case["absorb"]])])


def _our_absorbed(lf: Any, problem: Absorbed, _: None) -> Call:
    options = {"absorb": problem.factors, "n_threads": problem.threads}
    run = partial(lf.infer, problem.formula, problem.table, **options)
    return Call(run, lambda fit: fit.deviance, lambda fit: [fit.estimate, fit.std_error])


def _feglm(library: Any, problem: Absorbed, tol: float, **options: Any) -> Call:
    formula = f"{problem.formula} | {' + '.join(problem.factors)}"
    options |= {"vcov": "iid", "ssc": library.ssc(k_adj=False, G_adj=False), "iwls_tol": tol}
    options |= {"iwls_maxiter": 100, "copy_data": False, "store_data": False}
    run = partial(library.feglm, formula, problem.table, "logit", **options)
    return Call(run, lambda fit: fit.deviance, lambda fit: [fit.coef(), fit.se()])


def _fereg(library: Any, problem: Absorbed, tol: float) -> Call:
    return _feglm(library, problem, tol, nthreads=problem.threads)


def _absorbed_race(problem: Absorbed) -> Race:
    peers = {
        "fereg": Contender("fereg", _fereg, 1e-3),
        "pyfixest": Contender("pyfixest", _feglm, 1e-3),
    }
    return Race(problem, ours(_our_absorbed), peers)


RACES: dict[str, Callable[[], Race]] = {
    "ordinal, 500 x 5, 4 classes": lambda: _ordinal_race(_ordinal(500, 5, 4)),
    "ordinal, 120,000 x 14, 6 classes": lambda: _ordinal_race(_ordinal(120_000, 14, 6)),
    "ordinal, wine": lambda: _ordinal_race(Ordinal(*real_case("wine_ordinal")[:2])),
    "matched, 200 sets of 3, 4 columns": lambda: _matched_race(_matched(200, 3, 4)),
    "matched, 40,000 sets of 5, 12 columns": lambda: _matched_race(_matched(40_000, 5, 12)),
    "matched, travel": lambda: _matched_race(Matched(*real_case("travel_matched")[:2], size=4)),
    "absorb, 2,000 x 3, 100 levels": lambda: _absorbed_race(_absorbed(2000, 3, [100])),
    "absorb, 400,000 x 6, 15,000 and 60 levels": lambda: _absorbed_race(
        _absorbed(400_000, 6, [15_000, 60])
    ),
    "absorb, psid": lambda: _absorbed_race(_psid()),
}

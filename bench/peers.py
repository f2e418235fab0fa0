"""How to ask each other library for the same optimum.

Every peer gets the array or frame that logreg_fast gets, so a conversion that it needs is timed.
A column of ones, for those that fit no intercept themselves, is made beforehand and is not.
"""

import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from .problem import Problem, Solution

MAX_ITER = 100_000  # the tolerance or the time limit stops a peer, never the count
MAX_HESSIAN = 8000  # columns of a dense Hessian
TABLE_DECADES = range(5, 13)  # each trial from a frame takes seconds, so skip the loosest


@dataclass(frozen=True)
class Fit:
    """The call to time, which takes ``X``, and how to read a solution from its result."""

    run: Callable[[Any], Any]
    read: Callable[[Any], Solution] = lambda model: (model.coef_, model.intercept_)


def factors_of(table: Any) -> list[str]:
    """Return the names of a pandas frame's text and categorical columns."""
    return [name for name, dtype in table.dtypes.items() if dtype.kind == "O"]


def encoder(table: Any) -> Any:
    """Return scikit-learn's transformer from a frame to its numbers, then its indicators."""
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder

    factors = factors_of(table)
    numbers = [name for name in table if name not in factors]
    return make_column_transformer(("passthrough", numbers), (OneHotEncoder(), factors))


def _sklearn(library: Any, problem: Problem, tol: float, **options: Any) -> Fit:
    total = problem.l1 + problem.l2
    options |= {"alpha": total, "l1_ratio": problem.l1 / total if total else 0.0}
    make = partial(library.LogisticRegression, tol=tol, max_iter=MAX_ITER, random_state=0)
    if problem.table is not None:
        return Fit(lambda X: make(**options).fit(encoder(X).fit_transform(X), problem.y))
    return Fit(lambda X: make(**options).fit(X, problem.y))


def _intelex(library: Any, problem: Problem, tol: float) -> Fit:
    return _sklearn(library, problem, tol, n_jobs=problem.threads)


def _mean_scale(problem: Problem) -> dict[str, float]:
    total = problem.l1 + problem.l2
    return {"alpha": total / len(problem.y), "l1_ratio": problem.l1 / total if total else 0.0}


def _glum(library: Any, problem: Problem, tol: float, solver: str) -> Fit:
    options = {"family": "binomial", "solver": solver, "gradient_tol": tol, "max_iter": MAX_ITER}
    make = partial(library.GeneralizedLinearRegressor, **options, **_mean_scale(problem))
    if problem.table is not None:  # it takes categoricals, but no text
        types = dict.fromkeys(factors_of(problem.table), "category")
        return Fit(lambda X: make().fit(X.astype(types), problem.y))
    return Fit(lambda X: make().fit(X, problem.y))


def _skglm(library: Any, problem: Problem, tol: float) -> Fit:
    make = partial(library.SparseLogisticRegression, tol=tol, max_iter=1000, **_mean_scale(problem))
    return Fit(lambda X: make().fit(X, problem.y))


def _liblinear(library: Any, problem: Problem, tol: float) -> Fit:
    cost = 1 / (problem.l1 or problem.l2 or 1e-12)
    options = f"-s {6 if problem.l1 else 0} -c {cost!r} -e {tol} -B 1 -R -q"
    return Fit(
        lambda X: library.train(problem.y, scipy.sparse.csr_matrix(X), options),
        lambda model: model.get_decfun(model.get_labels().index(1)),
    )


def _glmnet(library: Any, problem: Problem, tol: float, warm_starts: int = 0) -> Fit:
    """Fit a path, or one strength, which glmnet may approach through `warm_starts` larger ones."""
    if problem.strengths is None:
        strength, l1_ratio = _mean_scale(problem).values()
        lambdas, kept = strength * 2.0 ** np.arange(warm_starts, -1, -1), slice(warm_starts, None)
    else:
        lambdas, l1_ratio, kept = problem.strengths / len(problem.y), 1.0, slice(None)
    binary = problem.n_classes == 2
    control = library.fastnet.FastNetControl(thresh=tol, fdev=0.0, devmax=1.0, maxit=10**8)
    options = {"lambda_values": lambdas, "alpha": l1_ratio, "standardize": False}
    make = partial(library.LogNet if binary else library.MultiClassNet, control=control, **options)
    return Fit(
        lambda X: make().fit(X.tocsc() if problem.sparse else X, problem.y),
        lambda net: (np.moveaxis(net.coefs_[kept], 1, -1), net.intercepts_[kept]),
    )


def with_ones(X: np.ndarray) -> np.ndarray:
    """Return `X` after a column of ones, in float64 and Fortran order."""
    return np.asfortranarray(np.column_stack([np.ones(len(X)), X]))


def _fastlr(library: Any, problem: Problem, tol: float) -> Fit:
    design, y = with_ones(problem.X), problem.y.astype(np.float64)
    return Fit(
        lambda _: library.fastlr(design, y, tol=tol),
        lambda result: (result.coefficients[1:], result.coefficients[0]),
    )


def _statsmodels(library: Any, problem: Problem, tol: float) -> Fit:
    design = with_ones(problem.X)
    return Fit(
        lambda _: library.Logit(problem.y, design, check_rank=False).fit(tol=tol, disp=False),
        lambda result: (result.params[1:], result.params[0]),
    )


_TRAITS: dict[str, Callable[[Problem], bool]] = {
    "single": lambda problem: problem.strengths is None,
    "binary": lambda problem: problem.n_classes == 2,
    "dense": lambda problem: not problem.sparse,
    "smooth": lambda problem: problem.l1 == 0,
    "unpenalised": lambda problem: problem.l1 == problem.l2 == 0,
    "lasso": lambda problem: problem.l1 > 0,
    "unmixed": lambda problem: problem.l1 == 0 or problem.l2 == 0,
    "narrow": lambda problem: problem.X.shape[1] * problem.n_classes <= MAX_HESSIAN,
}


@dataclass(frozen=True)
class Peer:
    """One solver of one library.

    Attributes
    ----------
    needs : str
        The traits that a problem must have for this solver to take it.
    decades : range
        Its tolerances, as negative powers of ten.
    jit : bool
        Whether it compiles code on its first call.
    tables : bool
        Whether it races from a frame with factors.
    """

    module: str
    adapter: Callable[[Any, Problem, float], Fit]
    needs: str
    decades: range = range(1, 13)
    threaded: bool = True
    jit: bool = False
    tables: bool = False

    @property
    def package(self) -> str:
        """The name under which its library is imported."""
        return self.module.partition(".")[0]

    def takes(self, problem: Problem) -> bool:
        """Return whether the peer is installed and solves this kind of problem."""
        if self.package in absent() or not (self.tables or problem.table is None):
            return False
        return all(_TRAITS[trait](problem) for trait in self.needs.split())

    def fit(self, problem: Problem, tol: float) -> Fit:
        """Return the peer's call for this problem."""
        return self.adapter(importlib.import_module(self.module), problem, tol)

    def load(self, problem: Problem) -> None:
        """Import and compile, so that the processes forked later need not."""
        importlib.import_module(self.module)
        if self.jit:
            corner = replace(problem, X=problem.X[:20, :5].copy(), y=np.arange(20) % 2)
            corner = corner.lasso(0.1) if problem.l1 else corner
            self.fit(corner, 1e-2).run(corner.X)


def _sklearn_peer(solver: str, needs: str, **traits: Any) -> Peer:
    adapter = partial(_sklearn, solver=solver)
    return Peer("sklearn.linear_model", adapter, f"single {needs}", **traits)


def _glum_peer(solver: str, needs: str) -> Peer:
    return Peer("glum", partial(_glum, solver=solver), f"single binary {needs}", tables=True)


_GLMNET = Peer("glmnet.paths", _glmnet, "", range(5, 17), threaded=False)
_PLAIN = "single binary dense narrow unpenalised"

# Those likely to be fast come first, since each one's time limits those after it.
PEERS: dict[str, Peer] = {
    "fastlr": Peer("fastlr", _fastlr, _PLAIN, range(0, 11)),
    "intelex lbfgs": Peer("sklearnex.linear_model", _intelex, "single dense smooth", range(-2, 13)),
    "sklearn newton-cholesky": _sklearn_peer("newton-cholesky", "smooth narrow", tables=True),
    "liblinear": Peer(
        "liblinear.liblinearutil", _liblinear, "single binary unmixed", threaded=False, jit=True
    ),
    "sklearn newton-cg": _sklearn_peer("newton-cg", "smooth", tables=True),
    "sklearn lbfgs": _sklearn_peer("lbfgs", "smooth", tables=True),
    "glmnet": _GLMNET,
    "glmnet warm-started": replace(
        _GLMNET, adapter=partial(_glmnet, warm_starts=4), needs="single lasso"
    ),
    "glum irls-ls": _glum_peer("irls-ls", "smooth narrow"),
    "glum irls-cd": _glum_peer("irls-cd", "lasso"),
    "glum lbfgs": _glum_peer("lbfgs", "smooth"),
    "skglm": Peer("skglm", _skglm, "single binary lasso", threaded=False, jit=True),
    "statsmodels": Peer("statsmodels.api", _statsmodels, _PLAIN, range(0, 11)),
    "sklearn newton-cd-gram": _sklearn_peer("newton-cd-gram", "lasso narrow"),
    "sklearn newton-cd": _sklearn_peer("newton-cd", "lasso"),
    "sklearn sag": _sklearn_peer("sag", "smooth", threaded=False),
    "sklearn saga": _sklearn_peer("saga", "", threaded=False),
}


def absent() -> list[str]:
    """Return the peers' libraries that are not installed."""
    packages = {peer.package for peer in PEERS.values()}
    return sorted(name for name in packages if importlib.util.find_spec(name) is None)

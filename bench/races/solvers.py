"""How to ask logreg_fast and each other library for the same fit or path."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from ..contender import Call, Contender, Race, ours
from ..problem import Problem

MAX_ITER = 100_000  # the tolerance or the time limit stops a peer, never the count
MAX_HESSIAN = 8000  # columns of a dense Hessian
PATH_TOL = 1e-10  # where the search starts on a path
WARM_STARTS = 4  # larger strengths, each twice the next, through which a peer may approach its own


def our_solution(model: Any) -> tuple[Any, Any]:
    return model.coef, model.intercept


def estimator_solution(model: Any) -> tuple[Any, Any]:
    return model.coef_, model.intercept_


def our_fit(lf: Any, problem: Problem, _: None) -> Call:
    data, options = (problem.features(), problem.y), {"n_threads": problem.threads}
    if problem.group_size > 1:
        options["l1_groups"] = np.arange(problem.X.shape[1]) // problem.group_size
    if problem.strengths is not None:
        return Call(partial(lf.path, *data, strengths=problem.strengths, **options), our_solution)
    return Call(partial(lf.fit, *data, l2=problem.l2, l1=problem.l1, **options), our_solution)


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


def with_ones(X: np.ndarray) -> np.ndarray:
    """Return `X` after a column of ones, in float64 and Fortran order."""
    return np.asfortranarray(np.column_stack([np.ones(len(X)), X]))


def _mean_scale(problem: Problem) -> tuple[float, float]:
    """Return the strength of the penalty beside the mean loss, and the lasso's share of it."""
    total = problem.l1 + problem.l2
    return total / len(problem.y), problem.l1 / total if total else 0.0


def _lambdas(problem: Problem, warm_starts: int) -> tuple[np.ndarray, float]:
    """Return the strengths to ask of a solver of paths, and the lasso's share."""
    if problem.strengths is not None:
        return problem.strengths / len(problem.y), 1.0
    strength, l1_ratio = _mean_scale(problem)
    return strength * 2.0 ** np.arange(warm_starts, -1, -1), l1_ratio


def _sklearn(library: Any, problem: Problem, tol: float, **options: Any) -> Call:
    total, X, y = problem.l1 + problem.l2, problem.features(), problem.y
    options |= {"C": 1 / total if total else np.inf, "l1_ratio": _mean_scale(problem)[1]}
    make = partial(library.LogisticRegression, tol=tol, max_iter=MAX_ITER, **options)
    if problem.table is not None:
        return Call(lambda: make().fit(encoder(X).fit_transform(X), y), estimator_solution)
    return Call(lambda: make().fit(X, y), estimator_solution)


def _intelex(library: Any, problem: Problem, tol: float) -> Call:
    return _sklearn(library, problem, tol, solver="lbfgs", n_jobs=problem.threads)


def _glum(library: Any, problem: Problem, tol: float, solver: str) -> Call:
    (alpha, l1_ratio), X, y = _mean_scale(problem), problem.features(), problem.y
    options = {"family": "binomial", "solver": solver, "gradient_tol": tol, "max_iter": MAX_ITER}
    make = partial(library.GeneralizedLinearRegressor, alpha=alpha, l1_ratio=l1_ratio, **options)
    if problem.table is not None:  # it takes categoricals, but no text
        types = dict.fromkeys(factors_of(X), "category")
        return Call(lambda: make().fit(X.astype(types), y), estimator_solution)
    return Call(lambda: make().fit(X, y), estimator_solution)


def _skglm(library: Any, problem: Problem, tol: float) -> Call:
    alpha, l1_ratio = _mean_scale(problem)
    make = partial(library.SparseLogisticRegression, alpha, l1_ratio, tol=tol, max_iter=1000)
    return Call(lambda: make().fit(problem.X, problem.y), estimator_solution)


def liblinear_options(library: Any, problem: Problem, tol: float, threads: int) -> Any:
    cost = 1 / (problem.l1 or problem.l2 or 1e-12)
    options = f"-s {6 if problem.l1 else 0} -c {cost!r} -e {tol} -B 1 -R -q"
    return library.parameter(options + f" -m {threads}" * (threads > 1))


def liblinear_solution(model: Any) -> tuple[Any, Any]:
    w = np.array(model.w[: model.nr_feature + 1]) * (1 if model.label[0] == 1 else -1)
    return w[:-1], w[-1]


def _liblinear(library: Any, problem: Problem, tol: float) -> Call:
    rows = library.problem(problem.y, scipy.sparse.csr_matrix(problem.X), bias=1)  # its own layout
    options = liblinear_options(library, problem, tol, problem.threads)
    return Call(partial(library.train, rows, options), liblinear_solution)


def _adelie(library: Any, problem: Problem, tol: float, warm_starts: int = 0) -> Call:
    X, y, threads = problem.X, problem.y.astype(problem.X.dtype), problem.threads
    lambdas, alpha = _lambdas(problem, warm_starts)
    view = library.matrix.sparse if problem.sparse else library.matrix.dense
    options = {"lmda_path": lambdas, "alpha": alpha, "tol": tol, "irls_tol": tol}
    options |= {"groups": np.arange(0, X.shape[1], problem.group_size), "max_iters": 10**9}
    solve = partial(library.grpnet, early_exit=False, progress_bar=False, n_threads=threads)
    return Call(
        lambda: solve(view(X, n_threads=threads), library.glm.binomial(y), **options),
        lambda state: (state.betas[warm_starts:].toarray(), state.intercepts[warm_starts:]),
    )


def _glmstar(library: Any, problem: Problem, tol: float) -> Call:
    lambdas, alpha = _lambdas(problem, 0)
    control = library.fastnet.FastNetControl(thresh=tol, fdev=0.0, devmax=1.0, maxit=10**8)
    options = {"lambda_values": lambdas, "alpha": alpha, "standardize": False, "control": control}
    make = partial(library.LogNet if problem.n_classes == 2 else library.MultiClassNet, **options)
    return Call(
        lambda: make().fit(problem.X, problem.y),
        lambda net: (np.moveaxis(net.coefs_, 1, -1), net.intercepts_),
    )


_GLMNET_CALL = """function(x, y, lambda, alpha, thresh) {
    y <- factor(y)
    family <- if (nlevels(y) == 2) "binomial" else "multinomial"
    control <- list(thresh = thresh, maxit = 1e8, fdev = 0, devmax = 1)
    function() glmnet::glmnet(
        x, y, family, alpha = alpha, lambda = lambda, standardize = FALSE, control = control
    )
}"""
_GLMNET_COEF = "function(fit) unlist(lapply(c(coef(fit)), as.vector), use.names = FALSE)"
_R_SPARSE = """function(i, p, x, dims)
    Matrix::sparseMatrix(i = i, p = p, x = x, dims = dims, index1 = FALSE)"""


def _glmnet(library: Any, problem: Problem, tol: float, warm_starts: int = 0) -> Call:
    """R's glmnet, in an R that runs inside the worker and holds the data beforehand."""

    def vector(values: Any) -> Any:
        flat = np.asarray(values, np.float64).ravel("F")
        return library.rinterface.FloatSexpVector.from_memoryview(memoryview(flat))

    X, (lambdas, alpha), r = problem.X, _lambdas(problem, warm_starts), library.r
    if problem.sparse:
        x = r(_R_SPARSE)(*map(vector, (X.indices, X.indptr, X.data, X.shape)))
    else:
        x = r["matrix"](vector(X), len(X))
    run = r(_GLMNET_CALL)(x, vector(problem.y), vector(lambdas), alpha, tol)

    def solution(fit: Any) -> tuple[Any, Any]:
        by_class = np.array(r(_GLMNET_COEF)(fit)).reshape(-1, len(lambdas), X.shape[1] + 1)
        w = by_class.swapaxes(0, 1)[warm_starts:]
        return w[..., 1:], w[..., 0]

    return Call(library.rinterface.SexpClosure(run), solution)


def _fastlr(library: Any, problem: Problem, tol: float) -> Call:
    return Call(
        partial(library.fastlr, with_ones(problem.X), problem.y.astype(np.float64), tol=tol),
        lambda result: (result.coefficients[1:], result.coefficients[0]),
    )


def _statsmodels(library: Any, problem: Problem, tol: float) -> Call:
    design = with_ones(problem.X)
    return Call(
        lambda: library.Logit(problem.y, design, check_rank=False).fit(tol=tol, disp=False),
        lambda result: (result.params[1:], result.params[0]),
    )


def _sklearn_peer(solver: str, tol: float, orders: str, **traits: Any) -> Contender:
    prepare = partial(_sklearn, solver=solver, random_state=0)
    return Contender("sklearn.linear_model", prepare, tol, orders, **traits)


def _glum_peer(solver: str, tol: float) -> Contender:
    return Contender("glum", partial(_glum, solver=solver), tol, "F")


def _warm_started(peer: Contender) -> Contender:
    return replace(peer, prepare=partial(peer.prepare, warm_starts=WARM_STARTS))


_TRAITS: dict[str, Callable[[Problem], bool]] = {
    "single": lambda problem: problem.strengths is None,
    "binary": lambda problem: problem.n_classes == 2,
    "dense": lambda problem: not problem.sparse,
    "array": lambda problem: problem.table is None and problem.frame is None,
    "lasso": lambda problem: problem.l1 > 0 or problem.strengths is not None,
    "smooth": lambda problem: problem.l1 == 0 and problem.strengths is None,
    "unpenalised": lambda problem: problem.l1 == problem.l2 == 0 and problem.strengths is None,
    "unmixed": lambda problem: problem.l1 == 0 or problem.l2 == 0,
    "narrow": lambda problem: problem.X.shape[1] * (problem.n_classes - 1) <= MAX_HESSIAN,
    "tall": lambda problem: problem.X.shape[1] <= min(len(problem.y), MAX_HESSIAN),
    "ungrouped": lambda problem: problem.group_size == 1,
    # Solvers that visit one entry or column at a time cannot keep up with BLAS on the others.
    "scalar": lambda problem: problem.sparse or problem.l2 == 0 or problem.X.size <= 2_000_000,
}

_ADELIE = Contender("adelie", _adelie, 1e-6, "F", environment="adelie")
_GLMNET = Contender("rpy2.robjects", _glmnet, 1e-6, "F", False, True, environment="r")
_INTELEX = Contender("sklearnex.linear_model", _intelex, 1.0, "C", environment="intelex")
_PLAIN = "binary dense array narrow unpenalised"

# Each peer, and the traits that a problem must have for it to be entered.
PEERS: dict[str, tuple[Contender, str]] = {
    "fastlr": (Contender("fastlr", _fastlr, 1e-1, "F"), _PLAIN),
    "intelex lbfgs": (_INTELEX, "dense smooth"),
    "sklearn newton-cholesky": (_sklearn_peer("newton-cholesky", 1e-2, "CF"), "smooth narrow"),
    "sklearn newton-cd-gram": (_sklearn_peer("newton-cd-gram", 1e-3, "CF"), "single lasso tall"),
    "liblinear": (
        Contender("liblinear.liblinearutil", _liblinear, 1e-3, "C", slow_start=True),
        "single binary array unmixed scalar",
    ),
    "sklearn newton-cg": (_sklearn_peer("newton-cg", 1e-4, "CF"), "smooth"),
    "sklearn lbfgs": (_sklearn_peer("lbfgs", 1e-4, "CF"), "smooth"),
    "glmnet": (_GLMNET, "array ungrouped scalar"),
    "adelie": (_ADELIE, "binary array"),  # with more classes it has only a grouped penalty
    "glmnet warm-started": (_warm_started(_GLMNET), "single array lasso"),
    "adelie warm-started": (_warm_started(_ADELIE), "single binary array lasso"),
    "glmstar": (Contender("glmnet.paths", _glmstar, 1e-6, "F", False), "ungrouped lasso"),
    "sklearn newton-cd": (_sklearn_peer("newton-cd", 1e-3, "F"), "single lasso"),
    "glum irls-ls": (_glum_peer("irls-ls", 1e-2), "binary smooth narrow"),
    "glum irls-cd": (_glum_peer("irls-cd", 1e-3), "single binary lasso"),
    "glum lbfgs": (_glum_peer("lbfgs", 1e-4), "binary smooth"),
    "skglm": (Contender("skglm", _skglm, 1e-4, "F", False, True), "single binary lasso"),
    "statsmodels": (Contender("statsmodels.api", _statsmodels, 1e-1, "F"), _PLAIN),
    "sklearn saga": (_sklearn_peer("saga", 1e-3, "C", threaded=False), "single array scalar"),
}


def fit_race(problem: Problem) -> Race:
    """Return the race of all that can solve a fit or a path."""
    traits = {name for name, holds in _TRAITS.items() if holds(problem)}
    peers = {name: peer for name, (peer, needs) in PEERS.items() if set(needs.split()) <= traits}
    if "array" not in traits:  # everyone gets the same frame, and glum is made for frames
        names = sorted(peers, key=lambda name: "glum" not in name)
        peers = {name: replace(peers[name], orders="K") for name in names}
    if "single" not in traits:  # the worst of a hundred fits needs a tighter tolerance than one
        peers = {name: replace(peer, tol=PATH_TOL) for name, peer in peers.items()}
    always = "adelie" if "single" not in traits and "adelie" in peers else None
    return Race(problem, ours(our_fit, "CF" if "lasso" in traits else "K"), peers, always)

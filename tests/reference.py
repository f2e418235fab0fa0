"""The plain NumPy twin of the kernels and of `fit`, and the judges built on it.

Every family is held as a matrix of weighted counts, one column a class. A binary model is the
two-class case with the first class's score fixed at zero.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import gammaln

EPS = np.finfo(float).eps


def log1pexp(z, out=None):
    z = np.asarray(z, float)
    return np.add(np.maximum(z, 0), np.log1p(np.exp(-np.abs(z))), out=out)


def sigmoid(z, out=None):
    z = np.asarray(z, float)
    small = np.exp(-np.abs(z))
    return np.divide(np.where(z < 0, small, 1), 1 + small, out=out)


def log_softmax(scores):
    """Log-probabilities (n, K), accurate in both tails, from (n,) or (n, K) scores."""
    if scores.ndim == 1:
        return -log1pexp(np.column_stack([scores, -scores]))
    shifted = scores - scores.max(axis=1, keepdims=True)
    others = np.exp(shifted)
    others[np.arange(len(scores)), shifted.argmax(axis=1)] = 0
    return shifted - np.log1p(others.sum(axis=1, keepdims=True))


def as_matrix(X):
    if sparse.issparse(X):
        return sparse.csr_array(X, dtype=float)
    X = np.asarray(X, float)
    return X[:, None] if X.ndim == 1 else X


def as_dense(X):
    return as_matrix(X.toarray() if sparse.issparse(X) else X)


def class_counts(y, weights=None, trials=None):
    """The classes, and the weighted count of each in each row."""
    y = np.asarray(y)
    if y.ndim == 2:
        classes, counts = np.arange(y.shape[1]), y
    elif trials is not None or (y.dtype.kind == "f" and np.any(y % 1)):
        classes, counts = np.arange(2), np.column_stack([(1 if trials is None else trials) - y, y])
    else:
        classes = np.unique(y)
        counts = y[:, None] == classes
    return classes, counts * np.reshape(1.0 if weights is None else weights, (-1, 1)).astype(float)


class Objective:
    """The twin of `logreg_fast.Objective`. Here `l2` may also hold one value per column."""

    def __init__(self, X, y, *, l2=0.0, weights=None, trials=None, offset=None, intercept=True):
        X = as_matrix(X)
        stack = sparse.hstack if sparse.issparse(X) else np.hstack
        self.X = as_matrix(stack([np.ones((X.shape[0], 1)), X])) if intercept else X
        self.classes, self.counts = class_counts(y, weights, trials)
        self.totals = self.counts.sum(axis=1, keepdims=True)
        self.binary = len(self.classes) == 2
        self.modelled = slice(int(self.binary), None)
        self.shape = (1 if self.binary else len(self.classes), self.X.shape[1])
        self.size = self.shape[0] * self.shape[1]
        self.offset = 0.0 if offset is None else np.asarray(offset, float)
        self.intercept = bool(intercept)
        self.l2 = self.per_parameter(l2, 0.0)

    def per_parameter(self, per_column, for_intercept):
        values = np.full(self.shape, for_intercept)
        values[:, int(self.intercept) :] = per_column
        return values.ravel()

    def product(self, w):
        return self.X @ np.reshape(w, self.shape).T

    def log_proba(self, w):
        scores = self.product(w)
        return log_softmax((scores[:, 0] if self.binary else scores) + self.offset)

    def proba_and_complement(self, w):
        log_proba = self.log_proba(w)[:, self.modelled]
        return np.exp(log_proba), -np.expm1(log_proba)

    def residual(self, w):
        p, q = self.proba_and_complement(w)
        counts = self.counts[:, self.modelled]
        return p * (self.totals - counts) - q * counts

    def loss(self, w):
        return -np.sum(self.counts * self.log_proba(w)) + self.l2 @ np.square(w) / 2

    def gradient(self, w):
        return (self.X.T @ self.residual(w)).T.ravel() + self.l2 * w

    def loss_gradient(self, w):
        return self.loss(w), self.gradient(w)

    def hessian_operator(self, w):
        p, q = self.proba_and_complement(w)

        def multiply(v):
            pu = p * self.product(v)
            rows = self.totals * (q * pu - p * (pu.sum(axis=1, keepdims=True) - pu))
            return (self.X.T @ rows).T.ravel() + self.l2 * v

        return LinearOperator((self.size, self.size), multiply, dtype=float)

    def hessian_product(self, w, v):
        return self.hessian_operator(w) @ np.asarray(v, float)

    def hessian(self, w):
        X, (p, q) = as_dense(self.X), self.proba_and_complement(w)
        H = np.zeros((self.size, self.size))
        if not self.binary:
            Z = ((np.sqrt(self.totals) * p)[:, :, None] * X[:, None, :]).reshape(len(X), -1)
            H -= Z.T @ Z
        for k, curvature in enumerate((self.totals * p * q).T):
            block = slice(k * X.shape[1], (k + 1) * X.shape[1])
            H[block, block] = (X.T * curvature) @ X
        return H + np.diag(self.l2)


@dataclass
class Model:
    coef: np.ndarray
    intercept: np.ndarray | float
    classes: np.ndarray | None = None
    log_likelihood: float = np.nan
    n_iter: int = 0
    converged: bool = False

    def decision_function(self, X, offset=None):
        return as_matrix(X) @ self.coef.T + self.intercept + (0 if offset is None else offset)

    def predict_log_proba(self, X, offset=None):
        return log_softmax(self.decision_function(X, offset))

    def predict_proba(self, X, offset=None):
        return np.exp(self.predict_log_proba(X, offset))

    def predict(self, X, offset=None):
        return self.classes[self.predict_log_proba(X, offset).argmax(axis=1)]


class Problem:
    """The whole penalised problem of `fit`, on centred columns where they are dense."""

    def __init__(
        self, X, y, *, l2=0.0, l1=0.0, penalty_factor=None, standardize=False, bounds=None, **data
    ):
        groups = data.pop("l1_groups", None)
        X = as_matrix(X)
        totals = class_counts(y, data.get("weights"), data.get("trials"))[1].sum(axis=1)
        share = totals / totals.sum()
        mean = share @ X
        scale = np.sqrt(share @ (as_dense(X) - mean) ** 2) if standardize else 1.0
        factor = 1.0 if penalty_factor is None else np.asarray(penalty_factor, float)
        centred = data.get("intercept", True) and not sparse.issparse(X)
        self.centre = mean * centred
        self.smooth = Objective(X - mean if centred else X, y, l2=l2 * factor * scale**2, **data)
        lower, upper = (-np.inf, np.inf) if bounds is None else bounds
        self.l1 = self.smooth.per_parameter(l1 * factor * scale, 0.0)
        self.lower = self.smooth.per_parameter(lower, -np.inf)
        self.upper = self.smooth.per_parameter(upper, np.inf)
        self.groups = None
        if groups is not None:  # the intercepts make a group 0, with no penalty
            _, labels, sizes = np.unique(groups, return_inverse=True, return_counts=True)
            self.l1 = self.l1 * self.smooth.per_parameter(np.sqrt(sizes[labels]), 0.0)
            self.groups = self.smooth.per_parameter(labels + 1, 0)

    def norms(self, v):
        """Of each group; without groups, of each parameter."""
        return np.abs(v) if self.groups is None else np.sqrt(np.bincount(self.groups, v**2))

    def value(self, w):
        return self.smooth.loss(w) + self.norms(self.l1 * w).sum()

    def pack(self, model):
        coef = np.atleast_2d(model.coef)
        if self.smooth.intercept:
            coef = np.column_stack([model.intercept + coef @ self.centre, coef])
        return coef.ravel()

    def unpack(self, w):
        W, first = w.reshape(self.smooth.shape), int(self.smooth.intercept)
        coef = W[:, first:]
        intercept = W[:, :first].sum(axis=1) - coef @ self.centre
        if self.smooth.binary:
            return coef[0], float(intercept[0])
        is_free = not self.l1.any() and np.isinf([self.lower, self.upper]).all()
        return coef - is_free * coef.mean(axis=0), intercept - intercept.mean()

    def subgradient(self, gradient, w):
        """The smallest subgradient at `w`, bounds included: zero at the optimum."""
        if self.groups is not None:
            return self.group_subgradient(gradient, w)
        right = np.where(w < self.upper, gradient + np.where(w < 0, -self.l1, self.l1), np.inf)
        left = np.where(w > self.lower, gradient + np.where(w > 0, self.l1, -self.l1), -np.inf)
        return np.minimum(right, 0) + np.maximum(left, 0)

    def group_subgradient(self, gradient, w):
        """The norm's is l1^2 w / |l1 w|; or at zero, l1 u for any |u| <= 1."""
        norms = self.norms(self.l1 * w)[self.groups]
        pulls = self.norms(gradient / np.where(self.l1 > 0, self.l1, np.inf))[self.groups]
        at_zero = gradient * (1 - (self.l1 > 0) / np.maximum(pulls, 1))
        return np.where(norms > 0, gradient + self.l1**2 * w / (norms + (norms == 0)), at_zero)

    def newton_target(self, w):
        """Minimise the quadratic model at `w` by an active-set method."""
        assert self.groups is None, "only kkt_violation judges a group lasso"
        gradient, H = self.smooth.gradient(w), self.smooth.hessian(w)
        scale = np.sqrt(np.maximum(np.diag(H), 1e-100))
        # The ridge only settles flat directions, such as a shift common to all classes.
        unit = H / np.outer(scale, scale) + 1e-12 * np.eye(len(w))
        x, solved = w.copy(), False
        for _ in range(4 * len(w) + 4):
            slope = self.subgradient(gradient + H @ (x - w), x) / scale
            free = (x > self.lower) & (x < self.upper) & ((x != 0) | (self.l1 == 0))
            if solved:
                if not slope[~free].any():
                    break
                free[np.abs(slope * ~free).argmax()] = True
            step = np.zeros_like(x)
            step[free] = -np.linalg.solve(unit[np.ix_(free, free)], slope[free]) / scale[free]
            side = np.sign(np.where(x == 0, -slope, x)) * (self.l1 > 0)
            wall = np.where(step > 0, self.upper, self.lower)
            wall = np.where(side * step < 0, np.clip(0, self.lower, self.upper), wall)
            room = np.divide(wall - x, step, out=np.full_like(x, np.inf), where=step != 0)
            length = room.min(initial=1.0)
            x, solved = np.where(room <= length, wall, x + length * step), length == 1
        return x

    def minimise(self, w, tol, max_iter):
        """IRLS with step halving. Returns the point, the steps taken and whether it converged."""
        value = self.value(w)
        for n_iter in range(1, max_iter + 1):
            target = self.newton_target(w)
            while (new := self.value(target)) > value * (1 + 8 * EPS):
                if np.allclose(target, w, rtol=4 * EPS, atol=1e-200):
                    return w, n_iter, True
                target = (w + target) / 2
            w, value, fall = target, new, value - new
            if fall <= tol * value:
                return w, n_iter, True
        return w, max_iter, False

    def minimise_firth(self, w, max_iter):
        """Each step adds half of a row's leverage to its successes, and half to its failures."""
        smooth, counts = self.smooth, self.smooth.counts
        for n_iter in range(1, max_iter + 1):
            p, q = smooth.proba_and_complement(w)
            Q = np.linalg.qr(smooth.X * np.sqrt(counts.sum(axis=1, keepdims=True) * p * q))[0]
            smooth.counts = counts + np.sum(Q**2, axis=1, keepdims=True) / 2
            smooth.totals = smooth.counts.sum(axis=1, keepdims=True)
            previous, w = w, self.minimise(w, 0.0, 1)[0]
            if np.allclose(w, previous, rtol=1e-11, atol=1e-13):
                return w, n_iter, True
        return w, max_iter, False


def fit(X, y, *, firth=False, start=None, tol=1e-14, max_iter=1000, **options):
    """The twin of `logreg_fast.fit`, for problems whose optimum is unique."""
    problem = Problem(as_dense(X), y, **options)
    w = np.zeros(problem.smooth.size) if start is None else problem.pack(start)
    w = np.clip(w, problem.lower, problem.upper)
    w, *end = problem.minimise_firth(w, max_iter) if firth else problem.minimise(w, tol, max_iter)
    model = Model(*problem.unpack(w), problem.smooth.classes, np.nan, *end)
    model.log_likelihood = log_likelihood(model, X, y, **options)
    return model


def gradient_ascent(X, y, *, rate, n_steps, **options):
    """The textbook baseline: fixed steps up the log-likelihood from zero. Returns a flat `w`."""
    objective = Objective(X, y, **options)
    w = np.zeros(objective.size)
    for _ in range(n_steps):
        w -= rate * objective.gradient(w)
    return w


def penalised_objective(model, X, y, **options):
    problem = Problem(X, y, **options)
    return problem.value(problem.pack(model))


def log_likelihood(model, X, y, *, weights=None, trials=None, **options):
    options |= {"l1": 0.0, "l2": 0.0}
    value = -penalised_objective(model, X, y, weights=weights, trials=trials, **options)
    if trials is not None:
        log_choose = gammaln(np.add(trials, 1)) - gammaln(np.add(y, 1))
        log_choose -= gammaln(np.subtract(trials, y) + 1)
        value += np.sum(log_choose * (1 if weights is None else weights))
    return value


def excess(model, X, y, **options):
    """The relative fall in the objective when exact Newton steps polish `model`."""
    problem = Problem(as_dense(X), y, **options)
    w = problem.pack(model)
    if np.any((w < problem.lower) | (w > problem.upper)):
        return np.inf
    return problem.value(w) / problem.value(problem.minimise(w, 1e-11, 20)[0]) - 1


def newton_decrement(model, X, y, **options):
    """The relative fall that a Newton step predicts, for smooth problems of any width."""
    problem = Problem(X, y, **options)
    w = problem.pack(model)
    gradient = problem.smooth.gradient(w)
    step, _ = cg(problem.smooth.hessian_operator(w), gradient, rtol=1e-2, maxiter=80)
    return abs(gradient @ step) / 2 / problem.value(w)


def kkt_violation(model, X, y, **options):
    """The largest relative fall that moving one parameter predicts, for problems of any width.

    It is zero exactly where the optimality conditions hold, and does not depend on units.
    """
    problem = Problem(X, y, **options)
    smooth, w = problem.smooth, problem.pack(model)
    if np.any((w < problem.lower) | (w > problem.upper)):
        return np.inf
    p, q = smooth.proba_and_complement(w)
    gradient = smooth.gradient(w)
    curvature = ((smooth.X**2).T @ (smooth.totals * p * q)).T.ravel() + smooth.l2 + 1e-100
    if problem.groups is not None:
        return np.max(problem.subgradient(gradient, w) ** 2 / (2 * curvature)) / problem.value(w)
    target = w - gradient / curvature
    target = np.sign(target) * np.maximum(np.abs(target) - problem.l1 / curvature, 0)
    step = np.clip(target, problem.lower, problem.upper) - w
    change = step * (gradient + curvature * step / 2) + problem.l1 * (np.abs(w + step) - np.abs(w))
    return -change.min() / problem.value(w)

"""Judge optimality, by searching for a better point with Newton's method.

Only a point with a lower objective condemns a fit, so an error in a step cannot. Two things hide
such a point from a plain Newton step. Near-copies vanish from a Gram matrix, so the Hessian is kept
as a square root, from a QR factorisation. And a row with a huge value has curvature that makes the
step look short, though a short step ends it. So the search goes on until no probability is fleeing:
the step then gives a feasible dual point, and its predicted fall is about the duality gap.

Arrays over classes and rows have the shape (K, n).
"""

import numpy as np
from checks import TOL
from scipy.linalg import qr, solve_triangular
from scipy.special import gammaln

EPS = np.finfo(float).eps
DAMPING = 1e-13  # a share of a column's length, or of an eigenvalue, that may be rounding error
SHIFT_DAMPING = 1e-9  # its square is near eps, the relative error of the slope that it opposes
NEGLIGIBLE = TOL / 100  # a share of the objective
FLEEING = -0.5  # a change in a log-probability; the dual point is infeasible below -1
SCORE_ERROR = 4 * EPS  # of the sum of a score's absolute terms
MOST_STEPS = 15


def triangle(A):
    """R of the QR factorisation of `A`, damped so that it can be inverted."""
    lengths = np.sqrt(np.einsum("ij,ij->j", A, A))
    R = qr(A, mode="raw", overwrite_a=True, check_finite=False)[1]
    return np.linalg.qr(np.vstack([R, np.diag(DAMPING * lengths + 1e-100)]), mode="r")


def solve(R, b, trans="N"):
    return solve_triangular(R, b, trans, check_finite=False)


class Problem:
    """The objective of `fit`, over a matrix `w` with a row for each score, intercept first."""

    def __init__(self, case):
        options, first = case.options, int(case.intercept)
        used = case.counts.any(axis=1)
        self.case, self.first = case, first
        self.X = np.ones((used.sum(), first + case.X.shape[1]), order="F")
        self.X[:, first:] = case.X[used]
        self.counts = np.ascontiguousarray(case.counts[used].T)
        self.totals = self.counts.sum(axis=0)
        K = len(self.counts)
        self.to_classes = np.eye(K)[:, int(K == 2) :]  # a binary model's first score is 0
        offset = options.get("offset", np.zeros((len(used), self.to_classes.shape[1])))
        self.offset = self.to_classes @ offset.reshape(len(used), -1)[used].T
        self.factor, self.spread = self.per_parameter(options.get("penalty_factor", 1), 0), 1
        if options.get("standardize"):
            share = self.totals / self.totals.sum()
            self.spread = np.sqrt(share @ (self.X - share @ self.X) ** 2)
        lower, upper = options.get("bounds", (-np.inf, np.inf))
        self.lower, self.upper = (
            self.per_parameter(lower, -np.inf),
            self.per_parameter(upper, np.inf),
        )
        self.set_strengths(options.get("l1", 0), options.get("l2", 0))

    def set_strengths(self, l1, l2):
        self.l1, self.l2 = l1 * self.factor * self.spread, l2 * self.factor * self.spread**2

    def per_parameter(self, per_column, for_intercept):
        values = np.empty((self.to_classes.shape[1], self.X.shape[1]))
        values[:, : self.first] = np.reshape(for_intercept, (-1, 1))
        values[:, self.first :] = per_column
        return values

    def product(self, w):
        return self.to_classes @ w @ self.X.T

    def penalty(self, w):
        return self.nonsmooth(w) + np.sum(self.l2 / 2 * w**2)

    def nonsmooth(self, w):
        return np.sum(self.l1 * np.abs(w))

    def newton_step(self, A, b, w, lower, upper):
        return newton_step(A, b, w, self.l1.ravel(), lower, upper)

    def log_choose(self):
        """The binomial coefficients' part of the log-likelihood."""
        trials, y = self.case.options.get("trials"), self.case.y
        if trials is None:
            return 0.0
        trials, y = np.asarray(trials, float), y.astype(float)
        terms = gammaln(trials + 1) - gammaln(y + 1) - gammaln(trials - y + 1)
        return np.sum(terms * self.case.options.get("weights", 1))


class Point:
    def __init__(self, problem, w, scores=None):
        self.problem, self.w = problem, w
        self.scores = problem.product(w) + problem.offset if scores is None else scores
        shifted = self.scores - self.scores.max(axis=0)
        top = shifted == 0
        odds = np.exp(np.maximum(shifted, -700))
        rest = np.sum(odds * ~top, axis=0) + (top.sum(axis=0) - 1)
        self.p = odds / (1 + rest)
        self.q = np.where(top, rest / (1 + rest), 1 - self.p)  # 1 - p, without cancellation
        self.loss = problem.totals @ np.log1p(rest) - np.vdot(problem.counts, shifted)
        self.value = self.loss + problem.penalty(w)

    def residual(self, p, q):
        return p * (self.problem.totals - self.problem.counts) - q * self.problem.counts

    def rounding(self):
        """How far float64 coefficients and scores may move the loss.

        With an error e in each score, that is about sqrt(sum (residual e)^2) + sum curvature e^2.
        """
        problem = self.problem
        terms = problem.to_classes @ np.abs(self.w) @ np.abs(problem.X.T) + np.abs(problem.offset)
        error = SCORE_ERROR * terms
        first_order = np.linalg.norm(self.residual(self.p, self.q) * error)
        return first_order + np.sum(problem.totals * self.p * self.q * error**2)

    def quadratic_model(self, dropped):
        """A and b such that a step d changes the smooth part by (|A d + b|^2 - |b|^2) / 2."""
        problem, (n, m), K = self.problem, self.problem.X.shape, len(self.p)
        p, q = self.p, self.q
        if dropped.any():
            p = p * ~dropped
            q = (1 - np.eye(K)) @ p
        curvature = problem.totals * p * q
        R = triangle(problem.X * np.sqrt(curvature.sum(axis=0))[:, None])
        U = solve(R, problem.X.T, "T")
        # Scores are taken against the commonest class, which removes the shift common to all.
        base = curvature.sum(axis=1).argmax()
        others = np.arange(K) != base
        H = np.zeros((K - 1, m, K - 1, m))
        if K > 2:
            Z = ((np.sqrt(problem.totals) * p[others])[:, None] * U).reshape(-1, n)
            H -= (Z @ Z.T).reshape(H.shape)
        for k, root in enumerate(np.sqrt(curvature[others])):
            Z = U * root
            H[k, :, k] = Z @ Z.T
        H = H.reshape((K - 1) * m, -1)
        scale = np.sqrt(np.diag(H)) + 1e-30
        values, vectors = np.linalg.eigh(H / np.outer(scale, scale))
        roots = np.sqrt(np.maximum(values, DAMPING))
        contrasts = problem.to_classes[others] - problem.to_classes[base]
        A = (vectors * roots).T * scale @ np.kron(contrasts, R)
        b = vectors.T @ ((self.residual(p, q)[others] @ U.T).ravel() / scale) / roots
        ridge = np.sqrt(problem.l2).ravel()
        # Unless a penalty decides the common shift, keep rounding error from moving it.
        undecided = (problem.l1 + problem.l2 == 0) & (K > 2)
        shift = np.tile(np.eye(m), len(self.w)) * undecided.ravel()
        shift *= SHIFT_DAMPING * np.linalg.norm(R, axis=0)[:, None]
        b = np.r_[b, ridge * self.w.ravel(), np.zeros(m)]
        R = triangle(np.column_stack([np.vstack([A, np.diag(ridge), shift]), b]))
        return R[:-1, :-1], R[:-1, -1]


def newton_step(A, b, w, l1, lower, upper):
    """Minimise |A d + b|^2 / 2 + l1 |w + d| within the bounds, by an active-set method."""
    lengths = np.linalg.norm(A, axis=0)
    least, most, zero = lower - w, upper - w, -w
    d, solved, tried = np.zeros_like(w), False, np.zeros(len(w), bool)
    while True:  # a parameter is freed once at most, so this ends
        free = (d > least) & (d < most) & ((d != zero) | (l1 == 0))
        side, misfit = np.sign(d - zero), A @ d + b
        if solved:
            slope = A.T @ misfit
            up = np.where(d < most, -slope - np.where(side < 0, -l1, l1), 0)
            down = np.where(d > least, slope + np.where(side > 0, l1, -l1), 0)
            gain = np.maximum(up, down) / lengths * ~(free | tried)
            if not gain[j := gain.argmax()] > DAMPING * np.linalg.norm(misfit):
                return d
            free[j], tried[j], side[j] = True, True, side[j] or np.sign(up[j] - down[j])
        step = np.zeros_like(w)
        if k := free.sum():
            R = qr(np.column_stack([A[:, free], misfit]), mode="raw", check_finite=False)[1]
            R, projected = R[:k, :k], R[:k, k]
            step[free] = -solve(R, projected + solve(R, (l1 * side)[free], "T"))
        wall = np.where(step > 0, most, least)
        wall = np.where((side * step < 0) & (l1 > 0), np.clip(zero, least, most), wall)
        room = np.divide(wall - d, step, out=np.full_like(w, np.inf), where=step != 0)
        length = room.min(initial=1.0)
        d, solved = np.where(room <= length, wall, d + length * step), not length < 1


def line_search(point, step, change, lower, upper):
    """The best of the step, its doublings and its halvings. It moves the scores by `change`."""
    room = np.where(step > 0, upper - point.w, lower - point.w)[step != 0] / step[step != 0]

    def at(length):
        length = min(length, room.min(initial=np.inf))
        w = np.clip(point.w + length * step, lower, upper)
        return Point(point.problem, w, point.scores + length * change)

    length, best = 1.0, at(1.0)
    factor = 2.0 if best.value <= point.value else 0.25
    for _ in range(30):
        trial = at(length := length * factor)
        if not trial.value < best.value and best.value <= point.value:
            break
        best = trial
    return best if best.value < point.value else point


def descend(point, lower, upper):
    """Yield ever better points, until there is none worth having."""
    problem, dropped = point.problem, np.zeros(point.p.shape, bool)
    for _ in range(MOST_STEPS):
        (A, b), w = point.quadratic_model(dropped), point.w
        step = problem.newton_step(A, b, w.ravel(), lower.ravel(), upper.ravel())
        moved, step = A @ step, step.reshape(w.shape)
        fall = problem.nonsmooth(w) - problem.nonsmooth(w + step) - moved @ (b + moved / 2)
        change = problem.product(step)
        fleeing = (change - np.sum(point.p * change, axis=0) < FLEEING) & (point.p > 1e-100)
        fleeing &= ~dropped
        if fall <= NEGLIGIBLE * point.value and not fleeing.any():
            return
        before, point = point, line_search(point, step, change, lower, upper)
        yield point
        # Leaving out a class's part in a row only lowers the minimum.
        slight = (problem.totals * point.p < NEGLIGIBLE * point.value) & (problem.counts == 0)
        slight &= point.p < 0.01
        if before.value - point.value <= NEGLIGIBLE * point.value and not np.any(fleeing & slight):
            return
        dropped = (dropped | fleeing) & slight


def optimum_fault(problem, model):
    """Check the bounds, the objective and the log-likelihood of a model's coefficients."""
    point = Point(problem, problem.per_parameter(model.coef, model.intercept))
    if np.any((point.w < problem.lower) | (point.w > problem.upper)):
        return "a coefficient is outside its bounds"
    aliased = problem.per_parameter(model.aliased, False) > 0
    if point.w[aliased].any():
        return "an aliased coefficient is not zero"
    # Separated rows are reported at their limit, 0.
    rounding = point.rounding() + 1e-15 * problem.totals.sum()
    # Under complete separation the infimum is zero, and a relative error means nothing.
    if point.value <= TOL * problem.totals.sum() and not (problem.l1.any() or problem.l2.any()):
        rounding += TOL * problem.totals.sum()
    else:
        lower, upper = np.where(aliased, 0, [problem.lower, problem.upper])
        lows = [
            better.value
            for better in descend(point, lower, upper)
            if (excess := point.value - better.value * (1 + TOL) - rounding) > 0
            and excess > better.rounding()
        ]
        if lows:
            fall = 1 - min(lows) / point.value
            return f"the objective {point.value:.12g} can fall by a relative {fall:.1e}"
    expected = problem.log_choose() - point.loss
    allowed = 10 * TOL * point.value + rounding + 1e-11 * problem.log_choose()
    if model.log_likelihood is not None and not abs(model.log_likelihood - expected) <= allowed:
        return f"log_likelihood is {model.log_likelihood:.12g}, not {expected:.12g}"
    return None

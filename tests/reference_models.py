"""Plain NumPy twins of the ordinal and the conditional likelihoods, in `infer`'s parameters."""

import numpy as np
from reference import as_dense, log1pexp, sigmoid


class Likelihood:
    """A subclass has `n_constants`, and gives the loss, each unit's score, and the Hessian."""

    def __init__(self, X, weights, offset):
        self.X = as_dense(X)
        self.weights = np.broadcast_to(1.0 if weights is None else weights, len(self.X))
        self.offset = 0.0 if offset is None else np.asarray(offset, float)

    def loss(self, w):
        return self.derivatives(w)[0]

    def gradient(self, w):
        return self.derivatives(w)[1].sum(axis=0)

    def covariance(self, w):
        return np.linalg.inv(self.derivatives(w)[2])

    def sandwich(self, w, groups=None):
        """Without a correction. Each unit is one observation, whatever its weight."""
        scores, bread = self.derivatives(w)[1], self.covariance(w)
        if groups is not None:
            scores = np.array([scores[groups == g].sum(axis=0) for g in np.unique(groups)])
        return bread @ scores.T @ scores @ bread

    def kkt_violation(self, w, l1=0.0, l2=0.0, lower=-np.inf, upper=np.inf):
        """The steepest fall of the objective along one parameter, in units of its curvature."""
        _, scores, hessian = self.derivatives(w)
        l1, l2 = self.padded(l1, 0), self.padded(l2, 0)
        slope = scores.sum(axis=0) + l2 * w
        up = -(slope + l1 * np.where(w < 0, -1, 1)) * (w < self.padded(upper, np.inf))
        down = (slope + l1 * np.where(w > 0, 1, -1)) * (w > self.padded(lower, -np.inf))
        return (np.maximum(up, down).clip(0) / np.sqrt(hessian.diagonal() + l2 + 1e-300)).max()

    def padded(self, by_column, for_constants):
        slopes = np.broadcast_to(by_column, self.X.shape[1])
        return np.concatenate([np.full(self.n_constants, float(for_constants)), slopes])


class Ordinal(Likelihood):
    """logit P(y <= k) = thresholds[k] - x'b. `y` is numbers."""

    def __init__(self, X, y, weights=None, offset=None):
        super().__init__(X, weights, offset)
        classes = np.unique(np.asarray(y)[self.weights > 0])
        self.y, self.n_constants = (
            np.searchsorted(classes, y).clip(0, len(classes) - 1),
            len(classes) - 1,
        )

    def parameters(self, model):
        return np.append(model.thresholds, model.coef)

    def ends(self, w, labels):
        """Each row's upper and lower threshold less its linear predictor, and their gap."""
        cuts = np.concatenate([[-np.inf], w[: self.n_constants], [np.inf]])
        eta = self.X @ w[self.n_constants :] + self.offset
        return cuts[labels + 1] - eta, cuts[labels] - eta, np.diff(cuts)[labels]

    def log_proba(self, w, labels=None):
        if labels is None:
            return np.column_stack([self.log_proba(w, k) for k in range(self.n_constants + 1)])
        upper, lower, gap = self.ends(w, labels)
        return np.log(-np.expm1(-gap)) - log1pexp(-upper) - log1pexp(lower)

    def derivatives(self, w):
        upper, lower, gap = self.ends(w, self.y)
        marks = np.eye(self.n_constants + 2)[:, 1:-1]
        U, L = (np.hstack([marks[self.y + side], -self.X]) for side in (1, 0))
        odds = np.exp(-gap) / -np.expm1(-gap)
        scores = (
            sigmoid(lower)[:, None] * L - sigmoid(-upper)[:, None] * U - odds[:, None] * (U - L)
        )
        curvatures = [sigmoid(z) * sigmoid(-z) for z in (upper, lower)] + [odds * (1 + odds)]
        hessian = sum(
            (M.T * (self.weights * c)) @ M for M, c in zip((U, L, U - L), curvatures, strict=True)
        )
        return -self.weights @ self.log_proba(w, self.y), self.weights[:, None] * scores, hessian


class Conditional(Likelihood):
    """By the recursion of Gail, Lubin and Rubinstein (1981), in logarithms."""

    n_constants = 0

    def __init__(self, X, y, sets, weights=None, offset=None):
        super().__init__(X, weights, offset)
        self.y, sets = np.asarray(y, bool), np.asarray(sets)
        order = np.argsort(sets, kind="stable")
        order = order[self.weights[order] > 0]
        members = np.split(order, np.unique(sets[order], return_index=True)[1][1:])
        self.sets = [rows for rows in members if 0 < self.y[rows].sum() < len(rows)]

    def parameters(self, model):
        return np.array(model.coef)

    def derivatives(self, w):
        offset, p = np.broadcast_to(self.offset, len(self.X)), self.X.shape[1]
        loss, scores, hessian = 0, np.zeros((len(self.sets), p)), np.zeros((p, p))
        shapes = np.array([(len(rows), self.y[rows].sum()) for rows in self.sets])
        for size, m in np.unique(shapes, axis=0):
            alike = np.flatnonzero((shapes == (size, m)).all(axis=1))
            rows = np.array([self.sets[s] for s in alike]).T
            X, y, weights = self.X[rows] - self.X[rows[0]], self.y[rows], self.weights[rows[0]]
            own, means, covariances = subset_moments(X, X @ w + offset[rows], y, m)
            loss, scores[alike] = loss + weights @ own, weights[:, None] * means
            hessian += np.tensordot(weights, covariances, 1)
        return loss, scores, hessian


def subset_moments(X, eta, y, m):
    """Over a set's subsets of m rows, weighted by exp(sum(eta)) and relative to the events' own:
    the log of the total weight, and the mean and the covariance of sum(x).

    The arguments run over rows and then sets. Entry k of each table is for k of the rows so far.
    """
    (_, count, p), logs = X.shape, np.full((m + 1, X.shape[1]), -np.inf)
    logs[0], means, covariances = 0, np.zeros((m + 1, count, p)), np.zeros((m + 1, count, p, p))
    for i, (x, z, event) in enumerate(zip(X, eta, y, strict=True)):
        less, same = slice(min(i + 1, m)), slice(1, min(i + 1, m) + 1)
        taken, moved = logs[less] + z * ~event, means[less] + x * ~event[:, None]
        logs -= z * event
        means -= x * event[:, None]
        odds = (taken - logs[same])[..., None]
        a, b, apart = sigmoid(odds), sigmoid(-odds), moved - means[same]
        within = a[..., None] * covariances[less] + b[..., None] * covariances[same]
        covariances[same] = within + (a * b * apart)[..., None] * apart[..., None, :]
        means[same], logs[same] = a * moved + b * means[same], np.logaddexp(taken, logs[same])
    return logs[m], means[m], covariances[m]

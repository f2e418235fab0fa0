"""The textbook formulas that the tests of `infer` compare with."""

import numpy as np
from datasets import family_problem
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import log_softmax, xlogy

DOSES, DEATHS = np.arange(1.0, 7), np.array([28, 53, 93, 126, 172, 197])


def counted_problem(*args, **kwargs):
    """As `family_problem`, with whole weights."""
    X, y, options = family_problem(*args, **kwargs)
    return X, y, {k: np.ceil(v) if k == "weights" else v for k, v in options.items()}


class Textbook:
    """A fit to a table of counts, a column for each class. `w` is flat, without the first class."""

    def __init__(self, X, y, *, trials=None, weights=1, offset=None, intercept=True, firth=False):
        X = np.column_stack([X]).astype(float)
        self.Z = np.column_stack([np.ones(len(X)), X]) if intercept else X
        if y.max() > 1 and trials is None:
            self.counts = np.eye(y.max() + 1)[y]
        else:
            self.counts = np.column_stack([(1 if trials is None else trials) - y, y])
        self.weights, self.firth = np.broadcast_to(weights, len(X)), firth
        self.repeats = np.sign(self.weights) if trials is None and (y % 1).any() else self.weights
        self.offset = np.zeros(len(X)) if offset is None else offset
        if self.offset.ndim == 1:
            self.offset = np.outer(self.offset, np.arange(self.counts.shape[1]))
        self.size = (self.counts.shape[1] - 1) * self.Z.shape[1]
        self.w = self.maximise(np.zeros(self.size), np.ones(self.size, bool))

    def log_proba(self, w):
        scores = self.Z @ w.reshape(self.counts.shape[1] - 1, self.Z.shape[1]).T
        return log_softmax(np.insert(scores, 0, 0, axis=1) + self.offset, axis=1)

    def log_likelihood(self, w):
        """Without the binomial coefficients."""
        return self.weights @ (self.counts * self.log_proba(w)).sum(axis=1)

    def objective(self, w):
        penalty = np.linalg.slogdet(self.information(w))[1] / 2 if self.firth else 0
        return self.log_likelihood(w) + penalty

    def row_scores(self, w):
        expected = self.counts.sum(axis=1, keepdims=True) * np.exp(self.log_proba(w))
        return np.hstack(
            [residual[:, None] * self.Z for residual in (self.counts - expected).T[1:]]
        )

    def gradient(self, w):
        gradient = self.weights @ self.row_scores(w)
        if self.firth:
            p = np.exp(self.log_proba(w)[:, 1])
            variances = np.sum(self.Z * np.linalg.solve(self.information(w), self.Z.T).T, axis=1)
            hat = self.weights * self.counts.sum(axis=1) * p * (1 - p) * variances
            gradient += (hat * (0.5 - p)) @ self.Z
        return gradient

    def information(self, w):
        p = np.exp(self.log_proba(w)[:, 1:])
        spread = p[:, :, None] * (np.eye(p.shape[1]) - p[:, None])
        spread *= (self.weights * self.counts.sum(axis=1))[:, None, None]
        return np.einsum("nkl,ni,nj->kilj", spread, self.Z, self.Z).reshape(len(w), len(w))

    def maximise(self, w, free):
        """By Fisher scoring, halving any step that goes downhill."""
        for _ in range(2000):
            step, gradient = np.zeros(self.size), self.gradient(w)
            step[free] = np.linalg.solve(self.information(w)[np.ix_(free, free)], gradient[free])
            if step @ gradient < 1e-20 * self.weights.mean():
                return w + step
            step /= max(1, np.abs(step).max() / 2)
            while self.gradient(w + step) @ step < -0.5 * gradient @ step:
                step /= 2
            w = w + step
        raise AssertionError("the textbook fit did not converge")

    def covariance(self):
        return np.linalg.inv(self.information(self.w))

    def std_error(self):
        return np.sqrt(self.covariance().diagonal())

    def sandwich(self, groups=None):
        weighted = self.weights[:, None] * self.row_scores(self.w)
        scores = weighted / np.maximum(self.repeats, 1)[:, None]
        if groups is not None:
            scores = weighted = (np.unique(groups)[:, None] == groups) @ weighted
        return self.covariance() @ weighted.T @ scores @ self.covariance()

    def deviance(self):
        shares = self.counts / self.counts.sum(axis=1, keepdims=True)
        saturated = self.weights @ xlogy(self.counts, shares).sum(axis=1)
        return 2 * (saturated - self.log_likelihood(self.w))

    def likelihood_ratio(self, slot, value):
        """The chi-squared statistic for holding one parameter at `value`."""
        free, w = np.arange(self.size) != slot, self.w
        for held in np.linspace(w[slot], value, 4)[1:]:
            w = self.maximise(np.where(free, w, held), free)
        return 2 * (self.objective(self.w) - self.objective(w))

    def delta_method(self, function):
        """A function of `w` and its standard error, by central differences."""
        steps = 1e-5 * np.eye(self.size)
        slopes = np.array([function(self.w + h) - function(self.w - h) for h in steps]) / 2e-5
        variance = np.einsum("i...,ij,j...->...", slopes, self.covariance(), slopes)
        return function(self.w), np.sqrt(variance)


def assert_profile_limits(result, book):
    """Each limit is on its own side, where the likelihood ratio reaches the critical value."""
    assert (result.lower < result.estimate).all()
    assert (result.estimate < result.upper).all()
    for limits in (result.lower, result.upper):
        ratios = [book.likelihood_ratio(*held) for held in enumerate(limits.ravel())]
        assert_allclose(ratios, stats.chi2.ppf(result.level, 1), rtol=1e-6)

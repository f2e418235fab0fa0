"""Random problems, and a judge that shares no code with the library.

``python tests/fuzz.py FIRST COUNT`` prints a line for each failing seed. ``generate(seed)`` gives
the problem back: ``lf.fit(case.stored, case.y, **case.options)``.
"""

import sys
import warnings
from dataclasses import dataclass, field

import numpy as np
import reference
from checks import TOL
from datasets import STORAGES, draw_labels
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import expit

import logreg_fast as lf


@dataclass
class Case:
    rng: np.random.Generator
    n_classes: int
    X: np.ndarray
    y: np.ndarray | None = None
    storage: str = "C"
    options: dict = field(default_factory=dict)
    traits: list = field(default_factory=list)

    def has(self, trait, chance):
        """Give the case a trait at random."""
        if drawn := self.rng.random() < chance:
            self.traits.append(trait)
        return drawn

    def log_uniform(self, low, high, size=None):
        return np.exp(self.rng.uniform(np.log(low), np.log(high), size))

    @property
    def stored(self):
        return STORAGES[self.storage](self.X)

    @property
    def counts(self):
        data = self.options.get("weights"), self.options.get("trials")
        return reference.class_counts(self.y, *data)[1]

    @property
    def unpenalised(self):
        return not self.options.keys() & {"l1", "l2", "bounds"}

    def __str__(self):
        n, p = self.X.shape
        penalties = [
            f"{key}={self.options[key]:.2g}" for key in ("l1", "l2") if key in self.options
        ]
        head = f"{n} x {p} {self.storage} {self.X.dtype}, {self.n_classes} classes"
        return ", ".join([head, *penalties, *self.traits])


def draw_shape(rng):
    """Rows, columns and classes: mostly small, sometimes tall, square or wide."""
    ranges = [(5, 400, 1, 14), (300, 4000, 2, 40), (4000, 60_000, 1, 20), (20, 1000, 30, 301)]
    ranges += [(5, 60, 20, 301), (5, 2000, 0.5, 1)]
    n_low, n_high, p_low, p_high = np.log(
        rng.choice(ranges, p=[0.73, 0.13, 0.03, 0.03, 0.06, 0.02])
    )
    n, p = np.exp([rng.uniform(n_low, n_high), rng.uniform(p_low, p_high)]).astype(int)
    most = np.clip(min(n // 2, 400 // (p + 1), 1_000_000 // (n * (p + 1))), 2, 8)
    return n, p, 2 if rng.random() < 0.65 else int(rng.integers(2, most + 1))


def draw_columns(case):
    rng, X = case.rng, case.X
    n, p = X.shape
    if case.has("correlated", 0.3):
        X[:] = X[:, :1] + case.log_uniform(1e-3, 1) * X
    if case.has("heavy tails", 0.15):
        X *= np.exp(rng.normal(0, rng.uniform(0.5, 2.5), (n, p)))
    if case.has("mostly zero", 0.2):
        X[rng.random((n, p)) > case.log_uniform(0.03, 0.6)] = 0
    if case.has("rare levels", 0.2):
        width = (p + 1) // 2
        X[:, :width] = rng.random((n, width)) < case.log_uniform(1.5 / n, 0.5, width)


def draw_response(case):
    rng, X, (n, p) = case.rng, case.X, case.X.shape
    strength = case.log_uniform(0.1, 4)
    if case.has("near separation", 0.12):
        strength = case.log_uniform(5, 300)
    elif case.has("separated", 0.05):
        strength = 1e9
    bias = rng.normal(0, 3, case.n_classes) if case.has("imbalanced", 0.25) else 0.0
    case.y = draw_labels(rng, X, case.n_classes, strength, bias)
    if case.has("sorted", 0.2):
        order = np.argsort(case.y, kind="stable")
        case.X, case.y = X[order], case.y[order]
    if case.has("weights", 0.3):
        spread = case.log_uniform(1.5, 1e3)
        weights = case.log_uniform(1 / spread, spread, n) * case.log_uniform(1e-3, 1e3)
        spare = np.setdiff1d(range(n), np.unique(case.y, return_index=True)[1])
        weights[spare[rng.random(len(spare)) < rng.choice([0, 0.2])]] = 0
        case.options["weights"] = weights
    if case.n_classes == 2 and case.has("trials", 0.15):
        trials = case.options["trials"] = case.log_uniform(1, 500, n).astype(int)
        successes = rng.binomial(trials, expit((2 * case.y - 1) * strength))
        case.y = np.clip(successes, case.y, trials - 1 + case.y)
    elif case.n_classes == 2 and case.has("proportions", 0.08):
        case.y = np.abs(case.y - rng.uniform(0, 0.5, n) * (rng.random(n) < 0.7))
    if case.has("offset", 0.2):
        shape = n if case.n_classes == 2 else (n, case.n_classes)
        case.options["offset"] = rng.normal(rng.normal(0, 5), case.log_uniform(0.1, 5), shape)
    if p and case.has("no intercept", 0.12):
        case.options["intercept"] = False


def draw_units(case):
    """Scale, shift and store the columns. Dependent columns are exactly so in either dtype."""
    rng, X, p = case.rng, case.X, case.X.shape[1]
    single = rng.random() < 0.2
    case.storage = str(rng.choice(list(STORAGES), p=[0.5, 0.2, 0.12, 0.12, 0.03, 0.03]))
    if case.has("shifted", 0.25):
        far = case.storage in "CF" and not single and "no intercept" not in case.traits
        X += case.log_uniform(1, 1e6 if far else 1e2, p) * rng.choice([-1, 0, 1], p)
    if case.has("scaled", 0.4):
        spread = case.log_uniform(10, 1e6)
        X *= case.log_uniform(1 / spread, spread, p)
    if p > 1 and case.has("copied column", 0.08):
        source, copy = rng.choice(p, 2, replace=False)
        X[:, copy] = X[:, source] * rng.choice([1, -1, 4])
    if p > 2 and case.has("full one-hot", 0.06):
        X[:, -3:] = rng.integers(3, size=(len(X), 1)) == np.arange(3)
    if p and case.has("constant column", 0.05):
        X[:, rng.integers(p)] = rng.choice([0, 1, 0.1])
    case.X = X.astype(np.float32 if single else np.float64)


def draw_penalty(case):
    rng, options, (n, p) = case.rng, case.options, case.X.shape
    if p == 0 or rng.random() < (0.3 if p < n else 0.05):
        return
    X, counts = case.X.astype(float), case.counts
    totals = counts.sum(axis=1)
    varies = np.ptp(X[totals > 0], axis=0).all()
    if varies and case.has("standardize", 0.2):
        options["standardize"] = True
        X = X / (X.std(axis=0) + 1e-300)
    kind = rng.choice(["l2", "l1", "both", "bounds"], p=[0.55, 0.25, 0.15, 0.05])
    if kind in ("l2", "both"):
        options["l2"] = case.log_uniform(1e-8, 1e6) if rng.random() < 0.6 else 1.0
    if kind in ("l1", "both"):
        residual = counts - np.outer(totals, counts.sum(axis=0) / totals.sum())
        largest = np.abs(X.T @ residual).max() if varies else totals.mean()
        options["l1"] = max(largest, 1e-6 * totals.mean()) * case.log_uniform(1e-4, 1.5)
    if case.has("penalty factors", 0.2):
        options["penalty_factor"] = case.log_uniform(0.1, 10, p) * (rng.random(p) > 0.15)
    if case.has("bounds", 1 if kind == "bounds" else 0.15):
        unit = 1 / np.where(np.ptp(case.X, axis=0) > 0, case.X.std(axis=0, dtype=float), 1)
        lower = rng.choice([-np.inf, -0.5, 0, 0.05], p, p=[0.4, 0.25, 0.3, 0.05]) * unit
        upper = rng.choice([np.inf, 0.5, 0.05, 0], p, p=[0.5, 0.3, 0.1, 0.1]) * unit
        options["bounds"] = lower, np.maximum(lower, upper)


def generate(seed):
    rng = np.random.default_rng(seed)
    n, p, n_classes = draw_shape(rng)
    case = Case(rng, n_classes, rng.normal(size=(n, p)))
    for draw in (draw_columns, draw_response, draw_units, draw_penalty):
        draw(case)
    return case


def independence(X, intercept):
    """The share of each column's length that lies outside the span of those before it."""
    X = X - X[0] if intercept else X
    basis = np.full((len(X), int(intercept)), len(X) ** -0.5)
    shares = np.zeros(X.shape[1])
    for j, column in enumerate(X.T):
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)
        shares[j] = np.linalg.norm(rest) / (np.linalg.norm(column) + 1e-300)
        if shares[j] > 1e-11:
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
    return shares


def separated_columns(X, counts, intercept):
    """Mark the columns that the overlapping rows leave undetermined; None if it is a close call."""
    if intercept:
        X = np.column_stack([np.ones(len(X)), X - np.median(X, axis=0)])
    X = X / np.abs(X).max(axis=0)
    eye = np.eye(counts.shape[1])
    row, own, other = np.nonzero((counts > 0)[:, :, None] & (eye == 0))
    margins = ((eye[own] - eye[other])[:, 1:, None] * X[row, None, :]).reshape(len(row), -1)
    m, size = margins.shape
    # Maximise the margins, each counted up to 1: a margin that can be positive at all reaches it.
    result = linprog(
        np.r_[np.zeros(size), -np.ones(m)],
        A_ub=sparse.hstack([sparse.csr_array(-margins), sparse.identity(m)]),
        b_ub=np.zeros(m),
        bounds=[(None, None)] * size + [(0, 1)] * m,
    )
    if result.status != 0 or np.abs(result.x).max() > 1e6:
        return None
    overlap = np.vstack([margins[result.x[size:] < 0.5], np.zeros((size, size))])
    _, singular, directions = np.linalg.svd(overlap, full_matrices=False)
    freedom = np.linalg.norm(directions[singular < 1e-11].reshape(-1, X.shape[1]), axis=0)
    if any(np.any((values > 1e-11) & (values < 1e-5)) for values in (singular, freedom)):
        return None
    return freedom[int(intercept) :] > 1e-8


def columns_of(mask):
    return np.atleast_2d(mask).any(axis=0)


def diagnosis_fault(case, model):
    """Check `aliased` by ranks and, on small problems, `separated` by a linear programme."""
    used, intercept = case.counts.any(axis=1), case.options.get("intercept", True)
    X, aliased = case.X[used].astype(float), columns_of(model.aliased)
    shares = independence(X, intercept)
    if np.any(aliased & (shares > 1e-4)):
        return f"independent columns {np.flatnonzero(aliased & (shares > 1e-4))} are called aliased"
    if np.any((shares > 1e-11) & (shares <= 1e-4)):
        return None
    if np.any(aliased != (shares <= 1e-11)):
        return f"aliased is {np.flatnonzero(aliased)}, not {np.flatnonzero(shares <= 1e-11)}"
    if aliased.all() or len(X) * (case.n_classes - 1) > 600 or model.coef.size > 60:
        return None
    expected = separated_columns(X[:, ~aliased], case.counts[used], intercept)
    found = columns_of(model.separated)[~aliased]
    if expected is not None and np.any(found != expected):
        columns = np.flatnonzero(~aliased)
        return f"separated is {columns[found]}, not {columns[expected]}"
    return None


def optimum_fault(case, model):
    """Polish the answer with exact Newton steps, and see whether the objective falls."""
    problem = reference.Problem(case.X, case.y, **case.options)
    smooth, w = problem.smooth, problem.pack(model)
    if np.any((w < problem.lower) | (w > problem.upper)):
        return "a coefficient is outside its bounds"
    aliased = smooth.per_parameter(model.aliased, False)
    if w[aliased].any():
        return "an aliased coefficient is not zero"
    problem.lower[aliased] = problem.upper[aliased] = 0
    value = problem.value(w)
    # Under complete separation the infimum is zero, and a relative error means nothing.
    if value <= TOL * smooth.totals.sum() and not problem.l1.any() and not smooth.l2.any():
        return None
    reach = np.abs(case.X) @ np.abs(np.atleast_2d(model.coef)).T + np.abs(model.intercept)
    rounding = 4 * reference.EPS * np.sum(np.abs(smooth.residual(w)) * reach)
    best = problem.value(problem.minimise(w, TOL / 100, 12)[0])
    rounding += 1e-15 * smooth.totals.sum()  # separated rows are reported at their limit, 0
    if value - best > TOL * best + rounding:
        return f"the objective {value:.12g} can fall by a relative {1 - best / value:.1e}"
    expected = reference.log_likelihood(model, case.X, case.y, **case.options)
    if abs(model.log_likelihood - expected) > 10 * TOL * value + rounding + 1e-11 * abs(expected):
        return f"log_likelihood is {model.log_likelihood:.12g}, not {expected:.12g}"
    return None


def fault(case):
    """What is wrong with the library's answer, or None."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for category in (lf.AliasingWarning, lf.SeparationWarning, lf.ConvergenceWarning):
            warnings.simplefilter("ignore", category)
        try:
            model = lf.fit(case.stored, case.y, **case.options)
        except Exception as error:
            return f"raised {error!r}"
    if not (np.isfinite(model.coef).all() and np.isfinite(model.intercept).all()):
        return "the coefficients are not finite"
    if not model.converged:
        return f"not converged after {model.n_iter} iterations"
    with np.errstate(all="ignore"):
        return (diagnosis_fault(case, model) if case.unpenalised else None) or optimum_fault(
            case, model
        )


def failures(seeds):
    for seed in seeds:
        case = generate(seed)
        if message := fault(case):
            yield f"seed {seed}: {message} [{case}]"


def main(first, count):
    failed = 0
    for line in failures(range(first, first + count)):
        print(line, flush=True)
        failed += 1
    print(f"{failed} of {count} failed", file=sys.stderr)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

"""Judge an ordinal or a matched fit: search for a better point, and check its diagnosis.

The search is Newton's, in an orthonormal basis of the columns that are free to move. Aliasing and
separation are those of a binary problem with the same directions of recession.
"""

import numpy as np
import reference_models
from checks import TOL

from .aliasing import aliasing_fault
from .optimum import EPS, solve, triangle
from .separation import MOST_MARGINS, MOST_PARAMETERS, split_by_a_programme

MOST_STEPS = 4
LENGTHS = 8.0 ** -np.arange(4)


class ModelProblem:
    def __init__(self, case):
        self.case, options, X = case, case.options, case.X.astype(float)
        self.weights = options.get("weights", np.ones(len(X)))
        self.sets = getattr(self.twin(X, 0), "sets", None)
        self.used = np.flatnonzero(self.weights) if self.sets is None else np.concatenate(self.sets)
        self.X, self.origins = X, np.tile(np.median(X[self.used], axis=0), (len(X), 1))
        for rows in self.sets or ():
            self.origins[rows] = np.median(X[rows], axis=0)
        self.factor, self.spread = options.get("penalty_factor", np.ones(X.shape[1])), 1
        if options.get("standardize"):
            share = self.weights / self.weights.sum()
            self.spread = np.sqrt(share @ (X - share @ X) ** 2)
        self.lower, self.upper = options.get("bounds", (-np.inf, np.inf))
        self.set_strengths(options.get("l1", 0), options.get("l2", 0))

    def set_strengths(self, l1, l2):
        self.l1, self.l2 = l1 * self.factor * self.spread, l2 * self.factor * self.spread**2

    def twin(self, X, offset):
        y, options = self.case.y, self.case.options
        if "matched" in options:
            return reference_models.Conditional(X, y, options["matched"], self.weights, offset)
        return reference_models.Ordinal(X, y, self.weights, offset)

    def penalty(self, coef):
        return self.l1 @ np.abs(coef) + self.l2 @ coef**2 / 2

    def fault(self, model):
        return self.diagnosis_fault(model) or self.optimum_fault(model)

    def optimum_fault(self, model):
        coef, centred = np.array(model.coef), self.X - self.origins
        eta = (centred @ coef.astype(np.longdouble)).astype(float)
        eta += self.case.options.get("offset", 0)
        cuts = [] if self.sets else model.thresholds - self.origins[0] @ coef.astype(np.longdouble)
        cuts = np.array(cuts, float)
        loss = self.twin(self.X[:, :0], eta).loss(cuts)
        terms = np.abs(self.X) @ np.abs(coef) + np.abs(cuts).max(initial=0)
        blur = 4 * EPS * self.weights[self.used] @ (1 + terms[self.used]) + self.gap_blur(model)
        if abs(loss + model.log_likelihood) > 10 * TOL * loss + blur:
            return f"the log-likelihood is {model.log_likelihood}, not {-loss}"
        start = best = loss + self.penalty(coef)
        for _ in range(MOST_STEPS):
            value, cuts, coef, eta = self.improve(cuts, coef, eta, ~model.aliased)
            if not value < best * (1 - TOL / 100):
                break
            best = value
        if start - best > TOL * start + blur:
            return f"the objective can fall by {1 - best / start:.1e}"
        return None

    def gap_blur(self, model):
        """What the rounding of the thresholds does to the logarithms of their gaps."""
        if self.sets:
            return 0
        totals = np.bincount(self.case.y, self.weights)[1:-1]
        return totals @ (4 * EPS * np.abs(model.thresholds).max() / np.diff(model.thresholds))

    def improve(self, cuts, coef, eta, allowed):
        """Newton's step, as far as no coefficient passes zero or a bound."""
        centred, m = self.X - self.origins, len(cuts)
        slope = self.twin(centred, eta).gradient(np.r_[cuts, 0 * coef])[m:] + self.l2 * coef
        signs = np.where(coef == 0, -np.sign(slope), np.sign(coef))
        way = -np.sign(slope + self.l1 * signs)
        blocked = np.where(way > 0, coef >= self.upper, coef <= self.lower)
        free = allowed & ~blocked & ((coef != 0) | (np.abs(slope) > self.l1))
        free &= centred[self.used].any(axis=0)
        floor = np.where((self.l1 > 0) & (signs > 0), np.maximum(self.lower, 0), self.lower)
        ceiling = np.where((self.l1 > 0) & (signs < 0), np.minimum(self.upper, 0), self.upper)
        moves, step = np.zeros(m), np.zeros(len(coef))
        if free.any():
            R = triangle(np.vstack([centred[self.used][:, free], np.diag(self.l2[free] ** 0.5)]))
            basis = solve(R, np.eye(len(R)))
        else:
            basis = np.zeros((0, 0))
        twin = self.twin(centred[:, free] @ basis, eta)
        _, scores, hessian = twin.derivatives(np.r_[cuts, np.zeros(len(basis))])
        gradient = scores.sum(axis=0)
        gradient[m:] += (self.l1 * signs + self.l2 * coef)[free] @ basis
        hessian[m:, m:] += basis.T * self.l2[free] @ basis
        if np.isfinite(hessian).all() and len(hessian):
            units = np.sqrt(hessian.diagonal()) + 1e-150
            solution = (
                np.linalg.lstsq(hessian / units / units[:, None], -gradient / units)[0] / units
            )
            moves, step[free] = solution[:m], basis @ solution[m:]
        tried = []
        for length in LENGTHS:
            new = np.clip(coef + length * step, floor, ceiling)
            point = cuts + length * moves, new, eta + centred @ (new - coef)
            value = self.twin(self.X[:, :0], point[2]).loss(point[0]) + self.penalty(new)
            tried.append((np.nan_to_num(value, nan=np.inf), *point))
        return min(tried, key=lambda each: each[0])

    def diagnosis_fault(self, model):
        penalised = self.l1 + self.l2 > 0
        bounded = np.isfinite(self.lower) | np.isfinite(self.upper)
        if np.any(penalised & model.separated | (penalised | bounded) & model.aliased):
            return "columns are marked despite a penalty or a bound"
        free, labels = ~penalised & ~bounded, np.arange(len(penalised))
        if not free.any() or np.any(bounded & ~penalised):
            return None
        if not self.sets:
            X = np.column_stack([np.ones(len(self.used)), self.X[self.used][:, free]])
            if message := aliasing_fault(
                X, np.r_[False, model.aliased[free]], np.r_[-1, labels[free]]
            ):
                return message
        kept = free & ~model.aliased
        if not kept.any() or (margins := self.margins(kept)) is None:
            return None
        present = np.array([np.zeros(len(margins), bool), np.ones(len(margins), bool)])
        truth = split_by_a_programme(margins, present, False)
        if truth is not None and np.any(wrong := truth[: kept.sum()] != model.separated[kept]):
            return f"columns {labels[kept][wrong]} are wrongly marked or missed as separated"
        return None

    def margins(self, columns):
        """Their gradients, in the columns and then any thresholds; None if there are too many."""
        X, y = (self.X - self.origins)[:, columns], self.case.y
        if len(self.used) > MOST_MARGINS:
            return None
        if self.sets:
            pairs = [(X[r][y[r] == 1, None] - X[r][y[r] == 0]) for r in self.sets]
            margins = np.vstack([each.reshape(-1, X.shape[1]) for each in pairs])
        else:
            X, y, marks = X[self.used], y[self.used], np.eye(y.max() + 2)[:, 1:-1]
            upper, lower = np.hstack([-X, marks[y + 1]]), np.hstack([X, -marks[y]])
            margins = np.vstack([upper[y < y.max()], lower[y > 0]])
        small = len(margins) <= 2 * MOST_MARGINS and margins.shape[1] <= MOST_PARAMETERS
        return margins if small else None

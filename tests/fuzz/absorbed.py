"""Problems with absorbed effects. They are judged as the fit with an indicator for each level."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from indicators import indicators, retained_rows, row_effects
from numpy.testing import assert_allclose

import logreg_fast as lf

from .case import Case
from .columns import draw_columns, zipf_levels
from .generator import (
    draw_entry,
    draw_penalty,
    draw_response,
    draw_units,
    draw_y,
    plant_separation,
)

#: The least and most rows, and the most columns and levels.
SHAPES = {"small": (20, 600, 8, 40), "medium": (5000, 40_000, 10, 60)}
BY_ROW = "weights", "trials", "offset"
CLOSE_CALL = 1e6  # with a standard error this many times its usual size, too few digits are left


@dataclass
class AbsorbedCase(Case):
    """X has the retained rows: their indicators, and then the columns that are `given`."""

    given: Case = None
    factors: list = ()
    kept: np.ndarray = None

    def put_to(self, function, **more):
        if function is lf.cross_validate:
            rows = np.arange(len(self.kept))
            more["folds"] = [(rows, rows)]
        result = self.given.put_to(function, absorb=self.factors, **more)
        if function is lf.fit:
            return self.as_indicators(result)
        if function is lf.infer:
            self.check_errors(result)
            return SimpleNamespace(model=self.as_indicators(result.model))
        path = getattr(result, "path", result)
        points = Points(map(self.as_indicators, path))
        points.strengths, points.l1_ratio, points.path = path.strengths, path.l1_ratio, points
        return points

    def as_indicators(self, model):
        Z = self.X[:, : self.X.shape[1] - len(model.coef)]
        effects, found = (
            row_effects(model, [own[self.kept] for own in self.factors]),
            np.zeros(Z.shape[1]),
        )
        left_out = self.given.counts.any(axis=1) & ~self.kept
        limits = model.decision_function(
            self.given.X[left_out], offset=0, absorb=[own[left_out] for own in self.factors]
        )
        assert (limits == np.where(self.given.y[left_out] > 0, np.inf, -np.inf)).all()
        for _ in range(2):
            found += np.linalg.solve(Z.T @ Z, Z.T @ (effects - Z @ found))
        return SimpleNamespace(
            coef=np.append(found, model.coef),
            intercept=model.intercept,
            aliased=np.append(np.zeros(len(found), bool), model.aliased),
            separated=np.append(self.separated_levels[: len(found)], model.separated),
            **{name: getattr(model, name) for name in ("converged", "n_iter", "log_likelihood")},
        )

    @property
    def separated_levels(self):
        """A model does not say which, so they come from the library's fit of the indicators."""
        if "_separated" not in vars(self):
            strengths = {"l2": 1} if self.entry_options else {}
            self._separated = Case.put_to(self, lf.fit, **strengths).separated
        return self._separated

    def check_errors(self, result):
        plain, count = Case.put_to(self, lf.infer), len(result.names)
        assert result.n_parameters == plain.n_parameters - (
            plain.aliased[-count:].sum() - result.aliased.sum()
        )
        errors, spreads = plain.std_error[-count:], self.X[:, -count:].std(axis=0)
        if (plain.aliased[-count:] == result.aliased).all():
            clear = ~(errors * spreads > CLOSE_CALL)
            assert_allclose(result.std_error[clear], errors[clear], rtol=1e-5)


class Points(list):
    """A path's models."""


def draw_factors(dice, n, most):
    factors = []
    for _ in range(dice.pick({1: 4, 2: 4, 3: 2, 4: 0.5})):
        size = dice.count(1, min(most, n // 3))
        labels = zipf_levels(dice, n, size)[:, 0] if dice.has("uneven levels", 0.3) else None
        labels = dice.integers(size, size=n) if labels is None else labels
        if factors and dice.has("nested factor", 0.15):
            labels = factors[0] // dice.count(1, 5)
        elif factors and dice.has("disconnected factor", 0.15):
            labels = labels % 4 * 3 + factors[0] % 3
        elif factors and dice.has("few movers", 0.15):
            labels = np.where(dice.random(n) < 0.05, labels, factors[0] % size)
        elif len(factors) > 1 and dice.has("sum of factors", 0.3):
            labels = factors[0] + factors[1]
        factors.append(labels)
    return factors


def draw_given(dice, size):
    least, most, most_columns, most_levels = SHAPES[size]
    n, p = dice.count(least, most), dice.count(1, most_columns)
    X, signal = draw_columns(dice, n, p)
    factors = draw_factors(dice, n, most_levels)
    effects = [dice.normal(size=own.max() + 1)[own] for own in factors]
    if dice.has("mostly between levels", 0.2):
        X[:, 0] += effects[0] * X[:, 0].std() * dice.log_uniform(1, 1e5)
    # The rows may be sorted, so the factors travel with X.
    y = draw_y(dice, np.column_stack([signal, *effects]), 2)
    case = Case(np.column_stack([X, *factors]), y, traits=dice.traits)
    draw_response(dice, case, 2)
    case.X, factors = case.X[:, : X.shape[1]], list(case.X[:, X.shape[1] :].T.astype(int))
    draw_units(dice, case)
    if dice.has("spanned column", 0.1):
        spanned = sum(dice.integers(9, size=own.max() + 1)[own] for own in factors)
        case.X[:, dice.integers(case.X.shape[1])] = spanned
    if dice.random() < 0.2 * dice.dirt:
        plant_separation(dice, case)
        case.planted = []  # its rows may all be left out
    if dice.has("text labels", 0.2):
        factors[0] = np.char.add("level ", factors[0].astype(str))
    return case, factors


def absorbed_effects(dice, size):
    while True:
        dice.traits.clear()
        given, factors = draw_given(dice, size)
        options = given.options
        kept = retained_rows(factors, given.y, options.get("weights"), options.get("trials"))
        if kept.any():
            break
    rows = {name: options[name][kept] for name in BY_ROW if name in options}
    retained = Case(given.X[kept], given.y[kept], rows, traits=dice.traits)
    if dice.random() < 0.5:
        draw_penalty(dice, retained)
    draw_entry(dice, retained, ["fit", "path", "cross_validate", "infer"])
    options |= (own := {k: v for k, v in retained.options.items() if k not in BY_ROW})
    Z = indicators([labels[kept] for labels in factors])

    def padded(for_levels, values):
        return np.append(np.full(Z.shape[1], for_levels), np.broadcast_to(values, given.X.shape[1]))

    wide = (
        rows | own | {"intercept": False, "penalty_factor": padded(0, own.get("penalty_factor", 1))}
    )
    if retained.entry == "infer":
        del wide["penalty_factor"]
    if "bounds" in own:
        wide["bounds"] = padded(-np.inf, own["bounds"][0]), padded(np.inf, own["bounds"][1])
    return AbsorbedCase(
        np.column_stack([Z, retained.X]),
        retained.y,
        wide,
        entry=retained.entry,
        entry_options=retained.entry_options,
        traits=[*dice.traits, given.storage, f"{len(factors)} factors"],
        given=given,
        factors=factors,
        kept=kept,
    )

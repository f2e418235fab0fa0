"""The tests and contrasts of an `Inference`."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._base.messages import described, quoted
from .._base.threads import blas_threads
from .._base.types import Mask
from .._inference.hypotheses import (
    Test,
    hypotheses,
    is_confounded,
    likelihood_ratio_tests,
    test_columns,
    wald_test,
)
from .._inference.uncertainty import Uncertainty, wald
from .._inputs.arrays import as_finite
from .effects import Effects
from .table import Table


class Statistics(Effects):
    def test_terms(
        self,
        X: Any = None,
        y: Any = None,
        *,
        weights: Any = None,
        trials: Any = None,
        offset: Any = None,
        matched: Any = None,
        absorb: Any = None,
    ) -> Table:
        """Test each term, given all others but the interactions that contain it (type II).

        With no arguments the tests are Wald's, under the fit's covariance. Given the fitted rows,
        they are likelihood-ratio tests: pass a formula's frame, or else what `infer` took.
        """
        names, rows = list(self.model.terms), {"weights": weights, "trials": trials}
        with blas_threads(self._n_threads):
            if X is None:
                terms = hypotheses(self.model._encoding, self.model._layout.n_columns)
                tests = [self._test_term(*term) for term in terms]
                return self._tests("Type II Wald tests", names, tests)
            self._require_likelihood_ratios()
            data = self._fitted("test_terms", X, y, absorb, matched, offset=offset, **rows)[0]
            size = self.n_parameters - self._n_effects
            tests = likelihood_ratio_tests(data, self._has_intercept, self._loss, size)
        return self._tests("Type II likelihood-ratio tests", names, tests)

    def test(self, names: Iterable[Any]) -> Table:
        """A Wald test that the named coefficients, or all those of the named terms, are zero.

        With several classes a name stands for them all, and ``(label, name)`` for one.
        """
        keys = [names] if isinstance(names, str) else list(names)
        if not keys:
            raise ValueError("test needs the name of at least one coefficient or term")
        tested = np.any([self._marks(key, terms=True) for key in keys], axis=0)
        test = wald_test(self._reported, self._placed(self.estimate), tested, tested & False)
        return self._tests("Wald test", [", ".join(map(_label, keys))], [test])

    def contrast(self, weights: Mapping[Any, float]) -> Table:
        """The sum of the named coefficients times their `weights`, and its odds ratio.

        With several classes there is a row for each, unless the keys are ``(label, name)``.
        """
        if not isinstance(weights, Mapping):
            raise TypeError(f"a contrast is a dict such as {{'a': 1}}, but is {described(weights)}")
        factors = as_finite(list(weights.values()), "the contrast", (len(weights),), "position")
        if not factors.any():
            raise ValueError("a contrast needs a weight other than zero")
        if len(kinds := {isinstance(key, tuple) for key in weights}) > 1:
            raise ValueError("give every key of a contrast as (label, name), or none")
        combination = np.tensordot(factors, [self._marks(key) for key in weights], 1)
        family, values, directions = (
            self.model._family,
            self._placed(self.estimate),
            self._reported.directions,
        )
        values = np.where(np.isfinite(values), values, np.nan)
        estimate = np.where(combination != 0, combination * values, 0).sum(1)[family.identified]
        moves = np.einsum("mkj,kj->mk", directions, combination)[:, family.identified]
        classes = None if True in kinds else self.classes
        if classes is None:
            estimate, moves = estimate.sum(keepdims=True), moves.sum(1, keepdims=True)
        errors = np.where(np.isnan(estimate), np.nan, self._known.std_errors(moves))
        shape = (1,) if classes is None else (-1, 1)
        columns = wald(estimate.reshape(shape), errors.reshape(shape), self.level, self._df)
        with np.errstate(over="ignore"):
            columns["odds_ratio"] = np.exp(columns["estimate"])
            columns |= {f"odds_ratio_{side}": np.exp(columns[side]) for side in ("lower", "upper")}
        name = _sum_of(map(_label, weights), factors.tolist())
        return self._table("Contrast in log-odds", (name,), columns, classes)

    def _require_likelihood_ratios(self) -> None:
        if self.penalised_log_likelihood is not None:
            raise ValueError(
                "Firth fits have different penalties, so their likelihoods cannot be compared. "
                'intervals="profile" gives a penalised likelihood-ratio test of each coefficient'
            )
        if self.covariance_type != "model":
            raise ValueError(
                "A likelihood ratio trusts the likelihood, so cannot allow for groups, sampling "
                "weights or a robust covariance. Use the Wald tests of test_terms() or test(...)"
            )

    @property
    def _reported(self) -> Uncertainty:
        return self._known.reported(self.model._family)

    @property
    def _has_intercept(self) -> bool:
        return len(self.names) > self.model._layout.n_columns

    def _placed(self, values: Any) -> Any:
        """A column of the table, shaped like the parameters. The rest are zero."""
        layout, rows = self.model._layout, self.model._family.identified
        placed = layout.zeros(dtype=values.dtype)
        placed[rows, layout.known(self._has_intercept)] = values
        return placed

    def _marks(self, key: Any, terms: bool = False) -> Mask:
        """The parameters that a name, or a class and a name, stand for."""
        marks, classes = np.zeros(self.estimate.shape, bool), list(self.classes or ())
        own, name = marks, key
        if classes and isinstance(key, tuple) and len(key) == 2:
            if key[0] not in classes:
                raise ValueError(f"{key[0]!r} is not one of the classes {quoted(classes)}")
            own, name = marks[classes.index(key[0])], key[1]
        if self.names.count(name) == 1:
            own[..., self.names.index(name)] = True
        elif name in self.names:
            raise ValueError(f"{name!r} names both a column and the intercept: rename the column")
        elif terms and isinstance(name, str) and name in self.model.terms:
            own[..., self._columns][..., self.model.terms[name]] = True
        else:
            raise ValueError(f"{name!r} is not among the coefficients: {quoted(self.names)}")
        return np.asarray(self._placed(marks))

    def _test_term(self, own: Mask, relatives: Mask) -> Test:
        layout, modelled = self.model._layout, self._placed(~self.aliased)
        tested, given = (modelled & layout.mask(False, columns) for columns in (own, relatives))
        relations, aliased = (
            layout.linear.slopes(self._known.relations)[:, 0],
            ~layout.slopes(modelled)[-1],
        )
        if len(relations) and is_confounded(relations, aliased, own, relatives):
            return math.nan, int(tested.sum())
        return wald_test(self._known, self._placed(self.estimate), tested, given)

    def _tests(self, title: str, names: list[str], tests: list[Test]) -> Table:
        return self._table(title, tuple(names), test_columns(tests, self._df))


def _label(key: Any) -> str:
    return ": ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _sum_of(names: Iterable[str], factors: list[float]) -> str:
    """Such as "a - 2 b"."""
    parts = [
        f"{'-' if factor < 0 else '+'} {f'{abs(factor):g} ' * (abs(factor) != 1)}{name}"
        for name, factor in zip(names, factors, strict=True)
    ]
    return " ".join(parts).removeprefix("+ ")

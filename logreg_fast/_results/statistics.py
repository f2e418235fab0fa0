"""The tables that an `Inference` derives from its estimates, and from rows that it is given."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from typing import Any

import numpy as np

from .._base.messages import described, quoted
from .._base.threads import blas_threads
from .._base.types import Floats, Mask
from .._inference.deviance import Totals, totals_of
from .._inference.diagnostics import diagnose
from .._inference.hypotheses import (
    Test,
    hypotheses,
    is_confounded,
    likelihood_ratio_tests,
    test_columns,
    wald_test,
)
from .._inference.marginal import Averages
from .._inference.ordinal import by_class
from .._inference.predictions import Predictions
from .._inference.uncertainty import Uncertainty, wald
from .._inputs.arrays import as_finite, as_non_negative
from .._inputs.features import read_fitted
from .._inputs.response import read_offset, read_response
from .._inputs.source import Rows, Source
from .._problem.data import LocalData
from .._problem.design import Design
from .._problem.family import LINEAR_PREDICTORS
from .model import Model
from .table import Table
lazy from .._inference.matched import MatchedAverages
lazy from .._inputs.matched import read_sets, with_sets
lazy from .._inputs.table.encoding import encode
lazy from .._inputs.variables import as_table, changes
lazy from .._problem.matched import against_rivals
lazy from .absorbed_rows import AbsorbedRows

SAME_LOSS = 1e-6  # relative; it allows for rows that were stored again as float32


class Statistics(Table):
    """The methods of an `Inference` that return a `Table`."""

    model: Model
    estimate: Floats
    aliased: Mask
    covariance_type: str
    penalised_log_likelihood: float | None
    _loss: float
    _totals: Totals
    _known: Uncertainty
    _source: Source
    _n_threads: int
    _n_effects: int

    @property
    def n_parameters(self) -> int:
        return int(np.count_nonzero(~self.aliased)) + self._n_effects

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

    def marginal_effects(
        self,
        X: Any,
        y: Any = None,
        *,
        weights: Any = None,
        sampling_weights: Any = None,
        trials: Any = None,
        offset: Any = None,
        matched: Any = None,
        absorb: Any = None,
        groups: Any = None,
    ) -> Table:
        """Each variable's effect on the probability, through all its terms, averaged over X's rows.

        It is the derivative or, for a factor's level or a column that was fitted with only zeros
        and ones, the difference in probability. A row's share in the average is the product of its
        `weights`, `sampling_weights` and `trials`. `offset` is needed if the fit had one; 0 says
        none. Under a formula, each is by default the column that the fit named.

        With matched sets it is the effect on a row's own chance, while the rest of its set stays.

        With absorbed effects it needs the fitted rows, with `y`, `absorb` and any `groups`. Rows
        that were left out have no effect, and count in the average if they are given.

        The arrays have shape (m,) or (K, m). An effect that the data do not determine is NaN.
        """
        factors = {"weights": weights, "sampling_weights": sampling_weights, "trials": trials}
        encoding, names = self.model._encoding, tuple(self.names[self._columns])
        finite: Any = np.isfinite(np.atleast_2d(self.estimate)[:, self._columns]).all(axis=0)
        family = self.model._family
        if matched is not None or family.name == "matched":
            offset_and_sets = {"offset": offset, "matched": self.model._sets(X, matched)}
        else:
            offset_and_sets = {"offset": offset}
        if self.model._absorbed or absorb is not None:
            given = {"weights": weights, "trials": trials, "offset": offset, "groups": groups}
            average, rows = self._absorbed_averages(X, y, absorb, finite, given)
            averages: Iterable[Averages] = [average]
        elif groups is not None:
            raise TypeError("marginal_effects takes groups only with absorbed effects")
        else:
            rows = self._source.read(
                encoding, "marginal_effects", X, y, **offset_and_sets, **factors
            )
            averages = self._averages(rows, finite, factors)
        moves: Any = zip(names, range(len(names)), strict=True)
        if encoding:
            rows = rows._replace(X=as_table(rows.X, encoding))
            switches = {name: [0, 1] for name in compress(names, self._known.indicators)}
            moves = changes(encoding, rows.X, switches | self._source.levels, names)
        with blas_threads(self._n_threads):
            if family.name == "ordinal":
                moves = list(moves)
                (names, *_), *each = zip(*(own.effects(moves) for own in averages), strict=True)
                (effects, errors), classes = map(np.array, each), tuple(family.classes.tolist())
            else:
                (names, effects, errors), classes = (
                    next(iter(averages)).effects(moves),
                    family.named(),
                )
        return self._table(
            Table._title, names, wald(effects, errors, self.level, self._df), classes
        )

    def _averages(self, rows: Rows, finite: Mask, factors: Iterable[str]) -> Iterator[Averages]:
        """One, or for an ordinal model one for each class."""
        predictions = self._predict(self._design(rows.X), rows.others["offset"])
        shares = np.ones(predictions.design.n_rows)
        for name in factors:
            if rows.others[name] is not None:
                shares = shares * as_non_negative(rows.others[name], name, len(shares))
        if not shares.any():
            raise ValueError("X has no rows with any weight to average over")
        shares = shares / shares.sum()
        if "matched" in rows.others:
            sets = read_sets(rows.others["matched"], len(shares))[1]
            predictions = predictions._replace(
                eta=against_rivals(predictions.eta.ravel(), sets)[:, None]
            )
            return iter([MatchedAverages(predictions, self._known, shares, finite, sets)])
        return (Averages(*own, shares, finite) for own in by_class(predictions, self._known))

    def _absorbed_averages(
        self, X: Any, y: Any, absorb: Any, finite: Mask, given: dict[str, Any]
    ) -> tuple[Averages, Rows]:
        if self._df is not None:
            raise ValueError("marginal_effects is not built for absorb with sampling_weights")
        _, rows, absorbed = self._fitted("marginal_effects", X, y, absorb, **given)
        assert absorbed is not None
        about = self.covariance_type, rows.others["groups"], self.n_parameters
        with blas_threads(self._n_threads):
            return absorbed.averages(self._known, finite, *about), rows

    def diagnostics(
        self,
        X: Any,
        y: Any = None,
        *,
        weights: Any = None,
        trials: Any = None,
        offset: Any = None,
        absorb: Any = None,
    ) -> Table:
        """Each fitted row's residuals, leverage and Cook's distance, as R gives them for a `glm`.

        Pass a formula's frame, or else what `infer` took. The table's `names` are the rows' labels
        in a pandas index, or else their positions.
        """
        self._require_likelihood()
        self.model._family.require_softmax("diagnostics")
        if (root := self._known.model_root) is None:
            raise ValueError("this result was pickled without what leverages need: fit it again")
        given = {"weights": weights, "trials": trials, "offset": offset}
        data, rows, absorbed = self._fitted("diagnostics", X, y, absorb, **given)
        with blas_threads(self._n_threads):
            if absorbed:
                columns = absorbed.diagnose(root, self.n_parameters)
            else:
                columns = diagnose(data, self.model._w, root, self._known.unidentified)
        return self._table("Diagnostics", rows.names(X, data.n_rows), columns, _unit="row")

    def _require_likelihood(self) -> None:
        if self._df is not None:
            raise ValueError(
                "With sampling_weights there is no likelihood, so no deviance, AIC or diagnostics"
            )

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
    def _columns(self) -> slice:
        """The coefficients of X's columns."""
        return slice(len(self.names) - self.model._layout.n_columns, None)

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

    def _table(
        self, title: str, names: Any, columns: dict[str, Floats], classes: Any = None, **more: Any
    ) -> Table:
        about = {"names": names, "classes": classes, "level": self.level, "_df": self._df}
        return Table(**about, **columns, _title=title, **more)

    def _design(self, X: Any) -> Design:
        model = self.model
        if model._encoding:
            return encode(model._encoding, as_table(X, model._encoding))
        return read_fitted(X, model._layout.n_columns, model.feature_names)[0]

    def _predict(self, design: Design, offset: Any) -> Predictions:
        model, n_threads = self.model, self._n_threads
        if model._absorbed:
            raise ValueError("intervals for predictions are not built for absorbed effects")
        family, w, names = model._family, model._w, model.feature_names
        offset = read_offset(model._offset(offset), design.n_rows, family)
        eta = family.predict(design, w, offset, LINEAR_PREDICTORS, n_threads, names)
        return Predictions(family, w, design, eta.reshape(-1, family.n_predictors), n_threads)

    def _fitted(
        self, method: str, X: Any, y: Any, absorb: Any, matched: Any = None, **others: Any
    ) -> tuple[LocalData, Rows, AbsorbedRows | None]:
        """The rows again, once their sums and their likelihood have shown them to be the same."""
        model, source = self.model, self._source
        factors = {f"absorb {k!r}": v for k, v in model._labels(X, absorb).items()}
        if matched is not None or model._family.name == "matched":
            others["matched"] = model._sets(X, matched)
        rows = source.read(model._encoding, method, X, y, **others, **factors)
        design, labels = self._design(rows.X), source.labels(rows, method)
        given = {name: rows.others[name] for name in ("weights", "trials", "offset")}
        response = read_response(
            labels,
            design.n_rows,
            **given,
            classes=source.classes,
            ordinal=model._family.name == "ordinal",
        )
        data = LocalData(design, response, model.feature_names, self._n_threads, model._encoding)
        if "matched" in others:
            data = with_sets(data, rows.others["matched"], None)
        absorbed = AbsorbedRows(model, data, [rows.others[k] for k in factors]) if factors else None
        data = absorbed.data if absorbed else data
        totals = totals_of(data, True)._replace(n_observations=self._totals.n_observations)
        if self._totals.has_rows_of(totals):
            plain = absorbed.with_offset if absorbed else data
            loss = plain.objective(False).loss_gradient(model._w)[0]
            if abs(data.log_constant() - loss - model.log_likelihood) <= SAME_LOSS * (1 + loss):
                return data, rows, absorbed
        design.refuse_not_finite(model.feature_names)
        raise ValueError(
            f"{method} needs the rows that were fitted, with the same weights, trials and offset, "
            "but these have another likelihood"
        )


def _label(key: Any) -> str:
    return ": ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _sum_of(names: Iterable[str], factors: list[float]) -> str:
    """Such as "a - 2 b"."""
    parts = [
        f"{'-' if factor < 0 else '+'} {f'{abs(factor):g} ' * (abs(factor) != 1)}{name}"
        for name, factor in zip(names, factors, strict=True)
    ]
    return " ".join(parts).removeprefix("+ ")

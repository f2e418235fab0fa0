"""The marginal effects of an `Inference`, over rows that it is given."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np

from .._base.threads import blas_threads
from .._base.types import Mask
from .._inference.marginal import Averages
from .._inference.ordinal import by_class
from .._inference.uncertainty import wald
from .._inputs.arrays import as_non_negative
from .._inputs.source import Rows
from .fitted_rows import FittedRows
from .table import Table
lazy from .._inference.matched import MatchedAverages
lazy from .._inputs.matched import read_sets
lazy from .._inputs.variables import as_table, changes
lazy from .._problem.matched import against_rivals


class Effects(FittedRows):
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
        that were left out have no effect, and count in the average if they are given. An absorbed
        column, or that of the sets, has no row.

        The arrays have shape (m,) or (K, m). An effect that the data do not determine is NaN.
        """
        encoding, names = self.model._encoding, tuple(self.names[self._columns])
        given = {"weights": weights, "trials": trials, "offset": offset}
        if self.model._absorbed or absorb is not None:
            averages, rows = self._absorbed_averages(X, y, absorb, matched, groups=groups, **given)
        elif groups is not None:
            raise TypeError("marginal_effects takes groups only with absorbed effects")
        else:
            given |= {"sampling_weights": sampling_weights} | self._sets(X, matched)
            rows = self._source.read(encoding, "marginal_effects", X, y, **given)
            averages = self._averages(rows)
        moves: Any = zip(names, range(len(names)), strict=True)
        if encoding:
            switches = {name: [0, 1] for name in compress(names, self._known.indicators)}
            held = {*self.model.absorbed, getattr(self.model._family, "column", None)}
            table, levels = as_table(rows.X, encoding), switches | self._source.levels
            moves = changes(encoding, table, levels, names, held)
        with blas_threads(self._n_threads):
            if self.model._family.name == "ordinal":
                classes: Any
                moves, classes = list(moves), tuple(self.model.classes.tolist())
                (names, *_), *each = zip(*(own.effects(moves) for own in averages), strict=True)
                effects, errors = map(np.array, each)
            else:
                names, effects, errors = next(averages).effects(moves)
                classes = self.model._family.named()
        columns = wald(effects, errors, self.level, self._df)
        return self._table(Table._title, names, columns, classes)

    @property
    def _finite(self) -> Mask:
        """The columns whose coefficients are."""
        return np.asarray(np.isfinite(np.atleast_2d(self.estimate)[:, self._columns]).all(axis=0))

    def _averages(self, rows: Rows) -> Iterator[Averages]:
        """One, or for an ordinal model one for each class."""
        predictions = self._predict(self._design(rows.X), rows.others["offset"])
        shares = np.ones(predictions.design.n_rows)
        for name in ("weights", "sampling_weights", "trials"):
            if rows.others[name] is not None:
                shares = shares * as_non_negative(rows.others[name], name, len(shares))
        if not shares.any():
            raise ValueError("X has no rows with any weight to average over")
        about = shares / shares.sum(), self._finite
        if "matched" not in rows.others:
            return (Averages(*own, *about) for own in by_class(predictions, self._known))
        sets = read_sets(rows.others["matched"], len(shares))[1]
        log_odds = against_rivals(predictions.eta.ravel(), sets)[:, None]
        return iter(
            [MatchedAverages(predictions._replace(eta=log_odds), self._known, *about, sets)]
        )

    def _absorbed_averages(self, *arguments: Any, **given: Any) -> tuple[Iterator[Averages], Rows]:
        if self._df is not None:
            raise ValueError("marginal_effects is not built for absorb with sampling_weights")
        _, rows, absorbed = self._fitted("marginal_effects", *arguments, **given)
        assert absorbed is not None
        about = self.covariance_type, rows.others["groups"], self.n_parameters
        with blas_threads(self._n_threads):
            return iter([absorbed.averages(self._known, self._finite, *about)]), rows

"""Read rows again as an `Inference` read its own, and diagnose those that it fitted."""

from typing import Any

import numpy as np

from .._base.threads import blas_threads
from .._base.types import Floats, Mask
from .._inference.deviance import Totals, totals_of
from .._inference.diagnostics import diagnose
from .._inference.predictions import Predictions
from .._inference.uncertainty import Uncertainty
from .._inputs.features import read_fitted
from .._inputs.response import read_offset, read_response
from .._inputs.source import Rows, Source
from .._problem.data import LocalData
from .._problem.design import Design
from .._problem.family import LINEAR_PREDICTORS
from .model import Model
from .table import Table
lazy from .._inputs.matched import with_sets
lazy from .._inputs.table.encoding import encode
lazy from .._inputs.variables import as_table
lazy from .absorbed_rows import AbsorbedRows

SAME_LOSS = 1e-6  # relative; it allows for rows that were stored again as float32


class FittedRows(Table):
    """What the methods of an `Inference` share."""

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

    @property
    def _columns(self) -> slice:
        """The coefficients of X's columns."""
        return slice(len(self.names) - self.model._layout.n_columns, None)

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
            raise ValueError("absorbed effects have no intervals or plots of predictions")
        family, w, names = model._family, model._w, model.feature_names
        offset = read_offset(model._offset(offset), design.n_rows, family)
        eta = family.predict(design, w, offset, LINEAR_PREDICTORS, n_threads, names)
        return Predictions(family, w, design, eta.reshape(-1, family.n_predictors), n_threads)

    def _sets(self, X: Any, matched: Any) -> dict[str, Any]:
        """The argument `matched`, if the model has sets or is given them."""
        wanted = matched is not None or self.model._family.name == "matched"
        return {"matched": self.model._sets(X, matched)} if wanted else {}

    def _fitted(
        self, method: str, X: Any, y: Any, absorb: Any, matched: Any = None, **others: Any
    ) -> tuple[LocalData, Rows, AbsorbedRows | None]:
        """The rows again, once their sums and their likelihood have shown them to be the same."""
        model, source = self.model, self._source
        factors = {f"absorb {k!r}": v for k, v in model._labels(X, absorb).items()}
        others |= self._sets(X, matched)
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

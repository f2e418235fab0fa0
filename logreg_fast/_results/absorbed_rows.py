"""The rows of a fit with absorbed effects, read again for a method of its `Inference`."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._base.types import Floats, Mask
from .._estimating.pairs import RULED_OUT
from .._estimating.separation import LIMIT_MARGIN
from .._inference.absorbed import AbsorbedAverages, Partialled
from .._inference.deviance import repeats
from .._inference.diagnostics import diagnose
from .._inference.predictions import Predictions
from .._inference.uncertainty import Uncertainty
from .._inputs.absorbed import screened
from .._inputs.sampling import Drawn, read_sampling
from .._problem.data import LocalData
from .model import Model


class AbsorbedRows:
    """`given` has them all. In `data` those that the fit left out have no weight."""

    def __init__(self, model: Model, given: LocalData, labels: list[Any]) -> None:
        lookup, response, self.given, self.w = model._lookup, given.response, given, model._w
        named = dict(zip(lookup.names, labels, strict=True))
        places = lookup.find(named, given.n_rows, response.row_weights > 0)
        self.data = screened(given, lookup.absorbed(places))
        effects = lookup.effects(places).clip(-RULED_OUT, RULED_OUT)
        self.offset = effects if response.offset is None else effects + response.offset

    @property
    def with_offset(self) -> LocalData:
        """The plain fit that has the effects in its offset."""
        response = replace(self.data.response, offset=self.offset, absorbed=None)
        return self.data.with_response(response)

    @property
    def eta(self) -> Floats:
        return self.data.predictors(self.w, self.offset)

    def diagnose(self, root: Floats, n_parameters: int) -> dict[str, Floats]:
        """A row at its limit has no leverage, as under separation."""
        part = Partialled(self.data, eta := self.eta[:, 0], self.w)
        columns = diagnose(part, self.w, root, root[:0])
        columns["cooks_distance"] *= max(len(root), 1) / n_parameters
        at_limit = (np.abs(eta) >= LIMIT_MARGIN) & (self.given.response.row_weights > 0)
        columns["leverage"][at_limit] = columns["cooks_distance"][at_limit] = np.nan
        return columns

    def averages(
        self, known: Uncertainty, finite: Mask, covariance: str, groups: Any, n_parameters: int
    ) -> AbsorbedAverages:
        """`covariance` is the name of the fit's. Rows at their limits count, with no effect."""
        if covariance.startswith("cluster") != (groups is not None):
            raise TypeError("with absorb, marginal_effects needs the same groups that infer took")
        data, eta, weights = self.data, self.eta, self.given.response.row_weights
        sampling = read_sampling(data, covariance.split()[-1], Drawn(groups, None, None), False)
        correction = sampling.correction(n_parameters, repeats(data, sampling.frequencies).sum())
        rows = Predictions(data.family, self.w, data.design, eta, data.n_threads)
        fitted = Partialled(data, eta[:, 0], self.w), sampling, correction
        return AbsorbedAverages(rows, known, weights / weights.sum(), finite, fitted)

"""Ordered classes, under proportional odds."""

from itertools import pairwise
from typing import NoReturn

import numpy as np
lazy from scipy.special import expit

from .._base.types import Array, Floats, Indices, Mask
from .._native import core
from .family import Family

CANCELLED = 1e-9  # of the terms of a threshold's move: what is left is their rounding error


class Ordinal(Family):
    """logit P(y > t) = eta - c_t, for cuts c from 0. Its own parameters are the gaps between them.

    A row has two *sides*: it is below the cut above its class, and above the one below. `y` is its
    class's number, plus K if the first is to be left out and 2 K if the second is.
    """

    name = "ordinal"
    n_predictors = 1
    code_type = np.int32
    objective_type = core.OrdinalObjective
    is_softmax = is_shift_invariant = has_firth = False
    events = identified = slice(None)

    def __init__(self, classes: Array, gaps: Floats | None = None) -> None:
        self.classes, self.n_own = classes, max(len(classes) - 2, 0)
        self.gaps = gaps  # None until it is `at` some parameters

    @property
    def link(self) -> core.Link:  # type: ignore[override]
        assert self.gaps is not None
        return core.CumulativeLogit(self.gaps)

    def at(self, w: Floats) -> Ordinal:
        return Ordinal(self.classes, self._gaps(w)[0].copy())

    def with_classes(self, classes: Array) -> Ordinal:
        return Ordinal(classes)

    def compile(self, y: Array, weights: Floats | None, offset: Floats | None) -> core.Ordinal:
        return core.Ordinal(y, max(len(self.classes), 2), weights, offset)

    def shares(self, y: Array) -> Array:
        return np.asarray(y[:, None] == np.arange(len(self.classes)))

    def most_probable(self, eta: Floats) -> Indices:
        return np.reshape(self.inverse_link(eta.reshape(-1, 1)).argmax(axis=1), eta.shape)

    def reported(self, w: Floats) -> Floats:
        """Threshold t is c_t less the intercept."""
        result, places = w.copy(), self._places(w)
        result[..., places] = self.cuts(w) - w[..., :1]
        return result

    def reported_move(self, direction: Floats) -> Floats:
        result, places = self.reported(direction), self._places(direction)
        terms = np.abs(direction[..., places]).cumsum(axis=-1)
        result[..., places] *= np.abs(result[..., places]) > CANCELLED * terms
        return result

    def no_slopes(self) -> Floats:
        assert self.gaps is not None
        return np.append(0, self.gaps)[None]

    def constant_names(self) -> list[str]:
        return [f"{below}|{above}" for below, above in pairwise(self.classes.tolist())]

    def cuts(self, w: Floats) -> Floats:
        return np.cumulative_sum(self._gaps(w), axis=-1, include_initial=True)

    def sides(self, y: Array) -> tuple[Indices, Mask]:
        """The number of each row's cut above and its cut below; and whether it has those sides."""
        kinds, labels = np.divmod(y[:, None], len(self.classes))
        cuts = labels - np.arange(2)
        present = (cuts >= 0) & (cuts <= self.n_own) & (kinds >> np.arange(2) & 1 == 0)
        return cuts.clip(0, self.n_own), present

    def leaving_out(self, y: Array, sides: Mask) -> Array:
        return np.asarray(y + len(self.classes) * (sides @ [1, 2]), self.code_type)

    def margins(self, y: Array, eta: Floats, w: Floats) -> Floats:
        """The log-odds that each row is on the right side of its two cuts."""
        return np.asarray((self.cuts(w)[0, self.sides(y)[0]] - eta) * [1, -1])

    def scores(self, y: Array, eta: Floats, w: Floats) -> Floats:
        """Each row's log-likelihood's slope in eta, its cut above, its cut below and its gap."""
        (cuts, present), gaps = self.sides(y), np.append(np.inf, self._gaps(w))
        upper, lower = (expit(-self.margins(y, eta, w)) * present).T
        own_gaps: Floats = gaps[cuts[:, 0]]
        own_gaps[~present.all(axis=1)] = np.inf
        with np.errstate(over="ignore"):
            barrier = 1 / np.expm1(own_gaps)
        return np.array([lower - upper, upper, -lower, barrier])

    def gap_scores(self, y: Array, scores: Floats, clusters: Indices, count: int) -> Floats:
        """From the rows' `scores`, each cluster's in the gaps, which move every later cut."""
        width = self.n_own + 1
        above, below = (clusters[:, None] * width + self.sides(y)[0]).T
        upper, lower, barrier = (
            np.bincount(places, values, count * width).reshape(count, width)[:, 1:]
            for places, values in zip((above, below, above), scores[1:], strict=True)
        )
        return np.asarray((upper + lower)[:, ::-1].cumsum(axis=1)[:, ::-1] + barrier)

    def in_doubt(self, y: Array) -> Mask:
        return np.asarray(self.sides(y)[1].any(axis=1))

    def relative_to(self, k: int, w: Floats, separated: Mask | None) -> NoReturn:
        raise ValueError("an ordinal model has thresholds, and no reference class")

    def _gaps(self, w: Floats) -> Floats:
        return w[..., w.shape[-1] - self.n_own :]

    def _places(self, w: Floats) -> Indices:
        """Of the intercept and the gaps."""
        return np.append(0, np.arange(w.shape[-1] - self.n_own, w.shape[-1]))

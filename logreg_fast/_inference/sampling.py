"""How the rows were drawn, and so which covariance they call for.

A robust one sums over rows (White, 1982) or over clusters of rows (Liang and Zeger, 1986). With the
inverse information R'R and a score s for each, the sandwich is R'MR, where M = sum (Rs)(Rs)'.
Whitened by R, the meat M is near the identity however ill-conditioned X is.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from .._base.types import Floats, Indices
from .._base.warnings import warn
from .._estimating.information import BLOCK, Information, changes_along
from .._native import core
from .._problem.data import LocalData, require_local
from .._problem.design import Dense
from .._problem.family import PROBABILITIES
from .._problem.matched import MatchedResponse
from .._problem.ordinal import Ordinal
from .deviance import Totals, repeats
from .diagnostics import influence
from .optimum import Optimum

MAX_INFLATION = 1e3  # of rounding error, by whitening a meat instead of its scores
NOISE = 1e-6  # a standard error's rounding error, relative to a typical one: sqrt(eps * inflation)
PREDICTOR_ROUNDINGS = 4  # in the sum of a linear predictor's terms


class Strata(NamedTuple):
    """A survey that declares none has one."""

    codes: Indices | None  # for each row
    sizes: Indices  # the sampling units drawn in each, even those with no complete or weighted row
    n_weighted: int  # strata with any weight


class Sampling(NamedTuple):
    covariance: str  # as the caller chose it
    survey: bool  # sampling units drawn with replacement (Binder, 1983), as in R's svyglm
    frequencies: bool  # whether weights repeat rows, rather than count trials or undo sampling
    clusters: Indices | None = None
    n_clusters: int = 0  # with any weight
    strata: Strata | None = None  # of a survey

    @property
    def name(self) -> str:
        """Of the covariance that these amount to."""
        if self.survey:
            return "design-based"
        if self.clusters is None:
            return self.covariance
        return f"cluster {self.covariance}" if self.covariance.startswith("HC") else "cluster"

    def roots(self, optimum: Optimum, known: Information, totals: Totals) -> tuple[Floats, ...]:
        """Of the covariance, its rounding error if that may matter, and the inverse information."""
        model = known.at_zero(known.root)
        if self.name == "model":
            return model, model[:0], model
        meat = self._meat(optimum, known)
        if not np.isfinite(meat).all():
            optimum.data.refuse_overflow()
        floor, n_threads = _rounding(optimum, meat, totals), optimum.data.n_threads
        clear = core.cholesky(meat - floor**2 * np.eye(len(meat)), n_threads).diagonal().all()
        root = np.tensordot(core.cholesky(meat, n_threads), known.root, 1)
        root *= math.sqrt(self.correction(optimum.n_parameters, totals.n_observations))
        return known.at_zero(root), root[:0] if clear else floor * model, model

    def df(self, optimum: Optimum, totals: Totals) -> int | None:
        """The degrees of freedom of a survey's t tests."""
        if not self.strata:
            return None
        n_units, k = self.n_clusters or int(totals.n_rows), optimum.n_parameters
        n_strata = self.strata.n_weighted
        if n_units - n_strata < k:
            warn(
                f"There are too few clusters or rows for t tests: {n_units} sampling units"
                f"{f' in {n_strata} strata' * (n_strata > 1)}, and {k} parameters. There are no "
                "p-values or intervals",
                UserWarning,
            )
        return n_units - n_strata + 1 - k

    def row_scores(self, part: LocalData, w: Floats, root: Floats) -> Floats:
        """What multiplies each row in the meat, for two classes and no survey. `root` is that of
        the inverse information."""
        weights = part.response.row_weights
        if self.name == "model":
            p = _probabilities(part, w)[:, 0]
            return np.sqrt(weights * p * (1 - p))
        if self.clusters is not None:
            return np.asarray(_residuals(part, w, weights)[0])
        hc3 = root if self.covariance == "HC3" else None
        return np.asarray(_row_scores(part, w, self.frequencies, hc3)[0])

    def _meat(self, optimum: Optimum, known: Information) -> Floats:
        data, w = optimum.overlap, optimum.w
        if optimum.firth:
            data = data.mapped(_adjusted, w, known.at_zero(known.root))
        about = w, known.centre, known.root[:, data.family.identified]
        if self.strata and self.strata.codes is not None:
            return self._stratified_meat(require_local(data, "strata"), about, *self.strata[:2])
        if self.clusters is None:
            model = known.at_zero(known.root) if self.covariance == "HC3" else None
            return data.total(_row_meat, *about, self.frequencies, model)
        part = require_local(data, "groups")
        residuals = _residuals(part, w, part.response.row_weights)
        return _cluster_meat(part, *about[1:], self.clusters, residuals)

    def _stratified_meat(
        self, part: LocalData, about: tuple[Floats, Floats, Floats], codes: Any, sizes: Indices
    ) -> Floats:
        """A stratum of n units adds n / (n - 1) times (sum s s' - S S' / n), where S = sum s."""
        w, whitening, n = about[0], about[1:], sizes[codes]
        scores = _residuals(part, w, part.response.row_weights * np.sqrt(n / np.maximum(n - 1, 1)))
        between = _cluster_meat(part, *whitening, codes, scores / np.sqrt(n))
        if self.clusters is None:
            return _squares(part, *whitening, scores) - between
        return _cluster_meat(part, *whitening, self.clusters, scores) - between

    def correction(self, k: int, n: float) -> float:
        """For small samples (MacKinnon and White, 1985). A survey counts every unit drawn."""
        count = self.n_clusters
        if self.strata:  # several have each had their own
            count = int(self.strata.sizes[0]) if self.strata.codes is None else 0
        factor = count / (count - 1) if count > 1 and self.covariance != "HC0" else 1.0
        if self.covariance != "HC1":
            return factor
        if n <= k:
            raise ValueError(
                f'covariance="HC1" needs more observations than parameters, but there are {n:g}'
            )
        return float(factor * (n - 1 if count else n) / (n - k))


def _rounding(optimum: Optimum, meat: Floats, totals: Totals) -> float:
    """The most error in a whitened score: from the meat's sums, and from the linear predictors."""
    weight = totals.class_weights.sum()
    terms = optimum.data.layout.slopes(optimum.w) * optimum.centre
    typical = weight / totals.n_observations  # what one observation adds to the meat
    predictor = PREDICTOR_ROUNDINGS * np.spacing(np.abs(terms).sum())
    return float(NOISE * np.sqrt(typical + meat.trace()) + predictor * np.sqrt(weight))


def _probabilities(part: LocalData, w: Floats) -> Floats:
    """Of the family's events."""
    family, offset = part.family, part.response.offset
    return family.predict(part.design, w, offset, PROBABILITIES, part.n_threads)[:, family.events]


def _adjusted(part: LocalData, w: Floats, root: Floats) -> LocalData:
    """With the y whose ordinary scores are Firth's (1993), which are those that sum to zero.

    It is y + v p (1 - p) (1/2 - p), where v is the variance of the row's linear predictor.
    """
    p, y = _probabilities(part, w)[:, 0], part.response.y.astype(np.float64)
    slopes = p * (1 - p) * (0.5 - p)
    for rows, changes in changes_along(part.design, root, part.n_threads):
        y[rows] += slopes[rows] * np.sum(changes**2, axis=(1, 2))
    return part.with_response(replace(part.response, y=y))


def _residuals(part: LocalData, w: Floats, scale: Floats) -> Floats:
    """`scale` times observed less expected share, with a row for each identified predictor.

    An ordinal family's `scores` have three more.
    """
    family, response = part.family, part.response
    if isinstance(family, Ordinal):
        return family.scores(response.y, part.predictors(w, response.offset), w) * scale
    if isinstance(response, MatchedResponse):
        unweighted = part.with_response(replace(response, weights=None)).objective(False)
        unweighted.loss_gradient(w)
        return -cast(core.ConditionalObjective, unweighted).residuals()[None] * scale
    residuals = part.family.observed(part.response.y) - _probabilities(part, w)
    return np.ascontiguousarray(residuals.T[part.family.identified] * scale)


def _row_meat(
    part: LocalData, w: Floats, centre: Floats, root: Floats, frequencies: bool, hc3: Floats | None
) -> Floats:
    return _squares(part, centre, root, _row_scores(part, w, frequencies, hc3))


def _row_scores(part: LocalData, w: Floats, frequencies: bool, hc3: Floats | None) -> Floats:
    """A row of weight W that stands for f observations has f scores of W / f times its residual.

    With `hc3`, the root of the inverse information, each is what leaving it out would make it.
    """
    weights, counts = part.response.row_weights, np.maximum(repeats(part, frequencies), 1)
    scale = weights / np.sqrt(counts)
    if hc3 is None:
        return _residuals(part, w, scale)
    residuals = influence(part, hc3, _probabilities(part, w), weights / counts).residuals
    if np.isnan(residuals).any():
        raise ValueError(
            'covariance="HC3" is undefined, since a row has a leverage of 1: a coefficient rests '
            "on it alone. Merge its level with another, or give a row for each trial"
        )
    return np.ascontiguousarray(residuals * scale)


def _squares(part: LocalData, centre: Floats, root: Floats, residuals: Floats) -> Floats:
    """Of the rows' scores. To square them before whitening keeps X sparse, so is tried first."""
    if not part.family.is_softmax:
        response = part.response
        units = response.sets if isinstance(response, MatchedResponse) else np.arange(part.n_rows)
        return _cluster_meat(part, centre, root, units, residuals)

    def squares(values: Floats) -> Floats:
        return part.design.gram(values**2, centre, part.n_threads)

    raw = np.empty(root.shape[1:] * 2)
    for k, residual in enumerate(residuals):
        raw[k, :, k] = squares(residual)
        for m in range(k):  # by polarisation, since a Gram matrix takes no negative weights
            both = squares(residual + residuals[m])
            raw[k, :, m] = raw[m, :, k] = (both - raw[k, :, k] - raw[m, :, m]) / 2
    flat = raw.reshape(len(residuals) * root.shape[2], -1)
    whitener = root.reshape(len(root), len(flat))
    meat: Floats = whitener @ flat @ whitener.T
    if (whitener**2 @ flat.diagonal()).sum() < MAX_INFLATION * meat.trace():
        return meat
    return _cluster_meat(part, centre, root, np.arange(part.n_rows), residuals)


def _in_order(codes: Indices) -> Indices:
    """A stable sort. NumPy's is a radix sort, and many times the quicker, for 16 bits or fewer."""
    return np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")


def _cluster_meat(
    part: LocalData, centre: Floats, root: Floats, clusters: Indices, residuals: Floats
) -> Floats:
    rows, starts = _in_order(clusters), np.append(0, np.bincount(clusters).cumsum())
    scores, layout, design = residuals.take(rows, axis=1), part.layout, part.design.compile()
    whiteners = layout.without_own(root).transpose(1, 2, 0)
    meat, step = np.zeros((len(root), len(root))), max(1, BLOCK // part.layout.size)
    for first in range(0, len(starts) - 1, step):
        own, whitened = starts[first : first + step + 1], 0
        for score, whitener in zip(scores, whiteners, strict=False):
            whitened += (
                core.cluster_sums(design, centre, rows, score, own, part.n_threads) @ whitener
            )
        if isinstance(part.family, Ordinal):
            span = slice(own[0], own[-1])
            y, numbers = part.response.y[rows[span]], clusters[rows[span]] - first
            sums = part.family.gap_scores(y, scores[:, span], numbers, len(own) - 1)
            whitened += sums @ layout.own(root[:, 0]).T
        meat += Dense(whitened).cross_products(part.n_threads)
    return meat

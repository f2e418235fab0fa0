"""An ordinal model one class at a time, so that its statistics cost no more with many classes."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit, log_expit

from .._base.types import Floats
from .._problem.family import Binomial, Family
from .._problem.layout import Layout
from .._problem.ordinal import Ordinal
from .predictions import Predictions
from .uncertainty import Uncertainty

TINY = 1e-300  # keeps a probability that underflows out of a denominator


class Between(Binomial):
    """A middle class against the rest. Its predictors are eta less the cut below, and log(gap)."""

    n_predictors = 2

    def log_odds(self, eta: Floats, k: int) -> tuple[Floats, Floats]:
        z, gap = eta[:, 0], np.exp(eta[:, 1])
        below, above, share = expit(-z), expit(z - gap), -np.expm1(-gap)
        log_p, rest = log_expit(z) + log_expit(gap - z) + np.log(share), below + above + TINY
        gradient = np.column_stack([below - above, gap * (above + np.exp(-gap) / share)])
        return log_p - np.log(rest), gradient / rest[:, None]


def by_class(rows: Predictions, known: Uncertainty) -> Iterator[tuple[Predictions, Uncertainty]]:
    """Each class as the event of a model of its own, which has no parameters but linear ones.

    A model of any other family is left whole.
    """
    if not isinstance(family := rows.family, Ordinal):
        yield rows, known
        return
    for k in range(len(family.classes)):
        view = _View(family, rows.w, k)
        stacks = {name: view.tangent(getattr(known, name)) for name in _STACKS}
        own = rows._replace(family=view.family, w=view.w, eta=view.predictors(rows.eta))
        yield own, known._replace(**stacks)  # type: ignore[arg-type]


_STACKS = "root", "noise", "unidentified"


class _View:
    def __init__(self, whole: Ordinal, w: Floats, k: int) -> None:
        self.whole, self.layout, self.k = whole, Layout.of(w, whole.n_own), k
        self.sign, self.cut = 1 if k else -1, max(k - 1, 0)
        self.gap = self.layout.own(w)[0, k - 1] if 0 < k <= whole.n_own else None
        self.family: Family = (Binomial if self.gap is None else Between)(np.arange(2))
        self.shift, self.w = whole.cuts(w)[0, self.cut], self.tangent(w)

    def tangent(self, directions: Floats) -> Floats:
        first = self.layout.without_own(directions).copy()
        self.layout.intercepts(first)[:] -= self.whole.cuts(directions)[..., self.cut]
        if self.gap is None:
            return self.sign * first
        second = np.zeros(first.shape)
        self.layout.intercepts(second)[:] = self.layout.own(directions)[..., self.cut] / self.gap
        return np.concatenate([first, second], axis=-2)

    def predictors(self, eta: Floats) -> Floats:
        first = self.sign * (eta - self.shift)
        return (
            first if self.gap is None else np.hstack([first, np.full(eta.shape, np.log(self.gap))])
        )

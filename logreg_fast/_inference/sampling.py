"""How the rows were drawn, and so which covariance they call for."""

import math
from typing import NamedTuple

from .._base.types import Floats, Indices
from .._base.warnings import warn
from .._estimating.information import Information
from .deviance import Totals
from .optimum import Optimum
from .sandwich import sandwich_root


class Sampling(NamedTuple):
    covariance: str  # as the caller chose it
    survey: bool  # sampling units drawn with replacement (Binder, 1983), as in R's svyglm
    frequencies: bool  # whether weights repeat rows, rather than count trials or undo sampling
    clusters: Indices | None = None
    n_clusters: int = 0  # with any weight

    @property
    def name(self) -> str:
        """Of the covariance that these amount to."""
        if self.survey:
            return "design-based"
        if self.clusters is None:
            return self.covariance
        return f"cluster {self.covariance}" if self.covariance.startswith("HC") else "cluster"

    def roots(self, optimum: Optimum, known: Information, totals: Totals) -> tuple[Floats, Floats]:
        """Of the covariance, and of its rounding error where that could matter."""
        root, noise = known.root, known.root[:0]
        if self.name != "model":
            root, noise = sandwich_root(optimum, known, self.clusters, self.frequencies, totals)
            root *= math.sqrt(self._correction(optimum, totals.n_observations))
        return known.at_zero(root), known.at_zero(noise)

    def df(self, optimum: Optimum, totals: Totals) -> int | None:
        """The degrees of freedom of a survey's t tests."""
        if not self.survey:
            return None
        n_units, k = self.n_clusters or int(totals.n_rows), int(optimum.modelled.sum())
        if n_units <= k:
            warn(
                f"There are too few clusters or rows for t tests: {n_units} sampling units, and "
                f"{k} parameters. There are no p-values or intervals",
                UserWarning,
            )
        return n_units - k

    def _correction(self, optimum: Optimum, n: float) -> float:
        """For small samples (MacKinnon and White, 1985). A survey counts every unit drawn."""
        count, k = self.n_clusters, optimum.modelled.sum()
        if self.survey:
            count = optimum.data.n_rows if self.clusters is None else int(self.clusters.max()) + 1
        factor = count / (count - 1) if count > 1 and self.covariance != "HC0" else 1.0
        if self.covariance != "HC1":
            return factor
        if n <= k:
            raise ValueError(
                f'covariance="HC1" needs more observations than parameters, but there are {n:g}'
            )
        return float(factor * (n - 1 if count else n) / (n - k))

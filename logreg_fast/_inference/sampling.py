"""How the rows were drawn, and so which covariance they call for."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.types import Floats, Indices
from .._base.warnings import warn
from .._inputs.labels import read_groups
from .._problem.data import Data, require_local
from .deviance import Totals
from .problem import Problem
from .sandwich import sandwich_root
from .weights import Weighting, weighting_of


@dataclass(slots=True)
class Sampling:
    covariance: str
    weighting: Weighting
    survey: bool  # sampling units drawn with replacement (Binder 1983), as in R's svyglm
    clusters: Indices | None = None
    n_clusters: int = 0  # with any weight

    def roots(self, problem: Problem, root: Floats, totals: Totals) -> tuple[Floats, Floats | None]:
        """Of the covariance and any rounding error, from that of the inverse information."""
        if self.covariance == "model" and self.clusters is None and not self.survey:
            return problem.directions(root), None
        scale = math.sqrt(self._correction(problem, totals.n_observations))
        root, noise = sandwich_root(problem, root, self.clusters, self.weighting, totals)
        return problem.directions(scale * root), problem.directions(noise)

    def df(self, problem: Problem, totals: Totals) -> int | None:
        """The degrees of freedom of a survey's t tests."""
        if not self.survey:
            return None
        n_units, k = self.n_clusters or int(totals.n_rows), int(problem.modelled.sum())
        if n_units <= k:
            warn(
                f"There are too few clusters or rows for t tests: {n_units} sampling units, and "
                f"{k} parameters. There are no p-values or intervals",
                UserWarning,
            )
        return n_units - k

    def _correction(self, problem: Problem, n: float) -> float:
        """For small samples. A survey's units were drawn even if they have no weight."""
        count, k = self.n_clusters, problem.modelled.sum()
        if self.survey:
            count = problem.data.n_rows if self.clusters is None else self.clusters.max() + 1
        factor = count / (count - 1) if count > 1 and self.covariance != "HC0" else 1.0
        if self.covariance != "HC1":
            return factor
        if n <= k:
            raise ValueError(
                f'covariance="HC1" needs more observations than parameters, but there are {n:g}'
            )
        return float(factor * (n - 1 if count else n) / (n - k))


def read_sampling(data: Data, covariance: str, groups: Any, survey: bool) -> Sampling:
    weighting = Weighting.RELATIVE if survey else weighting_of(data, groups is not None)
    if groups is None:
        return Sampling(covariance, weighting, survey)
    part = require_local(data, "groups")
    clusters = read_groups(groups, part.n_rows)[1]
    count = int(np.count_nonzero(np.bincount(clusters, part.response.weights)))
    if count < 2:
        raise ValueError("groups has only one cluster with any weight; a covariance needs two")
    return Sampling(covariance, weighting, survey, clusters, count)

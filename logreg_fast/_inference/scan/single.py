"""One column's test with all the care of `infer`, for a column that the core does not settle."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..._base.types import Floats
from ..._estimating.information import information
from ..._estimating.null_space import find_aliased
from ..._estimating.refits import Likelihood, Refits
from ..._problem.blocks import Blocks, Buffers, side_by_side
from ..._problem.data import LocalData
from ..._problem.response import drop_absent_classes
from ..optimum import Optimum
from ..profile import FiniteProfile
from .null import NullFit, optimum_of

COLUMN = 0, -1  # the place of its slope in `w`


class Finding(NamedTuple):
    estimate: float = np.nan
    std_error: float = np.nan
    statistic: float = np.nan  # chi-squared, on one degree of freedom
    aliased: bool = False
    separated: bool = False
    converged: bool = True


def fit_column(null: NullFit, x: Floats, name: str, test: str) -> Finding:
    """It raises a ValueError for a column that `infer` would refuse."""
    narrow = null.data
    if (gaps := np.isnan(x)).any():
        narrow, x = narrow.take_rows(np.flatnonzero(~gaps)), x[~gaps]
    response = drop_absent_classes(narrow.response, narrow.has_weights)
    narrow = LocalData(narrow.design, response, narrow.names, 1)
    wide = beside(narrow, x, name)
    if test == "wald" or null.firth:
        return _refit(optimum_of(wide, null.intercept, null.firth), test)
    smaller = null.optimum
    if gaps.any():
        (smaller := optimum_of(narrow, null.intercept, False)).measure()
    if test == "score":
        return _score(smaller, wide)
    finding = _refit(larger := optimum_of(wide, null.intercept, False), test)
    statistic = np.nan if finding.aliased else max(0.0, 2 * (smaller.loss - larger.loss))
    return finding._replace(statistic=statistic, converged=finding.converged and smaller.converged)


def beside(covariates: LocalData, x: Floats, name: str) -> LocalData:
    design = covariates.design
    parts = [*(design.parts if isinstance(design, Blocks) else [design]), Buffers([x[:, None]])]
    names = covariates.names or [f"covariate {j}" for j in range(covariates.n_columns)]
    return LocalData(side_by_side(parts, len(x)), covariates.response, (*names, name), 1)


def _refit(optimum: Optimum, test: str) -> Finding:
    """With Wald's statistic or, for Firth's likelihood test, the penalised likelihood ratio."""
    if not optimum.modelled[COLUMN]:
        return Finding(aliased=True)
    modes = optimum.search_modes() if optimum.firth and test == "likelihood" else None
    known, converged = optimum.measure(), optimum.converged
    estimate, root = optimum.estimates()[COLUMN], known.at_zero(known.root)
    if optimum.separated[COLUMN]:
        return Finding(estimate, separated=True, converged=converged)
    std_error = float(np.linalg.norm(root[:, *COLUMN]))
    if modes is None:
        return Finding(estimate, std_error, (estimate / std_error) ** 2, converged=converged)
    refits = Refits(Likelihood(optimum.data, optimum.free, True), COLUMN)
    refits.least = refits.loss(optimum.w)
    profile = FiniteProfile(refits, COLUMN, root, modes)
    statistic = ndtri(profile.p_value(optimum.w) / 2) ** 2
    return Finding(estimate, std_error, statistic, converged=converged and profile.converged)


def _score(smaller: Optimum, wide: LocalData) -> Finding:
    """Rao's (1948) statistic g'H^-1 g, over the rows that the covariates do not separate."""
    every, earlier = np.ones(wide.n_columns, bool), np.arange(wide.n_columns - 1)
    if find_aliased(wide, every, smaller.intercept)[COLUMN]:
        return Finding(aliased=True)
    if smaller.separation is not None:
        structure = smaller.separation.pairs.total(lambda pairs: pairs.structure().response)
        in_doubt = structure.reweighted(structure.offset == 0)
        if find_aliased(wide.with_response(in_doubt), every, smaller.intercept)[COLUMN]:
            return Finding(separated=True)
        wide = wide.with_response(smaller.overlap.total(lambda part: part.response))
    w, free = wide.layout.widen(smaller.w, earlier), np.append(smaller.free, True)[None]
    known = information(wide, w, free, wide.objective(smaller.intercept).centre)
    scores = np.einsum("mkj,kj->m", known.root, known.gradient)
    return Finding(statistic=float(scores @ scores), converged=smaller.converged)

"""The model in the attributes of a fitted scikit-learn classifier, ours or any other."""

from typing import Any

import numpy as np

from .._base.libraries import is_sparse
from .._base.types import Floats, Names
from .._problem.family import Family, family_for
from .._problem.layout import Layout


def read_attributes(estimator: Any) -> tuple[Family, Names, Floats]:
    """Whatever they hold now: users assign to them, and `sparsify` leaves `coef_` sparse."""
    coef, family = estimator.coef_, family_for(np.asarray(estimator.classes_))
    if type(coef) is not np.ndarray or coef.ndim != 2:
        coef = np.atleast_2d(coef.toarray() if is_sparse(coef) else coef)
    if len(coef) != family.n_predictors:
        raise ValueError(f"coef_ has shape {coef.shape}, for {len(family.classes)} classes_")
    names = tuple(getattr(estimator, "feature_names_in_", ())) or None
    return family, names, Layout(*coef.shape).join(estimator.intercept_, coef)

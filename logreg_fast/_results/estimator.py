"""A `Model` from the attributes of a fitted scikit-learn classifier, ours or any other."""

from typing import Any

import numpy as np

from .._base.libraries import is_sparse
from .._problem.family import family_for
from .._problem.layout import Layout
from .model import Model


def model_from_attributes(estimator: Any) -> Model:
    """Whatever they hold now: users assign to them, and `sparsify` leaves `coef_` sparse."""
    coef, family = estimator.coef_, family_for(np.asarray(estimator.classes_))
    slopes = np.atleast_2d(coef.toarray() if is_sparse(coef) else coef)
    if len(slopes) != family.n_predictors:
        raise ValueError(f"coef_ has shape {slopes.shape}, for {len(family.classes)} classes_")
    w = Layout(*slopes.shape).join(estimator.intercept_, slopes)
    names = tuple(getattr(estimator, "feature_names_in_", ())) or None
    return Model(family, names, False, w, log_likelihood=np.nan, n_iter=0, converged=True)

"""Read Dask collections in one round."""

from functools import partial
from typing import Any

from ..._dask.data import DaskData
from ..._problem.data import refuse_too_large
from ..._problem.layout import Layout
from ..order import read_order
from ..response import check_offset_columns
from .alignment import align
from .survey import conclude, merge_surveys, survey_partition


def read_dask(
    X: Any, y: Any, weights: Any, trials: Any, offset: Any, classes: Any, n_threads: int
) -> DaskData:
    """Check the data in one round. Dask fills the cores with tasks, so each has one thread."""
    order = read_order(y, classes, trials)
    partitions = align(X=X, y=y, weights=weights, trials=trials, offset=offset)
    survey = partitions.reduce(partial(survey_partition, order), merge_surveys)
    if survey is None:
        raise ValueError("X has no rows")
    reader, summary = conclude(survey, weights is not None, trials is not None, n_threads or 1)
    check_offset_columns(offset, reader.classes)
    refuse_too_large(0, Layout(summary.family.n_predictors, len(survey.centre)))
    return DaskData(partitions, survey, reader, summary, n_threads)

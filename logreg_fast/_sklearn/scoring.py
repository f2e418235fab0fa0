"""Score a fold's fits on its held-out rows. Higher is better."""

from collections.abc import Iterable
from copy import copy
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing

from .._base.types import Floats, Indices
from .._problem.data import LocalData
from .._selection.scoring import HeldOut, error_rate, log_loss
from .base import Classifier
from .weights import with_sample_weight

SCORED_AT_ONCE = ("neg_log_loss", "accuracy", None)


def score_at_once(
    scoring: str | None,
    fits: Floats,
    rows: LocalData,
    test: Indices,
    number: int,
    params: dict[str, Any],
) -> Floats:
    """Score a stack of fits to fold `number` in one pass, by one of `SCORED_AT_ONCE`."""
    weighted = with_sample_weight(rows.response, params.get("sample_weight"))
    held_out = HeldOut(rows.with_response(weighted), test, number)
    if scoring == "neg_log_loss":
        return -held_out.judge(fits, log_loss)
    return 1 - held_out.judge(fits, error_rate)


def score_in_turn(
    scorer: Any,
    models: Iterable[Classifier],
    rows: LocalData,
    test: Indices,
    params: dict[str, Any],
) -> Floats:
    """Call a scikit-learn scorer on each model."""
    X, y = rows.X[test], rows.classes[rows.response.y[test].astype(np.intp)]
    params = {
        key: _safe_indexing(value, test) if np.shape(value)[:1] == (rows.n_rows,) else value
        for key, value in params.items()
    }
    scorer = _told_of(scorer, rows.classes)
    return np.array([scorer(model, X, y, **params) for model in models])


def _told_of(scorer: Any, classes: NDArray[Any]) -> Any:
    """Name the event and every class to a metric with `labels`: held-out rows may lack a class."""
    accepted = signature(scorer._score_func).parameters if hasattr(scorer, "_score_func") else ()
    if "labels" not in accepted:
        return scorer
    event = {"pos_label": classes[1]} if len(classes) == 2 and "pos_label" in accepted else {}
    told = copy(scorer)
    told._kwargs = {"labels": classes} | event | scorer._kwargs
    return told

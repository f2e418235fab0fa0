"""Warn of whatever the caller should know about an estimate."""

import numpy as np

from ._checks import Mask, column_label, counted, listing
from ._data import Data
from ._estimate import DRIFTING, OUT_OF_ITERATIONS, STALLED, Estimate
from ._native import core
from ._warnings import AliasingWarning, ConvergenceWarning, SeparationWarning, warn

REMEDY = "Add a penalty (l2=...), use firth=True, or drop or merge the columns"


def report(data: Data, result: Estimate) -> None:
    """Warn of whatever the caller should know."""
    if result.aliased is not None:
        warn(
            f"Aliased, and fixed at 0: {_describe(data, result.aliased[0])}. Each is constant or a "
            "combination of earlier columns. Drop them, or add a penalty (l2=...)",
            AliasingWarning,
        )
    if result.separated is not None:
        warn(_describe_separation(data, result.separated), SeparationWarning)
    elif result.undiagnosed:
        drifting = result.solution.status == DRIFTING
        warn(
            ("Some rows seem separated, but a" if drifting else "A")
            + f" fit of more than {core.MAX_FACTORED:,} unpenalised parameters is not checked for "
            "aliased or separated columns. Add a penalty (l2=...) to make its optimum unique",
            SeparationWarning if drifting else AliasingWarning,
        )
    if result.solution.status is OUT_OF_ITERATIONS:
        message = f"Stopped short of the optimum after {counted(result.solution.n_iter, 'step')}"
        warn(f"{message}: raise max_iter", ConvergenceWarning)
    elif result.solution.status is STALLED:
        message = "Rounding error stopped the fit short of tol. Centre X's columns or add a penalty"
        warn(message, ConvergenceWarning)


def _describe(data: Data, slots: Mask) -> str:
    columns = [column_label(data.names, j) for j in np.flatnonzero(slots[1:]).tolist()]
    return listing(columns + ["the intercept"] * bool(slots[0]))


def _describe_separation(data: Data, separated: Mask) -> str:
    subject, slots = "Some rows", np.asarray(separated.any(axis=0))
    if data.n_scores > 1:
        labels = [repr(label) for label in data.classes[separated.any(axis=1)].tolist()]
        subject = f"Rows of {'class' if len(labels) == 1 else 'classes'} {listing(labels)}"
    return (
        f"{subject} are separated (predicted perfectly), so there is no finite estimate for "
        f"{_describe(data, slots)}. Predictions are at their limits. {REMEDY}"
    )

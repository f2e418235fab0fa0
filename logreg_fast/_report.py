"""Warn of whatever the caller should know about an estimate."""

import numpy as np

from ._checks import Mask, column_label, counted, listing
from ._data import Data
from ._estimate import DRIFTING, OUT_OF_ITERATIONS, STALLED, Estimate
from ._native import core
from ._warnings import AliasingWarning, ConvergenceWarning, SeparationWarning, warn


def report(
    data: Data, result: Estimate, penalty: str | None = "l2=...", firth: bool = True
) -> None:
    """Warn of whatever the caller should know, with the remedies that its call offers.

    `penalty` is how that call adds one, if it can, and `firth` is whether it takes `firth=True`.
    """
    if result.partly_penalised:
        penalty, firth = "a penalty_factor above 0 for every column", False
    penalise = [f"add a penalty ({penalty})"] if penalty else []
    if result.aliased is not None:
        warn(
            f"Aliased, and fixed at 0: {_describe(data, result.aliased[0])}. Each is constant or a "
            f"combination of earlier columns. {_either('drop them', *penalise)}",
            AliasingWarning,
        )
    if result.separated is not None:
        use_firth = ["use firth=True"] if firth and data.n_scores == 1 else []
        remedies = _either(*penalise, *use_firth, "drop or merge the columns")
        warn(f"{_describe_separation(data, result.separated)}. {remedies}", SeparationWarning)
    elif result.undiagnosed:
        drifting = result.solution.status == DRIFTING
        warn(
            ("Some rows seem separated, but a" if drifting else "A")
            + f" fit of more than {core.MAX_FACTORED:,} unpenalised parameters is not checked for "
            f"aliased or separated columns. {_either(*penalise, 'use fewer columns')}",
            SeparationWarning if drifting else AliasingWarning,
        )
    if result.solution.status is OUT_OF_ITERATIONS:
        message = f"Stopped short of the optimum after {counted(result.solution.n_iter, 'step')}"
        warn(f"{message}: raise max_iter", ConvergenceWarning)
    elif result.solution.status is STALLED:
        remedies = _either("centre X's columns", *penalise)
        warn(f"Rounding error stopped the fit short of tol. {remedies}", ConvergenceWarning)


def _either(*remedies: str) -> str:
    *others, last = remedies
    sentence = ", ".join([*others, f"or {last}"]) if others else last
    return sentence[0].upper() + sentence[1:]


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
        f"{_describe(data, slots)}. Predictions are at their limits"
    )

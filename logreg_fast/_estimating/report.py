"""Warn of whatever the caller should know about an estimate."""

import numpy as np

from .._base.messages import column_label, counted, listing
from .._base.types import Floats, Mask
from .._base.warnings import AliasingWarning, ConvergenceWarning, SeparationWarning, warn
from .._native import core
from .._problem.data import Data
from .._solving.newton import CONVERGED, DRIFTING, OUT_OF_ITERATIONS, STALLED
from .estimate import Estimate


def report(
    data: Data, result: Estimate, penalty: str | None = "l2=...", firth: bool = True
) -> None:
    """Warn of whatever the caller should know, with the remedies that its call offers.

    `penalty` is how that call adds one, if it can, and `firth` is whether it takes `firth=True`.
    """
    status, unsure = result.solution.status, result.undiagnosed or result.undecided
    if status is CONVERGED and result.aliased is result.separated is None and not unsure:
        return
    if result.partly_penalised:
        penalty, firth = "a penalty_factor above 0 for every column", False
    penalise = [f"add a penalty ({penalty})"] if penalty else []
    if result.aliased is not None:
        warn(
            f"Aliased, and fixed at 0: {_describe(data, result.aliased)}. Each is constant or a "
            f"combination of earlier columns. {_either('drop them', *penalise)}",
            AliasingWarning,
        )
    if result.separated is not None or result.undecided:
        use_firth = ["use firth=True"] * (
            firth and data.family.has_firth and not result.undiagnosed
        )
        remedies = _either(*penalise, *use_firth, "drop or merge the columns")
        warn(f"{_describe_separation(data, result)}. {remedies}", SeparationWarning)
    elif result.undiagnosed:
        warn(
            ("Some rows seem separated, but a" if status is DRIFTING else "A")
            + f" fit of more than {core.MAX_FACTORED:,} unpenalised parameters is not checked for "
            f"aliased or separated columns. {_either(*penalise, 'use fewer columns')}",
            SeparationWarning if status is DRIFTING else AliasingWarning,
        )
    if status is OUT_OF_ITERATIONS:
        message = f"Stopped short of the optimum after {counted(result.solution.n_iter, 'step')}"
        warn(f"{message}: raise max_iter", ConvergenceWarning)
    elif status is STALLED:
        remedies = _either("centre X's columns", *penalise)
        warn(f"Rounding error stopped the fit short of tol. {remedies}", ConvergenceWarning)


def _either(*remedies: str) -> str:
    *others, last = remedies
    sentence = ", ".join([*others, f"or {last}"]) if others else last
    return sentence[0].upper() + sentence[1:]


def _describe(data: Data, marked: Mask, suspicion: Floats | None = None) -> str:
    columns = np.flatnonzero(data.layout.slopes(marked).any(axis=0))
    if suspicion is not None:
        columns = columns[np.argsort(-suspicion[columns], kind="stable")]
    labels = [column_label(data.names, j) for j in columns.tolist()]
    return listing(labels + ["the intercept"] * bool(data.layout.intercepts(marked).any()))


def _describe_separation(data: Data, result: Estimate) -> str:
    separated, subject = result.separated, "Some rows"
    if separated is None:
        return (
            "Some rows are predicted almost perfectly, but whether they are separated could not be "
            "decided, so some coefficients may have no finite estimate"
        )
    if data.family.is_shift_invariant:
        labels = [repr(label) for label in data.classes[separated.any(axis=1)].tolist()]
        subject = f"Rows of {'class' if len(labels) == 1 else 'classes'} {listing(labels)}"
    columns = _describe(data, separated, _suspicion(data, result))
    others = ". Whether others are too could not be decided" * result.undecided
    return (
        f"{subject} are separated (predicted perfectly), so there is no finite estimate for "
        f"{columns}{others}. Predictions are at their limits"
    )


def _suspicion(data: Data, result: Estimate) -> Floats:
    """In proportion to each column's correlation with y; double for the first to separate."""
    objective = data.objective(True)
    gradient = objective.loss_gradient(objective.null_model())[1].reshape(data.layout.shape)
    correlations = np.linalg.norm(gradient / data.scales(), axis=0)
    if result.separation:
        correlations *= 1 + result.separation.directions[0].any(axis=0)
    return np.asarray(data.layout.slopes(correlations))

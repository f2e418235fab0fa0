"""Put a problem to the library, and its answers to the judges."""

import numpy as np

from .aliasing import aliasing_fault
from .entries import fits
from .groups import GroupProblem
from .kinds import generate
from .model_judge import ModelProblem
from .optimum import EPS, Point, Problem, optimum_fault
from .separation import separation_fault

MOST_STEPS = 150  # a hard problem takes tens


def diagnosis_fault(problem, model):
    """Check `aliased` and `separated` on the columns that have neither a penalty nor a bound."""
    first = problem.first
    aliased, separated = (
        problem.per_parameter(mask, False).any(axis=0) for mask in (model.aliased, model.separated)
    )
    labels = np.arange(len(aliased)) - first
    penalised = (problem.l1 + problem.l2)[0] > 0
    bounded = np.isfinite([problem.lower[0], problem.upper[0]]).any(axis=0)
    if np.any(wrong := penalised & separated | (penalised | bounded) & aliased):
        return f"columns {labels[wrong]} are marked despite a penalty or a bound"
    free = ~penalised & ~bounded
    if not free[first:].any():
        return None
    if message := aliasing_fault(problem.X[:, free], aliased[free], labels[free]):
        return message
    kept = free & ~aliased & (labels >= 0)
    if not kept.any() or np.any(bounded & ~penalised):
        return None
    planted = np.isin(labels[kept], problem.case.planted)
    planted &= planted.sum() == len(problem.case.planted)
    present = problem.counts > 0
    misfit = np.sum(
        Point(problem, problem.per_parameter(model.coef, model.intercept)).q * present, 0
    )
    return separation_fault(
        problem.X[:, kept], present, first, separated[kept], planted, labels[kept], misfit
    )


def model_fault(problem, model):
    if not (np.isfinite(model.coef).all() and np.isfinite(model.intercept).all()):
        return "the coefficients are not finite"
    if not model.converged:
        return f"not converged after {model.n_iter} steps"
    with np.errstate(all="ignore"):
        if isinstance(problem, ModelProblem):
            message = problem.fault(model)
        else:
            message = diagnosis_fault(problem, model) or optimum_fault(problem, model)
    return message or (f"took {model.n_iter} steps" if model.n_iter > MOST_STEPS else None)


def container_fault(case, model):
    """Check that a model names a frame's columns as X has them, and predicts from it as from X."""
    if case.container is None or not hasattr(model, "feature_names"):
        return None
    if (model.feature_names or ()) != case.names:
        return f"the columns are named {model.feature_names}, not {case.names}"
    scores = model.decision_function(case.container, offset=0)
    error = np.abs(scores - (case.X @ model.coef.T + model.intercept))
    terms = np.abs(case.X) @ np.abs(model.coef.T) + np.abs(model.intercept)
    return "a prediction is wrong" if np.any(error > (case.X.shape[1] + 2) * EPS * terms) else None


def fault(case):
    """What is wrong with the library's answer, or None."""
    try:
        answers = fits(case)
        if answers and (message := container_fault(case, answers[-1][0])):
            return message
    except Exception as error:
        return f"raised {error!r}"
    if case.options.keys() & {"ordinal", "matched"}:
        problem = ModelProblem(case)
    else:
        problem = (GroupProblem if "l1_groups" in case.options else Problem)(case)
    for i, (model, strengths) in enumerate(answers):
        if strengths:
            problem.set_strengths(**strengths)
        if message := model_fault(problem, model):
            return f"at point {i}, {message}" if strengths else message
    return None


def failures(size, seeds, kind="floats"):
    for seed in seeds:
        case = generate(size, seed, kind)
        if message := fault(case):
            yield f"{kind}, {size} {seed}: {message} [{case}]"

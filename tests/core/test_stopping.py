"""The stopping rule as a function of its evidence, and each margin that is not proved."""

import numpy as np
import pytest
import reference
from datasets import sparse_text, synthetic
from scipy import sparse

import logreg_fast as lf
from logreg_fast._native import core

TARGET = 1e-6
SETTINGS = {"tol": 1e-9, "absolute_tol": 0, "max_iter": 100, "follow_recession": False}
STEP = {
    "decrement": TARGET / 100,
    "bound": TARGET / 2,
    "duality_gap": np.inf,
    "rounding": 0,
    "fresh": False,
    "exact": False,
    "second_order": True,
    "trusted": True,
    "unreliable_pivot": False,
}
AUDIT = {"drift": 0, "reach": 0, "lost": 0}
EVIDENCE = {
    "value": 1000,
    "row_weight": 1,
    "last_decrement": TARGET,
    "settled_value": -np.inf,
    "n_iter": 5,
    "n_finishing": 0,
    "n_idle": 0,
    "n_outcomes": 4000,
    "next_relaxation": 0,
    "relaxed": False,
    "steady": True,
    "stuck": False,
    "has_unpenalised": True,
    "steps_are_cheap": False,
    "can_be_exact": True,
    "can_refine": True,
    "can_damp": True,
}


def verdict(**changes):
    """At a point whose bound is within the target, under an old Hessian that passes its audit."""
    step, audit, evidence, settings = (
        {name: changes.pop(name, value) for name, value in part.items()}
        for part in (STEP, AUDIT, EVIDENCE, SETTINGS)
    )
    assert not changes
    return core.verdict_on(evidence | {"step": step, "audit": audit}, settings)[0].name


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "DECREMENT"),
        ({"drift": np.nan}, "AUDIT"),
        ({"trusted": False}, "REFRESH"),
        ({"lost": np.nan}, "REFRESH"),
        ({"duality_gap": TARGET / 2, "trusted": False, "drift": 1}, "DUALITY_GAP"),
        ({"unreliable_pivot": True}, "REFINE"),
        ({"bound": 1, "decrement": 0.01}, "STEP"),
        ({"bound": 1, "decrement": 0.01, "n_iter": 100}, "OUT_OF_ITERATIONS"),
        ({"bound": 1, "decrement": 0.01, "stuck": True}, "EXACT_NEWTON"),
        ({"bound": 1, "decrement": 0.01, "stuck": True, "can_be_exact": False}, "DAMP"),
        ({"bound": 1e-4, "decrement": 1e-5, "rounding": 2e-4}, "STEP"),
        ({"bound": 1e-4, "decrement": 1e-5, "rounding": 2e-4, "n_iter": 70}, "DECREMENT"),
        (
            {"bound": 1, "decrement": 0.01, "stuck": True, "can_be_exact": False, "exact": True},
            "REFINE",
        ),
        ({"trusted": False, "n_idle": 20}, "STALLED"),
        ({"drift": 1, "can_be_exact": False, "follow_recession": True}, "RECEDE"),
        ({"drift": 1, "can_be_exact": False, "follow_recession": True, "decrement": 0}, "RELAX"),
        ({"relaxed": True}, "RELAXATION"),
        ({"relaxed": True, "drift": 1}, "RESTORE"),
        ({"relaxed": True, "bound": TARGET}, "RESTORE"),
    ],
)
def test_verdicts(changes, expected):
    assert verdict(**changes) == expected


def test_a_separated_row_is_seen_under_the_most_overstated_curvature():
    """SETTLED_DRIFT and EXACT_SETTLED_DRIFT: Newton's step moves such a row by about 1."""
    assert verdict(drift=0.5 / 16) == "EXACT_NEWTON"
    assert verdict(drift=0.5, fresh=True, exact=True, can_be_exact=False) == "DRIFTING"


def test_lost_curvature_is_seen_although_the_probe_nearly_misses_it():
    """HARMLESS_LOSS: a probe shows it as a chi-squared draw, of which 1 in 100 is under this."""
    assert verdict(lost=1.6e-4) == "REFRESH"


def test_an_unchecked_step_must_suffice_even_if_progress_slows():
    """SLOWDOWN: at the last step's rate the bound would fall to a fifth of the target."""
    near = {"decrement": TARGET, "bound": 16 * TARGET}
    assert verdict(**near, last_decrement=80 * TARGET) == "STEP"
    assert verdict(**near, last_decrement=800 * TARGET) == "LAST_STEP"
    assert verdict(**near, last_decrement=800 * TARGET, reach=1000) == "STEP"
    assert verdict(**near, last_decrement=800 * TARGET, n_iter=1) == "STEP"


def bound_and_excess(X, y, move, offset=None, l2=0.0, l1=None):
    """At the optimum plus `move`: the bound from a run's first curvature, and the truth."""
    n_classes = y.max() + 1
    if sparse.issparse(X):
        starts = X.indptr.astype(np.int64)
        design = core.CsrDesign(X.data, X.indices.astype(np.int32), starts, X.shape[1])
    else:
        design = core.DenseDesign(X)
    if n_classes == 2:
        family = core.Binomial(y.astype(float), None, offset)
    else:
        family = core.Multinomial(y.astype(np.int32), n_classes, None, offset)
    objective = core.LocalObjective(design, family, None, 1)
    ridge = objective.layout, True, l2, None
    penalty = core.Penalty(*ridge) if l1 is None else core.ElasticNet(*ridge, l1, None, None)
    options = {"offset": offset, "l2": l2, "l1": l1 or 0}
    best = lf.fit(X, y, tol=1e-14, **options)
    start = np.c_[np.atleast_1d(best.intercept), np.atleast_2d(best.coef)]
    start += move(start)
    solver = core.Solver(objective, penalty)
    np.testing.assert_allclose(solver.minimise(start, 1e-15, 0), start, atol=1e-9)
    slopes = start[:, 1:]
    value = solver.loss + l2 / 2 * (slopes**2).sum() + (l1 or 0) * np.abs(slopes).sum()
    excess = value - reference.penalised_objective(best, X, y, **options)
    return solver.bound, excess, solver.work[2]


def along_the_first_difference(size):
    def move(w):
        step = np.zeros(w.shape)
        step[0, 1:3] = size, -size
        return step

    return move


def test_a_diagonal_cannot_see_two_columns_that_nearly_agree():
    """DIAGONAL_DISTRUST."""
    X, y = synthetic(3000, 400)
    X[:, 1] = X[:, 0] + 5e-3 * X[:, 1]

    def along_the_flattest_direction(w):
        return np.linalg.eigh(lf.Objective(X, y).hessian(w[0])).eigenvectors.T[:1]

    bound, excess, n_hessians = bound_and_excess(X, y, along_the_flattest_direction)
    assert n_hessians == 0
    assert excess <= bound < 20 * excess


def test_a_diagonal_cannot_see_two_classes_that_move_together():
    """INTERCEPT_DISTRUST: the offset all but decides between classes 0 and 1, and 2 and 3."""
    X, _ = sparse_text(4000, 300, 30)
    rng = np.random.default_rng(0)
    offset = np.outer(rng.choice([-4.0, 4.0], 4000), [1, 1, -1, -1])
    y = np.argmax(offset + rng.gumbel(size=offset.shape), axis=1)

    def move(w):
        step = np.zeros(w.shape)
        step[:, 0] = 0.02, 0.02, -0.02, -0.02
        return step

    bound, excess, n_hessians = bound_and_excess(X, y, move, offset, l2=1e9)
    assert n_hessians == 0
    assert excess <= bound < 4 * excess


def test_a_sample_overstates_a_rare_column():
    """MAX_OVERSTATEMENT: a column of two rows counts many times over, if one of them is drawn."""
    X, y = synthetic(100_000, 12)
    ratios = []
    for first in range(0, 40, 2):
        X[:, 0], y[first : first + 2] = np.arange(len(y)) // 2 == first // 2, (0, 1)
        bound, excess, _ = bound_and_excess(X, y, lambda w: 0.01 * np.eye(13)[[1]])
        ratios.append(bound / excess)
    assert 1 <= min(ratios) < 8


@pytest.mark.parametrize("gap", [0.1, 1e-3])
@pytest.mark.parametrize("l1", [1e-3, 0.1])
def test_a_search_of_the_rows_that_is_cut_short(gap, l1):
    """The KKT violations count as under an equivalent ridge, lest a flat direction be missed."""
    X, y = synthetic(3000, 900)
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    bound, excess, n_hessians = bound_and_excess(X, y, along_the_first_difference(0.05), l1=l1)
    assert n_hessians == 0
    assert 0 < excess <= bound

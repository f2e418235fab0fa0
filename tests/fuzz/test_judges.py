"""The fuzzer's judges pass right answers and fail wrong ones."""

from types import SimpleNamespace

import model_cases
import numpy as np
import pytest
import reference
from checks import TOL
from datasets import binary_and_multinomial, data_b, draw_labels, family_problem, synthetic

import logreg_fast as lf
from fuzz import Case, generate
from fuzz.aliasing import aliasing_fault
from fuzz.entries import ENTRIES
from fuzz.model_judge import ModelProblem
from fuzz.optimum import Problem
from fuzz.separation import separation_fault
from fuzz.verdict import container_fault, model_fault


def verdict(X, y, model, options=None, **changes):
    fields = vars(model) | {"aliased": False, "separated": False} | changes
    return model_fault(Problem(Case(X, y, options or {})), SimpleNamespace(**fields))


@pytest.mark.parametrize("family", ["binary", "proportions", "grouped", "multinomial"])
@pytest.mark.parametrize(
    "penalty", [{}, {"l2": 1.0, "standardize": True}, {"l1": 10.0}, {"bounds": (0, np.inf)}]
)
def test_the_optimum_is_told_from_a_near_miss(family, penalty):
    X, y, options = family_problem(family, 500, 4)
    options |= penalty
    model = reference.fit(X, y, **options)
    assert verdict(X, y, model, options) is None
    model.coef.flat[0] += 5e-4
    assert "can fall" in verdict(X, y, model, options)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"log_likelihood": -273.0}, "log_likelihood is"),
        ({"n_iter": 200}, "took 200 steps"),
        ({"converged": False}, "not converged"),
        ({"intercept": np.nan}, "not finite"),
        ({"aliased": [False, True, False]}, "column 1 is called aliased"),
        ({"separated": [False, True, False]}, "[1] are called separated"),
    ],
)
def test_a_false_report_fails(changes, message):
    X, y = data_b()
    assert message in verdict(X, y, reference.fit(X, y), **changes)


@binary_and_multinomial
@pytest.mark.parametrize("digits", [6, 9, 12])
def test_a_signal_between_near_copies_is_seen(n_classes, digits):
    rng = np.random.default_rng(0)
    first, gap = rng.uniform(1, 2, 2000) * 10**digits, rng.normal(size=2000)
    X, y = np.c_[first, first + gap], draw_labels(rng, gap[:, None], n_classes)
    rotation = np.array([[1.0, -1], [1, 1]])
    right = reference.fit(X @ rotation, y, l2=2.0)
    right.coef = right.coef @ rotation.T
    assert verdict(X, y, right, {"l2": 1.0}) is None
    blind = reference.fit(X[:, [0, 0]], y, l2=1.0)
    assert "can fall" in verdict(X, y, blind, {"l2": 1.0})


@binary_and_multinomial
@pytest.mark.parametrize("options", [{}, {"l1": 1.0}])
def test_a_fall_behind_the_curvature_of_a_huge_row_is_seen(n_classes, options):
    """The huge row is all but certain of its class, and seems to pin its column near zero."""
    X, y = synthetic(2000, 3, n_classes)
    right = reference.fit(X, y, **options)
    stuck = reference.fit(X * [0, 1, 1], y, **options)
    code, direction = 1e13, right.coef[..., 0]
    scores = np.r_[0, direction] if n_classes == 2 else direction
    stuck.coef[..., 0] = direction * 17 / np.diff(np.sort(scores))[-1] / code
    X, y = np.vstack([X, [code, 0, 0]]), np.r_[y, scores.argmax()]
    if n_classes == 2:
        assert reference.kkt_violation(stuck, X, y, **options) < TOL
    assert "can fall" in verdict(X, y, stuck, options)
    assert verdict(X, y, right, options) is None


def test_aliasing_is_judged_by_the_rounding_of_all_the_terms():
    year = np.arange(2010.0, 2021)
    x = np.sin(year)
    X = np.column_stack([year**0, year, year**2, year**3, 1e6 + x, x, 0 * x])
    labels = np.arange(7)

    def fault(*aliased):
        return aliasing_fault(X, np.isin(labels, aliased), labels)

    assert fault(5, 6) is None
    assert fault(6) == "column 5 is not called aliased"
    assert fault(5) == "column 6 is not called aliased"
    assert "column 3 is called aliased" in fault(3, 5, 6)


def separation_of(X, y, called, planted=()):
    labels = np.arange(X.shape[1])
    masks = np.isin(labels, called), np.isin(labels, planted)
    misfit = np.random.default_rng(0).random(len(y))
    return separation_fault(X, y == np.unique(y)[:, None], 1, *masks, labels, misfit)


@binary_and_multinomial
@pytest.mark.parametrize("shift", [0, 5])
def test_separation_by_one_skewed_column_is_seen(n_classes, shift):
    X, y = synthetic(5000, 3, n_classes)
    X[:, 1] = shift + (y == 1) * (X[:, 1] > 0) * np.exp(6 * X[:, 1] - 12)
    assert separation_of(X, y, [1]) is None
    assert "[1] are missed" in separation_of(X, y, [])
    assert "[2] are called separated" in separation_of(X, y, [1, 2])


def test_separation_that_shows_only_once_other_rows_are_gone_is_seen():
    X, y = synthetic(5000, 3)
    X[:, :2] = 0
    X[np.flatnonzero(y == 1)[:3], :2] = 1
    X[np.flatnonzero(y == 0)[:3], 1] = 1
    assert separation_of(X, y, [0, 1]) is None
    assert "[1] are missed" in separation_of(X, y, [0])


@pytest.mark.parametrize(("n", "planted"), [(200, []), (5000, [0, 1])])
def test_separation_by_a_difference_is_seen(n, planted):
    X, y = synthetic(n, 3)
    X[:, 1] = X[:, 0] + (y == 1) * (np.arange(n) % 5 == 0)
    assert separation_of(X, y, [0, 1], planted) is None
    assert "[0 1] are missed" in separation_of(X, y, [], planted)


def test_a_tiny_value_in_the_other_class_ends_a_separation():
    X, y = synthetic(200, 2)
    X[:, 0] = (y == 1) * (X[:, 0] > 1)
    X[y.argmin(), 0] = 1e-12
    assert separation_of(X, y, []) is None


def test_the_generator_repeats_itself_and_reaches_every_entry_point():
    assert np.array_equal(generate("medium", 0).X, generate("medium", 0).X)
    assert {generate("small", seed).entry for seed in range(300)} == set(ENTRIES)


def test_a_wrong_name_or_prediction_from_a_frame_fails():
    case = Case(np.eye(2), np.arange(2), container={"g": ["a", "b"]}, names=("g[a]", "g[b]"))
    model = SimpleNamespace(feature_names=case.names, coef=np.array([1.0, 2.0]), intercept=0.5)
    model.decision_function = lambda *_, offset: np.array([1.5, 2.5])
    assert container_fault(case, model) is None
    model.intercept += 1e-12
    assert container_fault(case, model) == "a prediction is wrong"
    model.feature_names = case.names[::-1]
    assert "are named" in container_fault(case, model)


@pytest.mark.parametrize("draw", [model_cases.ordinal, model_cases.matched])
@pytest.mark.parametrize("penalty", [{}, {"l1": 2.0}], ids=str)
def test_a_near_miss_of_another_model(draw, penalty):
    drawn = draw()
    problem = ModelProblem(Case(drawn.X, drawn.y, drawn.options | penalty))
    assert problem.fault(lf.fit(drawn.X, drawn.y, **drawn.options, **penalty)) is None
    assert "can fall" in problem.fault(
        lf.fit(drawn.X, drawn.y, **drawn.options, **penalty, l2=0.01)
    )

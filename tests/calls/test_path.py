"""Paths: the grid, and that every point is the optimum."""

import pickle

import numpy as np
import pytest
import reference
from checks import TOL, assert_same_fit
from datasets import (
    data_b,
    dense_and_sparse,
    each_family,
    family_problem,
    sparse_text,
    synthetic,
)
from numpy.testing import assert_allclose, assert_array_equal

import logreg_fast as lf

SHAPES = {
    "plain": {},
    "standardized": {"standardize": True},
    "factors": {"penalty_factor": [0, 1, 2, 0.5, 1, 1]},
    "bounds": {"bounds": (-0.1, [0, 0.2, np.inf, 1, 1, 1])},
    "no intercept": {"intercept": False},
}
LARGE = {
    "tall": lambda: synthetic(6000, 30, rho=0.8),
    "wide": lambda: synthetic(60, 1500, rho=0.5),
    "wide multinomial": lambda: synthetic(80, 400, 4),
    "sparse": lambda: sparse_text(600, 3000, 15),
    "sparse multinomial": lambda: sparse_text(400, 1000, 15, 3),
}
each_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
each_ratio = pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])


def assert_equals_cold_fits(path, X, y, every=1, **options):
    assert path.converged.all()
    for strength, model in zip(path.strengths[::every], path[::every], strict=True):
        full = options | {"l1": strength * path.l1_ratio, "l2": strength * (1 - path.l1_ratio)}
        warm, cold = (
            reference.penalised_objective(m, X, y, **full) for m in (model, lf.fit(X, y, **full))
        )
        assert warm == pytest.approx(cold, rel=TOL)
        assert reference.kkt_violation(model, X, y, **full) <= TOL
        expected = reference.log_likelihood(model, X, y, **full)
        assert model.log_likelihood == pytest.approx(expected, rel=1e-7, abs=1e-9)


@each_family
@each_ratio
@each_shape
@dense_and_sparse
def test_each_point_equals_a_cold_fit(family, l1_ratio, shape, store):
    X, y, options = family_problem(family, 150, 6)
    path = lf.path(store(X), y, l1_ratio=l1_ratio, n_strengths=13, **options, **shape)
    assert_equals_cold_fits(path, X, y, every=3, **options, **shape)


@each_ratio
@pytest.mark.parametrize("make", LARGE.values(), ids=LARGE)
def test_larger_problems(make, l1_ratio):
    X, y = make()
    assert_equals_cold_fits(lf.path(X, y, l1_ratio=l1_ratio, n_strengths=25), X, y, every=4)


def test_wide_with_bounds_and_an_unpenalised_column():
    X, y = synthetic(80, 600)
    options = {"bounds": (0, 0.5), "penalty_factor": np.arange(600) > 0}
    assert_equals_cold_fits(lf.path(X, y, n_strengths=15, **options), X, y, **options)


@each_family
@each_shape
def test_grid_starts_at_the_least_strength_that_zeroes_all(family, shape):
    X, y, options = family_problem(family, 150, 6)
    path = lf.path(X, y, l1_ratio=0.7, n_strengths=2, min_ratio=0.999, **options, **shape)
    penalised = np.array(shape.get("penalty_factor", [1] * 6)) > 0
    assert not path.coef[0][..., penalised].any()
    assert path.coef[1][..., penalised].any()


@pytest.mark.parametrize(("n", "p", "ratio"), [(100, 5, 1e-4), (20, 50, 1e-2)])
def test_default_grid(n, p, ratio):
    strengths = lf.path(*synthetic(n, p)).strengths
    assert_allclose(strengths, strengths[0] * np.geomspace(1, ratio, 100))


def test_strengths_keep_their_order_and_may_repeat_or_be_zero():
    X, y = data_b()
    strengths = np.array([3.0, 0.0, 40.0, 3.0, 0.5])
    path = lf.path(X, y, strengths=strengths)
    assert_array_equal(path.strengths, strengths)
    assert strengths.flags.writeable
    for strength, model in zip(strengths, path, strict=True):
        assert_same_fit(model, reference.fit(X, y, l1=strength))


def test_is_a_sequence_of_models_that_pickles():
    X, y = synthetic(100, 4, 3)
    path = pickle.loads(pickle.dumps(lf.path(X, np.array(list("abc"))[y], n_strengths=7)))
    assert (len(path), path.coef.shape, path.intercept.shape) == (7, (7, 3, 4), (7, 3))
    assert_array_equal(path[-1].coef, path.coef[6])
    assert set(path[-1].predict(X)) == set("abc")
    assert "7 strengths" in repr(path)
    assert not any(array.flags.writeable for array in (path.coef, path.intercept, path.strengths))


def test_each_point_has_its_own_converged():
    with pytest.warns(lf.ConvergenceWarning, match="1 fit of the path"):
        path = lf.path(*data_b(), strengths=[1e4, 0.01], max_iter=1)
    assert path.converged.tolist() == [True, False] == [model.converged for model in path]


def test_separation_at_zero_strength_is_reported():
    x = np.array([-3.0, -2, -1, 1, 2, 3])
    with pytest.warns(lf.SeparationWarning):
        path = lf.path(x, x > 0, strengths=[1, 0])
    assert [model.separated[0] for model in path] == [False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1_ratio": 1.5}, "l1_ratio"),
        ({"strengths": [1, -1]}, "strengths must not be negative"),
        ({"strengths": []}, "strengths must be a vector"),
        ({"n_strengths": 0}, "n_strengths"),
        ({"min_ratio": 0}, "min_ratio"),
        ({"bounds": (1, 0)}, "contradict"),
        ({"penalty_factor": [1, -1, 1]}, "penalty_factor"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        lf.path(*data_b(), **options)


@pytest.mark.parametrize("progress", [True, False])
def test_progress_bars(progress, capsys):
    lf.path(*data_b(), n_strengths=12, progress=progress)
    assert ("12/12" in capsys.readouterr().err) == progress
    lf.fit(*data_b(), l1=1, progress=progress)
    assert ("100/100" in capsys.readouterr().err) == progress

"""Cross-validation's default grid reaches the best strength, whatever the columns' scales."""

import numpy as np
import pytest
from datasets import data_b, load, sparse_text, synthetic
from numpy.testing import assert_allclose, assert_array_equal

import logreg_fast as lf


def with_noise(X, y, spread):
    return np.column_stack([X, spread * np.random.default_rng(1).normal(size=len(X))]), y


def wide():
    X, y = data_b()
    return with_noise(np.c_[X[:80], np.zeros((80, 100))], y[:80], 1e7)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize(
    "make",
    [
        lambda: with_noise(*data_b(), 3e4),
        lambda: with_noise(*data_b(), 1e12),
        lambda: with_noise(*synthetic(400, 3, 3), 1e7),
        lambda: (data_b()[0] * [1e-7, 1, 1], data_b()[1]),
        wide,
    ],
    ids=["noise", "huge noise", "classes", "tiny signal", "wide"],
)
def test_unequal_scales(make, l1_ratio):
    X, y = make()
    cv = lf.cross_validate(X, y, l1_ratio=l1_ratio)
    strengths = np.geomspace(1e3, 1e-16, 200)
    best = lf.cross_validate(X, y, l1_ratio=l1_ratio, strengths=strengths).mean.min()
    assert cv.mean.min() <= best + 1e-4
    assert_array_equal(cv.strengths[:100], lf.path(X, y, l1_ratio=l1_ratio).strengths)
    assert_allclose(cv.strengths[1:] / cv.strengths[:-1], cv.strengths[1] / cv.strengths[0])
    same = lf.cross_validate(X, y, l1_ratio=l1_ratio, strengths=cv.strengths)
    assert_allclose(cv.scores, same.scores, rtol=1e-4)
    assert_allclose(cv.path[-1].log_likelihood, same.path[-1].log_likelihood, rtol=1e-5)


@pytest.mark.parametrize(("name", "loss"), [("spambase", 0.2401), ("adult", 0.3194)])
def test_raw_real_columns(name, loss):
    cv = lf.cross_validate(*load(name))
    assert cv.mean.min() < loss
    assert cv.best_index < len(cv.strengths) - 1


def test_ordinary_columns_get_the_grid_of_path():
    assert len(lf.cross_validate(*data_b()).strengths) == 100
    assert len(lf.cross_validate(*with_noise(*data_b(), 1e9), standardize=True).strengths) == 100


def test_text_stops_soon_after_its_best():
    cv = lf.cross_validate(*sparse_text(1500, 2000, 20))
    assert cv.best_index < len(cv.strengths) - 1 <= max(99, cv.best_index + 40)


@pytest.mark.parametrize("options", [{"min_ratio": 1e-4}, {"strengths": np.arange(100) + 1e4}])
def test_a_given_grid_is_never_extended(options):
    assert len(lf.cross_validate(*with_noise(*data_b(), 1e9), **options).strengths) == 100


def test_a_score_that_improves_for_ever_stops_at_the_cap():
    x = np.r_[np.linspace(-2, -1, 20), np.linspace(1, 2, 20)]

    def log_of_loss(y, p):
        return np.log(np.mean(abs(y - p)))

    cv = lf.cross_validate(x, x > 0, scoring=log_of_loss)
    assert cv.strengths[-1] / cv.strengths[0] == pytest.approx(1e-8, rel=0.1)


def test_an_extension_does_not_repeat_a_warning():
    X, y = wide()
    with pytest.warns(lf.AliasingWarning) as caught:
        cv = lf.cross_validate(np.c_[np.ones(len(X)), X], y, penalty_factor=np.arange(105) > 0)
    assert len(caught) == 1
    assert len(cv.path) > 100
    assert cv.path[-1].aliased[0]

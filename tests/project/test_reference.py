"""The reference against finite differences and itself, so that it can judge the library."""

import numpy as np
import pytest
import reference
from datasets import B_INTERCEPT, B_SLOPES, data_b, each_family, family_problem
from numpy.testing import assert_allclose


@each_family
def test_derivatives(family):
    X, y, options = family_problem(family, 60, 3)
    objective = reference.Objective(X, y, l2=0.3, **options)
    w = np.random.default_rng(0).normal(size=objective.size)

    def differences(f):
        return np.array([f(w + h) - f(w - h) for h in 1e-5 * np.eye(len(w))]) / 2e-5

    assert_allclose(objective.gradient(w), differences(objective.loss), atol=1e-6)
    assert_allclose(objective.hessian(w), differences(objective.gradient), atol=1e-6)
    assert_allclose(objective.hessian_product(w, w), objective.hessian(w) @ w, atol=1e-11)


def test_gradient_ascent_reaches_the_same_fit():
    w = reference.gradient_ascent(*data_b(), rate=5e-3, n_steps=200)
    assert_allclose(w, [B_INTERCEPT, *B_SLOPES], atol=1e-5)


@each_family
@pytest.mark.parametrize(
    "judge", [reference.excess, reference.kkt_violation, reference.newton_decrement]
)
def test_judges_tell_the_optimum_from_a_near_miss(family, judge):
    X, y, options = family_problem(family, 200, 6)
    options["l2"] = 1.0
    if judge is not reference.newton_decrement:
        options |= {"l1": 3.0, "bounds": (-0.2, 0.5), "standardize": True}
    model = reference.fit(X, y, **options)
    assert judge(model, X, y, **options) < 1e-14
    model.coef *= 0.998
    assert judge(model, X, y, **options) > 1e-8

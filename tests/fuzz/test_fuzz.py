"""A quick slice of the random problems, and the hardest that many more have turned up."""

import numpy as np
import pytest

import fuzz
from fuzz.stored import hard_cases

HARD_CASES = hard_cases()


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_small_random_problems(first):
    assert list(fuzz.failures("small", range(first, first + 50))) == []


@pytest.mark.parametrize("first", range(0, 60, 10))
def test_medium_random_problems(first):
    assert list(fuzz.failures("medium", range(first, first + 10))) == []


@pytest.mark.parametrize("case", HARD_CASES.values(), ids=HARD_CASES)
def test_hard_cases(case):
    assert fuzz.fault(case) is None


@pytest.mark.parametrize(("storage", "intercept"), [("csr64", True), ("C", False)])
def test_wide_problem_whose_last_independent_column_is_barely_so(storage, intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(140, 1)) + 0.1 * rng.normal(size=(140, 250))
    last = len(X) - 1 - intercept
    X[:, last] = X[:, :last] @ rng.normal(size=last) / last + 1e-7 * rng.normal(size=len(X))
    case = fuzz.Case(X, rng.uniform(0.1, 0.9, len(X)), {"intercept": intercept}, storage)
    assert fuzz.fault(case) is None

"""A quick slice of the random problems, and the hardest that many more have turned up."""

import numpy as np
import pytest

import fuzz
from fuzz.stored import hard_cases

HARD_CASES = hard_cases()


@pytest.mark.parametrize(
    ("kind", "size", "count"),
    [
        ("floats", "small", 150),
        ("floats", "medium", 25),
        ("floats", "broad", 4),
        ("frame", "small", 60),
        ("frame", "medium", 10),
        ("short", "small", 20),
        ("short", "medium", 5),
        ("ordinal", "small", 40),
        ("ordinal", "medium", 3),
        ("matched", "small", 25),
        ("shares", "small", 15),
        ("absorbed", "small", 40),
        ("absorbed", "medium", 3),
        ("groups", "small", 25),
    ],
)
def test_random_problems(kind, size, count):
    assert list(fuzz.failures(size, range(count), kind)) == []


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

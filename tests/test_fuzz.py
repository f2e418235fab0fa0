"""A quick slice of the random problems."""

import fuzz
import pytest


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_small_random_problems(first):
    assert list(fuzz.failures("small", range(first, first + 50))) == []


@pytest.mark.parametrize("first", range(0, 60, 10))
def test_medium_random_problems(first):
    assert list(fuzz.failures("medium", range(first, first + 10))) == []

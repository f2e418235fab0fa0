"""A quick slice of the random problems, and proof that their judge can fail a fit."""

from types import SimpleNamespace

import fuzz
import numpy as np
import pytest
import reference
from datasets import data_b


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_random_problems(first):
    assert list(fuzz.failures(range(first, first + 50))) == []


def test_the_hardest_of_many_random_problems():
    """Far columns, lost curvature, flat faces, and separation beside light or misfitted rows."""
    seeds = [1533, 2153, 2157, 3133, 3689, 3737, 8326, 10262, 10677, 11730, 14091, 14795, 18489]
    seeds += [23558, 26005, 27120, 33522, 37694, 107392, 111021, 116801, 119325, 126336, 130512]
    seeds += [134190, 200572, 204208, 229900, 231017, 233333, 302731, 313368, 314141, 322481]
    seeds += [432768, 532320, 537835, 538190, 603111, 618994, 710817, 822748, 904122, 918157]
    seeds += [737760, 945329, 1104657, 1216977, 1403341]
    assert list(fuzz.failures(seeds)) == []


@pytest.mark.parametrize("options", [{}, {"l2": 1.0}, {"l1": 40.0}, {"bounds": (0, np.inf)}])
def test_judge_tells_the_optimum_from_a_near_miss(options):
    case = fuzz.Case(None, 2, *data_b(), options=options)
    model = SimpleNamespace(**vars(reference.fit(case.X, case.y, **options)), aliased=False)
    assert fuzz.optimum_fault(case, model) is None
    model.coef[0] += 5e-4
    assert "can fall" in fuzz.optimum_fault(case, model)


def test_judge_finds_dependent_and_separated_columns():
    X, y = data_b()
    level = (y == 1) & (X[:, 0] > 2)
    shares = fuzz.independence(np.column_stack([X, X[:, 0] - X[:, 1] + 1]), intercept=True)
    assert list(shares < 1e-11) == [False, False, False, True]
    counts = reference.class_counts(y)[1]
    separated = fuzz.separated_columns(np.column_stack([level, X]), counts, intercept=True)
    assert list(separated) == [True, False, False, False]

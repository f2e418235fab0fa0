"""The data that make.R drew, and what R computed from them."""

import json
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

FOLDER = Path(__file__).parent
R = json.loads((FOLDER / "results.json").read_text())

_table = np.genfromtxt(FOLDER / "data.csv", delimiter=",", names=True, dtype=None)
DATA = {name: _table[name].copy() for name in _table.dtype.names}
X = np.column_stack([DATA[name] for name in ("age", "dose", "smoker", "mass", "noise")])
SETTINGS = {name: np.array(value)[()] for name, value in R["settings"].items()}


def columns(**arguments):
    """Keyword arguments, each given as the name of a column."""
    return {keyword: DATA[name] for keyword, name in arguments.items()}


def coefficients(*models):
    """As make.R lists them: intercept first, for each class, for each model."""
    return np.ravel([np.c_[np.ravel(m.intercept), np.atleast_2d(m.coef)] for m in models])


def assert_attributes(result, expected, rtol=1e-6):
    for name, value in expected.items():
        assert_allclose(np.ravel(getattr(result, name)), np.array(value, float), rtol, err_msg=name)

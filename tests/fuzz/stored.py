"""Problems that once failed, kept as arrays so that they outlive the generator."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from .case import Case

FILE = Path(__file__).with_name("hard_cases.npz")


def hard_cases():
    """The cases by name. The file's keys are "name/X", "name/l2" and so on."""
    fields = defaultdict(dict)
    with np.load(FILE) as arrays:
        for key, array in arrays.items():
            name, field = key.rsplit("/", 1)
            fields[name][field] = array if array.ndim else array.item()
    return {
        name: Case(options.pop("X"), options.pop("y"), options, options.pop("storage"))
        for name, options in fields.items()
    }

"""A small table with every kind of column, in each library."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest


def survey(n=300, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n).astype(np.int8),
            "site": rng.choice(["north", "east", "south"], n),
            "dose": rng.gamma(2.0, size=n),
            "grade": pd.Categorical(rng.choice(["low", "mid", "high"], n), GRADES, ordered=True),
            "smokes": rng.random(n) < 0.4,
        }
    )
    signal = np.c_[frame.age / 40, frame.site == "east", frame.grade == "high", frame.smokes]
    scores = signal @ rng.normal(scale=0.7, size=(4, n_classes))
    return frame, np.argmax(scores - scores.mean(0) + rng.gumbel(size=scores.shape), axis=1)


GRADES = ["unused", "low", "mid", "high"]


def as_polars(frame):
    ordered = {
        name: pl.Enum(list(dtype.categories))
        for name, dtype in frame.dtypes.items()
        if isinstance(dtype, pd.CategoricalDtype)
    }
    return pl.from_pandas(frame).cast(ordered)


def as_arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


def in_chunks(frame):
    whole = as_arrow(frame)
    return pa.concat_tables([whole[: len(frame) // 3], whole[len(frame) // 3 :]])


LIBRARIES = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(dict.fromkeys(frame.select_dtypes("str"), object)),
    "nullable": lambda frame: frame.convert_dtypes(),
    "pandas on Arrow": lambda frame: as_arrow(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": as_polars,
    "Arrow": as_arrow,
    "Arrow in chunks": in_chunks,
}
each_library = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)


def one_hot(frame, drop_first):
    """Its indicators as a float matrix, in the order of its columns."""
    parts = []
    for _, column in frame.items():
        if column.dtype == "category":
            column = column.cat.remove_unused_categories()
        is_factor = column.dtype.kind == "O"
        parts.append(pd.get_dummies(column, drop_first=drop_first) if is_factor else column)
    return pd.concat(parts, axis=1).to_numpy(float)

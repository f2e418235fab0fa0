"""Put columns in a pandas, polars or Arrow frame, in any of the ways that each can hold them."""

from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa


def in_pandas(dice, column):
    values = column.values
    if column.is_declared:
        return pd.Categorical.from_codes(values, column.levels, ordered=dice.random() < 0.5)
    if column.levels:
        return pd.Series(column.texts, dtype=dice.choice(["str", "object", "string[python]"]))
    if values.ndim == 2:
        return list(values)
    if values.dtype != np.float16 and dice.has("nullable", 0.1):
        return pd.array(values)
    if values.dtype == float and dice.has("sparse column", 0.1):
        return pd.arrays.SparseArray(values, fill_value=0)
    return values


def in_arrow(dice, column):
    values = column.values
    if column.is_declared:
        return pa.DictionaryArray.from_arrays(values, column.levels, ordered=True)
    if column.levels:
        texts = pa.array(column.texts, dice.choice([pa.string(), pa.large_string()]))
        return texts.dictionary_encode() if dice.random() < 0.3 else texts
    if values.ndim == 2:
        vectors = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        return vectors if dice.random() < 0.7 else pa.array(list(values))
    return pa.array(values)


def in_polars(dice, column):
    if not column.levels:
        return pl.Series(column.values)
    kind = (
        pl.Enum(column.levels)
        if column.is_declared
        else dice.pick({pl.String: 2, pl.Categorical: 1})
    )
    return pl.Series(column.texts.tolist(), dtype=kind)


def pieces(dice, values):
    """Slices of a column, which share its buffer. Each column is cut in its own places."""
    cuts = [0, *np.sort(dice.integers(len(values), size=dice.integers(4))), len(values)]
    return [values[start:stop] for start, stop in pairwise(cuts)]


def frame_of(dice, library, columns):
    if library == "pandas":
        return pd.DataFrame({name: in_pandas(dice, own) for name, own in columns.items()})
    convert = in_polars if library == "polars" else in_arrow
    held = {name: convert(dice, own) for name, own in columns.items()}
    if dice.has("chunks", 0.5):
        join = partial(pl.concat, rechunk=False) if library == "polars" else pa.chunked_array
        held = {name: join(pieces(dice, own)) for name, own in held.items()}
    return pl.DataFrame(held) if library == "polars" else pa.table(held)

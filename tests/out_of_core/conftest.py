"""Fixtures for Dask."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from datasets import synthetic


@pytest.fixture
def rounds():
    """What came back to the driver, in each round."""
    results = []

    def get(graph, keys, **_):
        results.append(dask.get(graph, keys))
        return results[-1]

    with dask.config.set(scheduler=get):
        yield results


@pytest.fixture
def parquet(tmp_path):
    """A table, and the same as a frame of six partitions. Few columns are of use."""
    X, y = synthetic(600, 12)
    table = pd.DataFrame(X, columns=list("abcdefghijkl")).assign(y=y, key=np.arange(600) % 50)
    table.loc[410, "l"] = np.nan
    dd.from_pandas(table, 6).to_parquet(tmp_path / "table")
    return table, dd.read_parquet(tmp_path / "table")

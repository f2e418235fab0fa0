"""Arrays cut into partitions of rows."""

import dask.array as da


def split(values, rows=150):
    return da.from_array(values, (rows, *[-1] * (values.ndim - 1)))

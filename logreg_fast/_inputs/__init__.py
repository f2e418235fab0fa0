"""From the caller's arguments to a checked problem, in memory or on Dask."""

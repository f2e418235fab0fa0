"""Dask arrays and frames. Workers run the kernels on their partitions and return only sums."""

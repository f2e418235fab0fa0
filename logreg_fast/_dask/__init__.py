"""Dask arrays and frames. Workers run the kernels on their partitions and return only sums."""

from .data import read_dask
from .predict import predict_lazily

__all__ = ["predict_lazily", "read_dask"]

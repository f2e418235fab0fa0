"""Dask arrays and frames. Workers run the kernels on their partitions and return only sums."""

from .alignment import compute_in_order, orders_of_partitions
from .data import read_dask
from .predict import predict_lazily

__all__ = ["compute_in_order", "orders_of_partitions", "predict_lazily", "read_dask"]

"""Benchmarks: a pytest-benchmark suite, and a race against other libraries (``bench.race``).

The peers' environments import this package too. So it keeps to Python 3.12, and imports only
NumPy, SciPy and threadpoolctl at the top of a module that they need.
"""

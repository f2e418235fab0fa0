"""Benchmarks: a pytest-benchmark suite, and a race against other libraries (``bench.race``)."""

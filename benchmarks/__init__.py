"""Measurements that the docs quote. Each takes its data as an argument."""

import app  # noqa: F401  (it limits BLAS threads, which must come before NumPy loads)

"""The service: its settings, its stores, one module for each noun, the HTTP API and the command line."""

import atexit
import gc
import os

# By default the collector walks the libraries' objects again and again: a third of a process's start and end.
gc.set_threshold(10_000)
atexit.register(gc.freeze)
# Requests and jobs are the parallelism. BLAS threads spin, and make a refit five times slower on a busy host.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

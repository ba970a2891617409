"""The service: its settings, its stores, a package for each part of the work, the HTTP API and the command line."""

import atexit
import ctypes
import gc
import os
import sys

# By default the collector walks the libraries' objects again and again: a third of a process's start and end.
gc.set_threshold(10_000)
atexit.register(gc.freeze)
# Requests and jobs are the parallelism. BLAS threads spin, and make a refit five times slower on a busy host.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# glibc would hand each clip's arrays back to the kernel, and faulting them in again is up to 40% of a verdict.
if sys.platform == "linux" and (_mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
    _mallopt(-1, 32 << 20)  # M_TRIM_THRESHOLD
    _mallopt(-3, 8 << 20)  # M_MMAP_THRESHOLD

"""The Fourier transform of many frames. OpenCV's takes a third of the time of SciPy's, whose wheels use no AVX."""

import cv2
import numpy as np

cv2.setNumThreads(0)  # requests and jobs are the parallelism


def magnitudes(frames: np.ndarray) -> np.ndarray:
    """(frames, samples) -> (frames, samples // 2 + 1)"""
    count, size = frames.shape
    # OpenCV leaves out the parts that are always zero. With those around them, its rows read as complex numbers.
    pairs = np.empty((count, size // 2 * 2 + 2), np.float32)
    pairs[:, 0] = pairs[:, -1] = 0
    cv2.dft(frames.astype(np.float32, copy=False), pairs[:, 1 : size + 1], cv2.DFT_ROWS)
    return np.abs(pairs.view(np.complex64))

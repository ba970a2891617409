"""ONNX Runtime. No other module imports it."""

import os
from functools import cache
from typing import Any

import numpy as np

from models.errors import Refusal
from models.types import Device
from models.views import gpu

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_BATCH = 32  # segments in one run; bounds the memory of large networks
_SMALL = 2 << 20  # bytes of weights below which a second thread, or a GPU, costs more than it saves
_CUDA_OPTIONS = {
    "use_tf32": 0,  # TF32 would shift scores against their thresholds
    "cudnn_conv_algo_search": "HEURISTIC",  # the default times every algorithm for each new shape
}


class Session:
    def __init__(self, onnx: bytes, device: Device = "auto", threads: int = 0) -> None:
        onnxruntime = _runtime()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = 1 if len(onnx) < _SMALL else threads  # 0 takes every core
        options.add_session_config_entry("session.use_env_allocators", "1")
        # Between runs, idle threads would spin and starve every other model in the process.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        wanted = device == "cuda" or (device == "auto" and len(onnx) >= _SMALL)
        obstacle = gpu_obstacle() if wanted else None
        providers: list[object] = [_CPU]
        if wanted and not obstacle:
            onnxruntime.preload_dlls()
            providers.insert(0, (_CUDA, _CUDA_OPTIONS))
        self._session = onnxruntime.InferenceSession(onnx, options, providers=providers)
        self._inputs = [node.name for node in self._session.get_inputs()]
        self.shapes = [[n if isinstance(n, int) else None for n in node.shape] for node in self._session.get_inputs()]
        self._rows = self.shapes[0][0] or 0  # a user's network may fix the size of its batch
        self._most = self._rows or _BATCH
        self.provider: str = self._session.get_providers()[0]
        if device == "cuda" and self.provider != _CUDA:
            cause = obstacle or "Its libraries for CUDA did not load."
            raise Refusal(f"ONNX Runtime cannot use the GPU. {cause} To do without, set `STETHOS_DEVICE=cpu`.")

    def __call__(self, inputs: list[np.ndarray]) -> np.ndarray:
        """The first output, for any number of segments."""
        starts = range(0, len(inputs[0]), self._most)
        return np.concatenate([self._batch([x[start : start + self._most] for x in inputs]) for start in starts])

    def _batch(self, inputs: list[np.ndarray]) -> np.ndarray:
        count = len(inputs[0])
        if self.provider == _CUDA:  # it plans its convolutions anew whenever the shape changes, so batches only grow
            self._rows = max(self._rows, count)
        if count < (rows := self._rows):
            inputs = [np.resize(x, (rows, *x.shape[1:])) for x in inputs]
        return self.run(inputs)[0][:count]

    def run(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        """Every output of one run."""
        return self._session.run(None, dict(zip(self._inputs, inputs, strict=True)))


def gpu_obstacle() -> str | None:
    return gpu.obstacle(getattr(_runtime(), "cuda_version", None))


@cache
def _runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    # One arena for all networks: with one each, memory would grow with their number.
    kinds = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    onnxruntime.create_and_register_allocator(onnxruntime.OrtMemoryInfo("Cpu", *kinds), onnxruntime.OrtArenaCfg({}))
    return onnxruntime

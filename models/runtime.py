"""ONNX Runtime. No other module imports it."""

import os

import numpy as np

from models.errors import Refusal
from models.nouns import Device

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_BATCH = 32  # segments in one run; bounds the memory of large networks
_SMALL = 4 << 20  # bytes of weights below which a second thread costs more than it saves


class Session:
    def __init__(self, onnx: bytes, device: Device = "auto") -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = 1 if len(onnx) < _SMALL else 0
        options.enable_cpu_mem_arena = False
        # Idle threads would spin, and starve every other model in the process.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers: list[str | tuple[str, dict[str, int]]] = [_CPU]
        if device != "cpu" and _has_gpu() and _CUDA in onnxruntime.get_available_providers():
            onnxruntime.preload_dlls()
            providers.insert(0, (_CUDA, {"use_tf32": 0}))  # TF32 would shift scores against their thresholds
        self._session = onnxruntime.InferenceSession(onnx, options, providers=providers)
        self._inputs = [node.name for node in self._session.get_inputs()]
        self.provider: str = self._session.get_providers()[0]
        if device == "cuda" and self.provider != _CUDA:
            raise Refusal("ONNX Runtime cannot use CUDA here. Install NVIDIA's driver, or set STETHOS_DEVICE=cpu.")

    def __call__(self, inputs: list[np.ndarray]) -> np.ndarray:
        outputs = [
            self._session.run(None, {n: x[start : start + _BATCH] for n, x in zip(self._inputs, inputs, strict=True)})[
                0
            ]
            for start in range(0, len(inputs[0]), _BATCH)
        ]
        return np.concatenate(outputs)


def _has_gpu() -> bool:
    """The GPU build offers CUDA on any machine, and fails loudly on one with no driver."""
    return os.name == "nt" or os.path.exists("/dev/nvidiactl") or os.path.exists("/dev/dxg")

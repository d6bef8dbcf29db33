"""The inference engine: the runner, its ONNX and CUDA back ends, export and quantisation."""

import os

# ONNX Runtime uploads usage events unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

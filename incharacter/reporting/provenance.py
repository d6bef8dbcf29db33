"""Record the models, hardware and libraries that are needed to reproduce a result."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from incharacter.core.cache import compute_content_key, compute_file_digest
from incharacter.inference.runner import compute_fingerprint
from incharacter.inference.runtime import choose_device, get_int8_weight_range, get_thread_count
from incharacter.nli.checker import Checker
from incharacter.zoo.hub import fetch_base_checkpoint
from incharacter.zoo.registry import ModelSpec, resolve_model

_LIBRARIES = ("onnxruntime", "torch", "transformers", "sentence-transformers")


def describe_model(spec: ModelSpec) -> dict[str, Any]:
    """Return the base, revision and fingerprint of the model `spec`.

    The fingerprint covers the base, all trained weights, and the settings.
    """
    revision = spec.revision
    if revision is None and not Path(spec.base).is_absolute():
        revision = fetch_base_checkpoint(spec, complete=False).name
    weights = sorted(spec.directory.glob("*.safetensors")) if spec.directory else []
    key = compute_content_key(
        compute_fingerprint(spec),
        [compute_file_digest(path) for path in weights],
        spec.to_json()["settings"],
    )
    return {"base": spec.base, "revision": revision, "fingerprint": key}


def describe_checker(checker: Checker) -> dict[str, dict[str, Any]]:
    """Return the records of the NLI model and the gate of `checker`, by model name."""
    spec = checker.nli.spec
    records = {spec.name: describe_model(spec) | {"threshold": checker.calibration.threshold}}
    if checker.gate and spec.settings.gate:
        gate = resolve_model(spec.settings.gate, "gate")
        records[gate.name] = describe_model(gate)
    return records


def describe_component(component: object) -> dict[str, Any]:
    """Return the model record of `component`, or its class name if it has no `ModelSpec`."""
    spec = getattr(component, "spec", None)
    return (
        describe_model(spec) if isinstance(spec, ModelSpec) else {"class": type(component).__name__}
    )


def describe_machine() -> dict[str, Any]:
    """Return the hardware and library versions. Int8 results vary slightly between processors."""
    return {
        "hardware": {
            "processor": _get_processor_name(),
            "threads": get_thread_count(),
            "device": choose_device(),
            "int8_weight_range": get_int8_weight_range(),
            "system": f"{platform.system()} {platform.machine()}",
        },
        "libraries": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
    }


def _get_processor_name() -> str:
    cpuinfo_path = Path(
        "/proc/cpuinfo"
    )  # on Linux, platform.processor() names only the architecture
    lines = cpuinfo_path.read_text(encoding="utf-8").splitlines() if cpuinfo_path.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor())

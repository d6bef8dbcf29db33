"""Rewrite the linear layers of an ONNX graph to int8, with little loss of accuracy.

ONNX Runtime's dynamic quantisation uses one scale per batch, which is sensitive to outliers and
makes a pair's score depend on the rest of its batch. Here each token has its own scale, and
SmoothQuant (Xiao et al. 2023) first moves outlier channels into the weights.
"""

import copy
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.helper import make_empty_tensor_value_info, make_node, make_opsetid

from incharacter.inference.runtime import Feed, open_session

_MIN_LAYER_WIDTH = 32


def quantize_model(source: Path, target: Path, samples: Feed, weight_range: int) -> None:
    """Write an int8 copy of the graph at `source` to `target`, in the same directory.

    The copy shares `source`'s data file for unquantised weights. `samples` calibrate the
    activations, and quantised weights lie within ±`weight_range`.
    """
    model = onnx.load(source, load_external_data=False)
    graph = _Graph(model, source.parent)
    activations = _record_activations(model, list(graph.layers), samples, target)
    nodes = []
    for node in model.graph.node:
        layers = graph.layers.get(node.input[0]) if node.input else None
        if not layers or node not in layers:
            nodes.append(node)
        elif node == layers[0]:
            nodes += graph.build_int8_nodes(node.input[0], activations[node.input[0]], weight_range)
    nodes = copy.deepcopy(nodes)
    used_names = {name for node in nodes for name in node.input}
    constants = [
        copy.deepcopy(constant) for name, constant in graph.constants.items() if name in used_names
    ]
    for field, values in ((model.graph.node, nodes), (model.graph.initializer, constants)):
        del field[:]
        field.extend(values)
    model.opset_import.append(make_opsetid("com.microsoft", 1))
    target.write_bytes(model.SerializeToString())


def _record_activations(
    model: onnx.ModelProto, names: list[str], samples: Feed, scratch_path: Path
) -> dict[str, np.ndarray]:
    probe = copy.deepcopy(model)
    probe.graph.output.extend(make_empty_tensor_value_info(name) for name in names)
    scratch_path.write_bytes(probe.SerializeToString())
    values = open_session(scratch_path, memory_mapped=True).run(names, samples) if names else []
    return {
        name: value.reshape(-1, value.shape[-1]) for name, value in zip(names, values, strict=False)
    }


class _Graph:
    def __init__(self, model: onnx.ModelProto, directory: Path) -> None:
        self.directory = directory
        self.constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self.layers: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in filter(self._is_linear, model.graph.node):
            self.layers[node.input[0]].append(node)

    def _is_linear(self, node: onnx.NodeProto) -> bool:
        if node.op_type not in ("Gemm", "MatMul") or set(node.input[1:]) - self.constants.keys():
            return False
        shape = self.constants[node.input[1]].dims
        return len(shape) == 2 and min(shape) >= _MIN_LAYER_WIDTH

    def _read_constant(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(copy.deepcopy(self.constants[name]), str(self.directory))

    def _read_weights(self, node: onnx.NodeProto) -> np.ndarray:
        """Return the weights of `node`, as [inputs, outputs]."""
        weights = self._read_constant(node.input[1])
        return (
            weights.T
            if any(attribute.name == "transB" and attribute.i for attribute in node.attribute)
            else weights
        )

    def _add_constant(self, name: str, value: object, dtype: type = np.float32) -> str:
        self.constants[name] = numpy_helper.from_array(np.asarray(value, dtype), name)
        return name

    def build_int8_nodes(
        self, x: str, activations: np.ndarray, weight_range: int
    ) -> list[onnx.NodeProto]:
        """Return the nodes that replace every linear layer whose input is the tensor `x`."""
        all_weights = [self._read_weights(node) for node in self.layers[x]]
        normalized = activations / (np.sqrt((activations**2).mean(1, keepdims=True)) + 1e-12)
        input_peak = np.quantile(abs(normalized), 0.999, axis=0) + 0.05
        smoothing = np.sqrt(input_peak / (abs(np.hstack(all_weights)).max(1) + 1e-5))
        input_scale, zero_point = (
            self._add_constant("int8.step", 1 / 127),
            self._add_constant("int8.zero", 128, np.uint8),
        )
        last_axis = self._add_constant("int8.axis", [-1], np.int64)
        nodes = [
            make_node(
                "Mul", [x, self._add_constant(f"{x}.smoothing", 1 / smoothing)], [f"{x}.smooth"]
            ),
            make_node("Abs", [f"{x}.smooth"], [f"{x}.size"]),
            make_node("ReduceMax", [f"{x}.size", last_axis], [f"{x}.peak"]),
            make_node("Div", [f"{x}.smooth", f"{x}.peak"], [f"{x}.unit"]),
            make_node("QuantizeLinear", [f"{x}.unit", input_scale, zero_point], [f"{x}.int8"]),
        ]
        for node, weights in zip(self.layers[x], all_weights, strict=True):
            y, smoothed_weights = node.output[0], weights * smoothing[:, None]
            scale = abs(smoothed_weights).max(0) / weight_range + 1e-12
            quantized_weights = np.round(smoothed_weights / scale)
            # The rounding error has a mean over real inputs, which the bias can absorb.
            bias = (activations.mean(0) / smoothing) @ (
                smoothed_weights - quantized_weights * scale
            )
            if len(node.input) > 2:
                bias += self._read_constant(node.input[2])
            weights_name = self._add_constant(f"{y}.weights", quantized_weights, np.int8)
            operands = [
                f"{x}.int8",
                weights_name,
                input_scale,
                self._add_constant(f"{y}.scale", scale),
                zero_point,
            ]
            nodes += [
                make_node(
                    "MatMulIntegerToFloat", operands, [f"{y}.product"], domain="com.microsoft"
                ),
                make_node("Mul", [f"{y}.product", f"{x}.peak"], [f"{y}.rescaled"]),
                make_node("Add", [f"{y}.rescaled", self._add_constant(f"{y}.bias", bias)], [y]),
            ]
        return nodes

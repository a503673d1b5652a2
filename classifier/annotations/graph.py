"""The encoder's transformer layers as an int8 ONNX Runtime session."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from classifier.annotations.schema import EMBEDDING_SIZE
from language.arrays import Float32Array

LAYER_COUNT = 6
ATTENTION_HEAD_COUNT = 12
LAYER_NORM_EPSILON = 1e-12
# Without VNNI, x86 adds pairs of uint8 x int8 products in 16 bits, which 8-bit weights overflow.
_MAX_QUANTIZED_WEIGHT = 63
_CONTRIB = "com.microsoft"

Weights = Mapping[str, Float32Array]


class _GraphBuilder:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.nodes: list[Any] = []
        self.initializers: list[TensorProto] = []

    def add_node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Add an operator whose inputs are node outputs or constants. Return its output's name."""
        names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        output = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _add_constant(self, value: NDArray[Any]) -> str:
        name = f"constant{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(value, name))
        return name

    def add_matmuls(self, source: str, *layers: str) -> list[str]:
        """Multiply `source` by each layer's weight matrix, in int8 and without the bias.

        Each token has its own activation scale. ONNX Runtime's dynamic quantization has one for
        the batch, which would make a text's result depend on the other texts.
        """
        maximum = self.add_node("ReduceMax", source, axes=[-1])
        minimum = self.add_node("ReduceMin", source, axes=[-1])
        magnitude = self.add_node("Max", maximum, self.add_node("Neg", minimum))
        step, zero_point = np.array(1 / 127, np.float32), np.array(128, np.uint8)
        normalized = self.add_node("Div", source, magnitude)
        quantized = self.add_node("QuantizeLinear", normalized, step, zero_point)
        outputs = []
        for layer in layers:
            weight = self.weights[f"{layer}.weight"]
            scales = np.abs(weight).max(axis=1) / _MAX_QUANTIZED_WEIGHT
            matrix = np.rint(weight / scales[:, None]).astype(np.int8).T
            operands = quantized, matrix, step, scales, zero_point
            product = self.add_node("MatMulIntegerToFloat", *operands, domain=_CONTRIB)
            outputs.append(self.add_node("Mul", product, magnitude))
        return outputs

    def add_output_block(self, source: str, residual: str, prefix: str) -> str:
        """Add BERT's dense layer, residual connection and layer normalization."""
        (product,) = self.add_matmuls(source, f"{prefix}.dense")
        names = "LayerNorm.weight", "LayerNorm.bias", "dense.bias"
        parameters = [self.weights[f"{prefix}.{name}"] for name in names]
        attributes = {"domain": _CONTRIB, "epsilon": LAYER_NORM_EPSILON}
        return self.add_node("SkipLayerNormalization", product, residual, *parameters, **attributes)

    def add_layer(self, hidden: str, prefix: str) -> str:
        projections = [f"{prefix}.attention.self.{name}" for name in ("query", "key", "value")]
        context = self.add_node(
            "MultiHeadAttention",
            *self.add_matmuls(hidden, *projections),
            np.concatenate([self.weights[f"{name}.bias"] for name in projections]),
            domain=_CONTRIB,
            num_heads=ATTENTION_HEAD_COUNT,
        )
        hidden = self.add_output_block(context, hidden, f"{prefix}.attention.output")
        (expanded,) = self.add_matmuls(hidden, f"{prefix}.intermediate.dense")
        bias = self.weights[f"{prefix}.intermediate.dense.bias"]
        activated = self.add_node("FastGelu", expanded, bias, domain=_CONTRIB)
        return self.add_output_block(activated, hidden, f"{prefix}.output")


def build_session(weights: Weights) -> onnxruntime.InferenceSession:
    """Build a single-threaded session from BERT weights, named as in the base model's file.

    Its input "embeddings" and its output have the shape [batch, length, EMBEDDING_SIZE]. There is
    no attention mask, so the sequences of a batch must have the same length.
    """
    builder = _GraphBuilder(weights)
    parameters = weights["embeddings.LayerNorm.weight"], weights["embeddings.LayerNorm.bias"]
    hidden = builder.add_node(
        "LayerNormalization", "embeddings", *parameters, epsilon=LAYER_NORM_EPSILON
    )
    for layer in range(LAYER_COUNT):
        hidden = builder.add_layer(hidden, f"encoder.layer.{layer}")
    shape: list[str | int] = ["batch", "length", EMBEDDING_SIZE]
    source, result = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name in ("embeddings", hidden)
    )
    graph = helper.make_graph(builder.nodes, "encoder", [source], [result], builder.initializers)
    operator_sets = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)]
    model = helper.make_model(graph, opset_imports=operator_sets, ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )

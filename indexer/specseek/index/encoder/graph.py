"""Builds the encoder as an 8-bit ONNX graph directly from its weights, so that torch is not needed."""

from collections.abc import Mapping

import numpy as np

from specseek.index.arrays import Array, Floats, widen
from specseek.index.encoder import onnx_format
from specseek.index.encoder.heads import PREFIX

LAYERS = 6
HEADS = 12
WIDTH = 384
_EPSILON = 1e-12
# Weights use 7 bits. Processors without VNNI add two 8-bit products in 16 bits, and 8-bit weights would overflow that.
_LARGEST_WEIGHT = 63
_FUSED = "com.microsoft"
_NORM = ("weight", "bias")


def build_graph(weights: Mapping[str, Array], adapter: Mapping[str, Array]) -> bytes:
    """The graph's inputs are the embeddings of a text's `pieces` and `positions`, each with shape (1, tokens, width).

    For the tokens at `marks`, it outputs unit vectors, and smaller vectors to compare with the vectors of fields.
    """
    graph = _Graph(weights, adapter)
    embeddings = graph.node("Add", "pieces", "positions")
    states = graph.node("LayerNormalization", embeddings, *graph.norm("embeddings"), epsilon=_EPSILON)
    for layer in range(LAYERS):
        states = graph.layer(f"encoder.layer.{layer}", states, marks_only=layer == LAYERS - 1)
    vectors = graph.node("LpNormalization", states)
    words = graph.words(vectors, graph.node("Gather", "pieces", "marks", axis=1))
    inputs = [
        *(onnx_format.value_info(name, np.float32, [1, "tokens", WIDTH]) for name in ("pieces", "positions")),
        onnx_format.value_info("marks", np.int64, ["marks"]),
    ]
    outputs = [
        onnx_format.value_info(vectors, np.float32, [1, "marks", WIDTH]),
        onnx_format.value_info(words, np.float32, [1, "marks", "field_width"]),
    ]
    whole = onnx_format.graph("encoder", graph.nodes, graph.constants, inputs, outputs)
    return onnx_format.model(whole, {"": 17, _FUSED: 1})


def adapted(name: str, weights: Mapping[str, Array], adapter: Mapping[str, Array]) -> Floats:
    """A parameter of the model with the adapter's low-rank update merged in."""
    value = widen(weights[name])
    if f"{name}.up" in adapter:
        up, down = factors_of(name, adapter)
        value += up @ down
    return value


def factors_of(name: str, adapter: Mapping[str, Array]) -> tuple[Floats, Floats]:
    """The adapter keeps both factors in 8 bits, with a scale for each rank."""
    up_scales, down_scales = adapter[f"{name}.scales"]
    return widen(adapter[f"{name}.up"]) * up_scales, widen(adapter[f"{name}.down"]) * down_scales[:, None]


class _Graph:
    def __init__(self, weights: Mapping[str, Array], adapter: Mapping[str, Array]) -> None:
        self.weights = weights
        self.adapter = adapter
        self.nodes: list[bytes] = []
        self.constants: list[bytes] = []

    def layer(self, name: str, states: str, *, marks_only: bool) -> str:
        keys = self.linear(f"{name}.attention.self.key", states)
        values = self.linear(f"{name}.attention.self.value", states)
        if marks_only:
            states = self.node("Gather", states, "marks", axis=1)
        queries = self.linear(f"{name}.attention.self.query", states)
        attended = self.node("MultiHeadAttention", queries, keys, values, domain=_FUSED, num_heads=HEADS)
        states = self.residual(f"{name}.attention.output", attended, states)
        # This norm scales a few channels up by 100. Scaling them back keeps the others precise enough in 8 bits.
        gain, shift = (np.abs(widen(self.weights[f"{name}.attention.output.LayerNorm.{part}"])) for part in _NORM)
        sizes = gain + shift / 3
        evened = self.node("Mul", states, self.constant(1 / sizes))
        inner = self.node("FastGelu", self.linear(f"{name}.intermediate.dense", evened, sizes), domain=_FUSED)
        return self.residual(f"{name}.output", inner, states)

    def words(self, vectors: str, pieces: str) -> str:
        """The adapter's head for words. It combines each word's vector in context with the word's own embedding."""
        middle, context, word = (widen(self.adapter[PREFIX + name]) for name in ("middle", "context", "word"))
        alone = self.node("LpNormalization", self.node("Sub", pieces, self.constant(middle)))
        both = self.node("Concat", vectors, alone, axis=2)
        return self.node("MatMul", both, self.constant(np.vstack([context, word])))

    def residual(self, name: str, change: str, states: str) -> str:
        """Uses two nodes, which take a third of the time of the fused SkipLayerNormalization."""
        summed = self.node("Add", self.linear(f"{name}.dense", change), states)
        return self.node("LayerNormalization", summed, *self.norm(name), epsilon=_EPSILON)

    def linear(self, name: str, states: str, input_sizes: Array | float = 1) -> str:
        weight = adapted(f"{name}.weight", self.weights, self.adapter) * input_sizes
        scales = np.abs(weight).max(axis=1) / _LARGEST_WEIGHT
        rounded = self.constant(np.round(weight / scales[:, None]).astype(np.int8).T)
        bias = self.parameter(f"{name}.bias")
        return self.node("DynamicQuantizeMatMul", states, rounded, self.constant(scales), "", bias, domain=_FUSED)

    def norm(self, name: str) -> list[str]:
        return [self.parameter(f"{name}.LayerNorm.{part}") for part in _NORM]

    def parameter(self, name: str) -> str:
        return self.constant(widen(self.weights[name]))

    def constant(self, value: Array) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(onnx_format.tensor(name, value))
        return name

    def node(self, kind: str, *inputs: str, domain: str = "", **attributes: float) -> str:
        name = f"node{len(self.nodes)}"
        self.nodes.append(onnx_format.node(kind, inputs, name, domain, attributes))
        return name

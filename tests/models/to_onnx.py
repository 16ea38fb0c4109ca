"""Converts SmolLM2 to an ONNX folder in onnx-community's layout: to_onnx.py FOLDER OUT

`onnx/model.onnx` is in 32 bits, with external weights. `onnx/decoder_model_merged.onnx` has a 16-bit cache and logits,
and is right only if `use_cache_branch` is.
"""

import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from checkpoint import Checkpoint
from onnx import TensorProto, helper, numpy_helper


class Decoder:
    """A graph under construction. Each method returns the name of the value that it adds."""

    def __init__(self, model: Checkpoint, merged: bool) -> None:
        self.model, self.merged = model, merged
        self.outer_type = TensorProto.FLOAT16 if merged else TensorProto.FLOAT
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []

        config = model.config
        frequencies = config["rope_theta"] ** -(np.arange(0, model.head_size, 2) / model.head_size)
        angles = np.outer(np.arange(config["max_position_embeddings"]), frequencies)
        self.waves = [self.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]
        self.positions = self.input("position_ids", TensorProto.INT64, [1, "new"])
        self.mask = self.causal_mask()

    def input(self, name: str, element: int, shape: list[int | str]) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def output(self, name: str, value: str, shape: list[int | str]) -> None:
        self.nodes.append(helper.make_node("Cast", [value], [name], to=self.outer_type))
        self.outputs.append(helper.make_tensor_value_info(name, self.outer_type, shape))

    def constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def op(self, kind: str, *inputs: str, also: tuple[str, ...] = (), **attributes: Any) -> str:
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name, *also], **attributes))
        return name

    def weight(self, name: str) -> np.ndarray:
        return self.model.weights[f"model.{name}.weight"]

    def linear(self, state: str, name: str) -> str:
        return self.op("MatMul", state, self.constant(self.weight(name).T))

    def norm(self, state: str, name: str) -> str:
        epsilon = self.model.config["rms_norm_eps"]
        return self.op("RMSNormalization", state, self.constant(self.weight(name)), epsilon=epsilon)

    def causal_mask(self) -> str:
        """Made from the mask and the positions, so that a mistake in either shows in the reply."""
        present = self.input("attention_mask", TensorProto.INT64, [1, "total"])
        keys = self.op("CumSum", present, self.constant(1), exclusive=1)
        queries = self.op("Unsqueeze", self.positions, self.constant([1, 3]))
        mask = self.op("LessOrEqual", keys, queries)
        if not self.merged:
            return mask
        first = self.op("ReduceMin", self.positions)
        has_past = self.op("Greater", first, self.constant(0))
        is_wrong = self.op("Xor", has_past, self.input("use_cache_branch", TensorProto.BOOL, [1]))
        return self.op("Xor", mask, is_wrong)

    def attention(self, state: str, layer: int) -> str:
        heads, kv_heads, size = self.model.heads, self.model.kv_heads, self.model.head_size
        query, key, value = (self.linear(state, f"layers.{layer}.self_attn.{part}_proj") for part in "qkv")
        query = self.op("RotaryEmbedding", query, *self.waves, self.positions, num_heads=heads)
        key = self.op("RotaryEmbedding", key, *self.waves, self.positions, num_heads=kv_heads)
        caches = (f"{layer}.key", f"{layer}.value")
        past = [self.input(f"past_key_values.{name}", self.outer_type, [1, kv_heads, "past", size]) for name in caches]
        past = [self.op("Cast", name, to=TensorProto.FLOAT) for name in past]
        counts = {"q_num_heads": heads, "kv_num_heads": kv_heads}
        mixed = self.op("Attention", query, key, value, self.mask, *past, also=caches, **counts)
        for name in caches:
            self.output(f"present.{name}", name, [1, kv_heads, "total", size])
        return self.linear(mixed, f"layers.{layer}.self_attn.o_proj")

    def mlp(self, state: str, layer: int) -> str:
        gate, up = (self.linear(state, f"layers.{layer}.mlp.{part}_proj") for part in ("gate", "up"))
        gated = self.op("Mul", self.op("Mul", gate, self.op("Sigmoid", gate)), up)
        return self.linear(gated, f"layers.{layer}.mlp.down_proj")

    def build(self) -> onnx.ModelProto:
        tokens = self.input("input_ids", TensorProto.INT64, [1, "new"])
        state = self.op("Gather", self.constant(self.weight("embed_tokens")), tokens)
        for layer in range(self.model.layers):
            for norm, block in (("input_layernorm", self.attention), ("post_attention_layernorm", self.mlp)):
                state = self.op("Add", state, block(self.norm(state, f"layers.{layer}.{norm}"), layer))
        logits = self.linear(self.norm(state, "norm"), "embed_tokens")
        self.output("logits", logits, [1, "new", self.model.config["vocab_size"]])
        graph = helper.make_graph(self.nodes, "decoder", self.inputs, self.outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=11)


def convert(model: Checkpoint, out: Path) -> None:
    (out / "onnx").mkdir(parents=True)
    for file in model.folder.glob("*.json"):
        shutil.copyfile(file, out / file.name)
    plain, merged = str(out / "onnx/model.onnx"), str(out / "onnx/decoder_model_merged.onnx")
    onnx.save(Decoder(model, merged=False).build(), plain, save_as_external_data=True, location="model.onnx_data")
    onnx.save(Decoder(model, merged=True).build(), merged)


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    convert(Checkpoint(source), target)

"""Reads a Llama model in the transformers layout, without torch."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (teaches numpy bfloat16)
import numpy as np
from safetensors.numpy import load_file


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = self.json("config.json")
        self.heads: int = self.config["num_attention_heads"]
        self.kv_heads: int = self.config["num_key_value_heads"]
        self.layers: int = self.config["num_hidden_layers"]
        self.head_size: int = self.config["hidden_size"] // self.heads
        stored = load_file(folder / "model.safetensors")
        self.weights = {name: tensor.astype(np.float32) for name, tensor in stored.items()}

    def json(self, name: str) -> dict[str, Any]:
        return json.loads((self.folder / name).read_text(encoding="utf-8"))

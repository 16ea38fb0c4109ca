"""Converts SmolLM2 to a 16-bit GGUF file: to_gguf.py FOLDER OUT.gguf"""

import sys
from pathlib import Path

import gguf
import numpy as np
from checkpoint import Checkpoint


def write_sizes(writer: gguf.GGUFWriter, model: Checkpoint) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(model.layers)
    writer.add_head_count(model.heads)
    writer.add_head_count_kv(model.kv_heads)
    writer.add_rope_dimension_count(model.head_size)
    writer.add_context_length(model.config["max_position_embeddings"])
    writer.add_embedding_length(model.config["hidden_size"])
    writer.add_feed_forward_length(model.config["intermediate_size"])
    writer.add_layer_norm_rms_eps(model.config["rms_norm_eps"])
    writer.add_rope_freq_base(float(model.config["rope_theta"]))


def write_tokenizer(writer: gguf.GGUFWriter, model: Checkpoint) -> None:
    tokenizer = model.json("tokenizer.json")
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(model.config["bos_token_id"])
    writer.add_eos_token_id(model.config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(model.json("tokenizer_config.json")["chat_template"])


def interleaved(matrix: np.ndarray, head_size: int) -> np.ndarray:
    """transformers rotates a head's two halves against each other, and llama.cpp its neighbouring rows."""
    halves = matrix.reshape(-1, 2, head_size // 2, matrix.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(matrix.shape)


def convert(model: Checkpoint, out: Path) -> None:
    writer = gguf.GGUFWriter(out, "llama")
    write_sizes(writer, model)
    write_tokenizer(writer, model)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.layers)
    for name, tensor in model.weights.items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            tensor = interleaved(tensor, model.head_size)
        stored = tensor.astype(np.float16 if tensor.ndim == 2 else np.float32)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    convert(Checkpoint(source), target)

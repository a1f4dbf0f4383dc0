"""Turns the starter's published weights into an 8-bit GGUF file, one tensor at a time."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

SOURCES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
SHRINK = 34 / 64
"""Q8_0 stores 32 weights in 34 bytes, where the published bfloat16 takes 64."""


def convert(source: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    """Convert the SmolLM2 model whose `SOURCES` are in the folder `source`."""
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    describe_shape(writer, config)
    _describe_tokenizer(writer, source, config)
    write_tensors(writer, SafetensorsLocal(source / "model.safetensors").tensors, config, progress)


def write_tensors(
    writer: gguf.GGUFWriter,
    tensors: dict[str, LocalTensor],
    config: dict[str, Any],
    progress: Callable[[int, int], None],
) -> None:
    """Write the file's header and its quantized tensors, and close it."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in tensors.items():
        kind = _stored_as(tensor)
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
        renamed = f"{names[name.removesuffix('.weight')]}.weight"
        writer.add_tensor_info(renamed, tensor.shape, np.dtype(np.float32), size, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    done, total = 0, sum(tensor.data_range.size for tensor in tensors.values())
    for name, tensor in tensors.items():
        published_as = GGMLQuantizationType[tensor.dtype]
        weights = gguf.dequantize(tensor.mmap_bytes(), published_as).reshape(tensor.shape)
        if name.endswith("q_proj.weight"):
            weights = _pair_rows(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = _pair_rows(weights, config["num_key_value_heads"])
        writer.write_tensor_data(gguf.quantize(weights, _stored_as(tensor)))
        done += tensor.data_range.size
        progress(done, total)
    writer.close()


def _stored_as(tensor: LocalTensor) -> GGMLQuantizationType:
    return GGMLQuantizationType.Q8_0 if len(tensor.shape) == 2 else GGMLQuantizationType.F32


def _pair_rows(weights: NDArray[Any], heads: int) -> NDArray[Any]:
    """Reorder rows for rotary embedding: transformers pairs halves, llama.cpp neighbours."""
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)


def describe_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(source, load_merges=True, n_vocab=config["vocab_size"]).add_to_gguf(writer)

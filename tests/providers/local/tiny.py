"""A model of the starter's architecture with random weights, as the hub would publish it."""

import json
from pathlib import Path

import gguf
import numpy as np

WIDTH, HEADS = 64, 2
CHAT = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CHAT_WITH_TOOLS = "{% for tool in tools or [] %}{{ tool | tojson }}\n{% endfor %}" + CHAT
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
# Byte-level BPE spells the bytes that don't print as the code points from 256 on.
_PRINTING = [*range(33, 127), *range(161, 173), *range(174, 256)]
TOKENS = [*SPECIAL, *map(chr, _PRINTING), *map(chr, range(256, 512 - len(_PRINTING))), "ab"]


def weights() -> dict[str, np.ndarray]:
    """Only letters have embeddings, so the model writes letters until its window is full."""
    random = np.random.default_rng(0)
    letters = np.array([token.isascii() and token.isalpha() for token in TOKENS])
    matrices = [f"self_attn.{x}_proj" for x in "qkvo"]
    matrices += [f"mlp.{x}_proj" for x in ("gate", "up", "down")]
    norms = ["layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"]
    named = {
        "embed_tokens": 4 * random.normal(size=(len(TOKENS), WIDTH)) * letters[:, None],
        **{f"layers.0.{name}": random.normal(size=(WIDTH, WIDTH)) / 8 for name in matrices},
        **{name: np.ones(WIDTH) for name in norms},
    }
    return {f"model.{name}.weight": values.astype(np.float32) for name, values in named.items()}


def published(template: str = CHAT) -> dict[str, bytes]:
    header, data = {}, b""
    for name, values in weights().items():
        raw = gguf.quantize(values, gguf.GGMLQuantizationType.BF16).tobytes()
        span = [len(data), len(data) + len(raw)]
        header[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": span}
        data += raw
    index = json.dumps(header).encode()
    documents = {
        "config.json": {
            "vocab_size": len(TOKENS),
            "max_position_embeddings": 16384,
            "hidden_size": WIDTH,
            "intermediate_size": WIDTH,
            "num_hidden_layers": 1,
            "num_attention_heads": HEADS,
            "num_key_value_heads": HEADS,
            "rms_norm_eps": 1e-5,
            "rope_theta": 10000,
            "bos_token_id": 1,
            "eos_token_id": 2,
        },
        "tokenizer.json": {
            "added_tokens": [{"id": i, "content": token} for i, token in enumerate(SPECIAL)],
            "model": {"vocab": {token: i for i, token in enumerate(TOKENS)}, "merges": ["a b"]},
        },
        "tokenizer_config.json": {"chat_template": template},
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    return files | {"model.safetensors": len(index).to_bytes(8, "little") + index + data}


def build(folder: Path, template: str = CHAT) -> Path:
    from tadka.providers.local.convert import convert

    for name, content in published(template).items():
        (folder / name).write_bytes(content)
    convert(folder, folder / "tiny.gguf", lambda done, total: None)
    return folder / "tiny.gguf"

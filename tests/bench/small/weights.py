"""Fetches SmolLM3-3B and converts it to an 8-bit GGUF file, as the starter model is converted."""

import json
import tempfile
from pathlib import Path

import gguf
import huggingface_hub
from gguf.utility import SafetensorsLocal

from tadka.providers.local.convert import describe_shape, write_tensors

REPO = "HuggingFaceTB/SmolLM3-3B"
SHARDS = [f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]
TARGET = Path.home() / ".cache/tadka/models" / REPO / "SmolLM3-3B-Q8_0.gguf"


def fetch():
    if not TARGET.exists():
        TARGET.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=TARGET.parent) as scratch:
            for name in ("config.json", "tokenizer.json", "tokenizer_config.json", *SHARDS):
                huggingface_hub.hf_hub_download(REPO, name, local_dir=scratch)
            convert(Path(scratch), Path(scratch, TARGET.name))
            Path(scratch, TARGET.name).replace(TARGET)
    return TARGET


def convert(source, target):
    config = json.loads((source / "config.json").read_bytes())
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    ordinary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    added = tokenizer["added_tokens"]
    kinds = gguf.TokenType
    writer = gguf.GGUFWriter(target, "smollm3")
    describe_shape(writer, config)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe")
    writer.add_token_list(ordinary + [token["content"] for token in added])
    writer.add_token_types(
        [kinds.NORMAL] * len(ordinary)
        + [kinds.CONTROL if token["special"] else kinds.USER_DEFINED for token in added]
    )
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(source, load_merges=True, n_vocab=config["vocab_size"]).add_to_gguf(writer)
    tensors = {}
    for shard in SHARDS:
        tensors |= SafetensorsLocal(source / shard).tensors
    write_tensors(writer, tensors, config, lambda done, total: None)

"""Writes a BERT model as a GGUF: a sentence-transformers model of the hub, or a tiny random one.

    bert.py OWNER/REPO|embedder|ranker OUT.gguf

A model with a classifier becomes a reranker, and keeps the dense layer before the classifier. Any
other becomes an embedder with mean pooling.
"""

import json
import string
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

from convert_smollm import Weights, add_dimensions, save, tensors

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
TINY_WORDS = [*SPECIAL, *string.ascii_lowercase, *(f"##{c}" for c in string.ascii_lowercase)]
TINY_CONFIG = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "max_position_embeddings": 64,
    "layer_norm_eps": 1e-12,
}
# The GGUF names of a ranker's last layers.
HEAD = {"pooler.dense": "cls", "classifier": "cls.output"}


def tiny_weights(ranks: bool) -> dict[str, Weights]:
    rng, layer = np.random.default_rng(0), "encoder.layer.0."
    shapes = {f"{layer}attention.self.{part}": (32, 32) for part in ("query", "key", "value")}
    shapes |= {f"{layer}attention.output.dense": (32, 32), f"{layer}intermediate.dense": (64, 32)}
    shapes |= {f"{layer}output.dense": (32, 64)}
    shapes |= {"pooler.dense": (32, 32), "classifier": (1, 32)} if ranks else {}
    weights = {}
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = rng.normal(0, 0.2, shape)
        weights[f"{name}.bias"] = rng.normal(0, 0.2, shape[0])
    for name in ("embeddings.", f"{layer}attention.output.", f"{layer}output."):
        weights |= {f"{name}LayerNorm.weight": np.ones(32), f"{name}LayerNorm.bias": np.zeros(32)}
    for name, rows in {"word": len(TINY_WORDS), "position": 64, "token_type": 2}.items():
        weights[f"embeddings.{name}_embeddings.weight"] = rng.normal(0, 1, (rows, 32))
    return {name: values.astype(np.float32) for name, values in weights.items()}


def add_words(writer: gguf.GGUFWriter, words: list[str]) -> None:
    """WordPiece puts ## before a piece that continues a word, and libllama U+2581 before others."""
    writer.add_tokenizer_model("bert")
    writer.add_token_list(
        [w if w in SPECIAL else w[2:] if w.startswith("##") else f"\u2581{w}" for w in words]
    )
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if w in SPECIAL else kinds.NORMAL for w in words])
    writer.add_token_type_count(2)
    writer.add_pad_token_id(words.index("[PAD]"))
    writer.add_unk_token_id(words.index("[UNK]"))
    writer.add_bos_token_id(words.index("[CLS]"))
    writer.add_sep_token_id(words.index("[SEP]"))
    writer.add_mask_token_id(words.index("[MASK]"))


def write(config: dict[str, Any], words: list[str], weights: dict[str, Weights], out: Path) -> None:
    ranks = "classifier.weight" in weights
    writer = gguf.GGUFWriter(out, "bert")
    add_dimensions(writer, config)
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.RANK if ranks else gguf.PoolingType.MEAN)
    add_words(writer, words)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for name, values in weights.items():
        module, _, part = name.removeprefix("bert.").rpartition(".")
        if ranks or module not in HEAD:
            writer.add_tensor(f"{HEAD.get(module) or names[module]}.{part}", values)
    save(writer)


def main(model: str, out: Path) -> None:
    if "/" not in model:
        write(TINY_CONFIG, TINY_WORDS, tiny_weights(ranks=model == "ranker"), out)
        return
    config, words, weights = (
        Path(hf_hub_download(model, name))
        for name in ("config.json", "vocab.txt", "model.safetensors")
    )
    lines = words.read_text(encoding="utf-8").removesuffix("\n").split("\n")
    write(json.loads(config.read_bytes()), lines, dict(tensors(weights)), out)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

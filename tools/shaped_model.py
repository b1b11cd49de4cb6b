"""Writes a GGUF with a real model's shapes and random weights, to measure speed on.

    shaped_model.py SHAPE LAYERS MIX TEMPLATE OUT.gguf

`moe` is Qwen3.6-35B-A3B, of 40 layers; `dense` is Qwen3.6-27B, of 64; and `window` is Gemma 3 27B,
of 62. The file has the first LAYERS layers. Its vocabulary is SmolLM2's, filled up to the same
fraction of the real model's vocabulary, so that the output layer keeps its share of the time.
MIX is a quantisation, such as UD-Q4_K_XL.
"""

import math
import random
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

import tiny_model
import tiny_worded
from gguf_writer import Metadata, Shape, Shapes, Tensor, write_tensors
from tiny_model import Architecture, norms

# A tensor gets the type of the first pattern that matches its name.
# UD is Unsloth's mix for experts.
MIXES = {
    "F16": {"": "F16"},
    "BF16": {"": "BF16"},
    "Q8_0": {"": "Q8_0"},
    "Q4_0": {"": "Q4_0"},
    "IQ4_NL": {"^output": "Q6_K", "": "IQ4_NL"},
    "Q4_K_M": {r"^output|[13579]\.(ffn_down|attn_v|attn_qkv)": "Q6_K", "": "Q4_K"},
    "Q3_K_M": {"^output": "Q6_K", "ffn_down|attn_(v|qkv|output)": "Q4_K", "": "Q3_K"},
    "IQ4_XS": {"^output": "Q6_K", "attn_(v|qkv)": "Q5_K", "": "IQ4_XS"},
    "UD-Q4_K_XL": {"down_exps": "Q5_K", "_exps": "Q4_K", "": "Q8_0"},
    "UD-IQ4_XS": {"down_exps": "IQ4_XS", "_exps": "IQ3_S", "": "Q8_0"},
    "UD-IQ3_XXS": {"down_exps": "IQ3_XXS", "_exps": "IQ2_S", "": "Q6_K"},
}
# The byte offsets of the F16 scales in a quantised block, with their relative sizes. A type that is
# not listed has one scale, at offset 0. Q4_K's and Q5_K's second scale centres the weights on 0.
FACTORS: dict[str, dict[int, float]] = {
    "Q3_K": {108: 1},
    "Q6_K": {208: 1},
    "Q4_K": {0: 1, 2: 7.5},
    "Q5_K": {0: 1, 2: 15.5},
}


def feed_forward(width: int, inner: int, suffix: str = "", *experts: int) -> Shapes:
    shapes = {f"ffn_{name}{suffix}.weight": (width, inner, *experts) for name in ("gate", "up")}
    return shapes | {f"ffn_down{suffix}.weight": (inner, width, *experts)}


def attention(width: int, heads: int, kv_heads: int, head: int) -> tuple[Metadata, Shapes]:
    counts = {"head_count": heads, "head_count_kv": kv_heads}
    lengths = {"key_length": head, "value_length": head}
    shapes = norms("attn_q", "attn_k", width=head) | {
        "attn_q.weight": (width, heads * head),
        "attn_k.weight": (width, kv_heads * head),
        "attn_v.weight": (width, kv_heads * head),
        "attn_output.weight": (heads * head, width),
    }
    return {f"attention.{key}": value for key, value in (counts | lengths).items()}, shapes


def hybrid(
    width: int, heads: int, kv_heads: int, value_heads: int, feed: Shapes
) -> tuple[Metadata, list[Shapes]]:
    """Three delta nets and one attention layer, as the tiny hybrid has them."""
    _, settings, (tiny, *_), *_ = tiny_model.hybrid(16, value_heads)
    own, full = attention(width, heads, kv_heads, 256)
    full["attn_q.weight"] = (width, 2 * heads * 256)  # with a gate for each head
    inputs = ("attn_qkv.weight", "attn_gate.weight", "ssm_alpha.weight", "ssm_beta.weight")
    delta = {name: shape for name, shape in tiny.items() if name.startswith("ssm_")}
    delta |= {name: (width, tiny[name][1]) for name in inputs}
    delta["ssm_out.weight"] = (tiny["ssm_out.weight"][0], width)
    own |= {"rope.dimension_count": 64, "rope.dimension_sections": [11, 11, 10, 0]}
    common = feed | norms("attn", "post_attention", width=width)
    return settings | own, [common | delta] * 3 + [common | full]


def moe() -> tuple[int, Architecture]:
    feed = feed_forward(2048, 512, "_exps", 256) | feed_forward(2048, 512, "_shexp")
    feed |= {"ffn_gate_inp.weight": (2048, 256), "ffn_gate_inp_shexp.weight": (2048,)}
    settings, layers = hybrid(2048, 16, 2, 32, feed)
    settings |= {"expert_count": 256, "expert_used_count": 8}
    settings |= {f"expert_{kind}feed_forward_length": 512 for kind in ("", "shared_")}
    return 248320, Architecture("qwen35moe", settings, layers * 10, norms("output", width=2048))


def dense() -> tuple[int, Architecture]:
    settings, layers = hybrid(5120, 24, 4, 48, feed_forward(5120, 17408))
    settings |= {"feed_forward_length": 17408}
    return 248320, Architecture("qwen35", settings, layers * 16, norms("output", width=5120))


def window() -> tuple[int, Architecture]:
    settings, layer = attention(5376, 32, 16, 128)
    settings |= {"attention.sliding_window": 1024, "attention.sliding_window_pattern": 6}
    settings |= {"feed_forward_length": 21504}
    layer |= feed_forward(5376, 21504)
    layer |= norms("attn", "post_attention", "ffn", "post_ffw", width=5376)
    return 262144, Architecture("gemma3", settings, [layer] * 62, norms("output", width=5376))


# Each function returns the size of the real model's vocabulary, and its architecture.
SHAPES = {shape.__name__: shape for shape in (moe, dense, window)}


def type_of(name: str, shape: Shape, mix: str) -> gguf.GGMLQuantizationType:
    if len(shape) == 1 or "conv1d" in name or "gate_inp" in name:
        return gguf.GGMLQuantizationType.F32
    chosen = next(kind for pattern, kind in MIXES[mix].items() if re.search(pattern, name))
    return gguf.GGMLQuantizationType[chosen]


@cache
def random_blocks(kind: gguf.GGMLQuantizationType, deviation: float) -> NDArray[np.uint8]:
    """A pool of quantised blocks for 64 M weights, from which the tensors copy their data.

    Quantising real numbers would be slow, so the blocks are random bytes. Only their scales are
    set, to give the weights this standard deviation.
    """
    weights, size = gguf.GGML_QUANT_SIZES[kind]
    rng = np.random.default_rng(int(kind))
    if weights == 1:
        floats = deviation * rng.standard_normal((1 << 21, 32), np.float32)
        return gguf.quantize(floats, kind).view(np.uint8)
    blocks = rng.integers(0, 256, ((1 << 26) // weights, size), np.uint8)
    signs = rng.choice([-1.0, 1.0], (len(blocks), 1))

    def scale_by(factor: float) -> None:
        for at, share in FACTORS.get(kind.name, {0: 1}).items():
            blocks[:, at : at + 2] = (signs * factor * share).astype(np.float16).view(np.uint8)

    scale_by(1)
    scale_by(deviation / float(gguf.dequantize(blocks[:1024], kind).std()))
    return blocks


def write(kind: str, depth: int, mix: str, template: Path, path: Path) -> None:
    tokens, model = SHAPES[kind]()
    words = tiny_worded.vocabulary(tokens * depth // len(model.layers) // 256 * 256)
    words["tokenizer.chat_template"] = template.read_text()
    (width,) = model.outer["output_norm.weight"]
    model = model._replace(layers=model.layers[:depth])
    metadata, shapes = tiny_model.describe(f"{kind}-{depth}-{mix}", model, words, width)
    tensors = {}
    for name, shape in shapes.items():
        stored = type_of(name, shape, mix)
        weights, size = gguf.GGML_QUANT_SIZES[stored]
        tensors[name] = Tensor(shape, stored, math.prod(shape) // weights * size)

    rng = random.Random(0)

    def pieces(name: str, tensor: Tensor) -> Iterator[bytes | memoryview]:
        if tensor.type == gguf.GGMLQuantizationType.F32:
            yield tiny_model.weights(name, tensor.shape, rng)
            return
        deviation = tiny_model.deviation(name, tensor.shape)
        blocks = random_blocks(gguf.GGMLQuantizationType(tensor.type), deviation)
        left = tensor.size
        while left:
            piece = blocks[rng.randrange(len(blocks) // 4) :].ravel()[:left]
            left -= len(piece)
            yield piece.data

    write_tensors(path, metadata, tensors, pieces)


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]), sys.argv[3], Path(sys.argv[4]), Path(sys.argv[5]))

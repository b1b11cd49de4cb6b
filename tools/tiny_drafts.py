#!/usr/bin/env python3
"""Writes a small random-weight GGUF of a draft model, or of a model with MTP layers.

    tiny_drafts.py KIND OUT.gguf [--template FILE] [--seed N]

dflash         DFlash for any tiny model of two layers or more, whose embeddings and output it uses
dflash2        the same with a sliding window, M-RoPE, and DFlash 2's selector
assistant      Gemma 4's assistant, for tiny_layouts.py's gemma4
step35         a model with a sliding window and three MTP heads
LAYOUT-mtp     one of tiny_layouts.py's models, with an MTP layer
"""

from collections.abc import Callable
from functools import partial

from gguf_writer import Metadata, Shapes
from tiny_layouts import BIASED_MIXTURE, LAYOUTS, WIDE
from tiny_model import (
    ATTENTION,
    EMBD,
    FF,
    FFN,
    HEAD,
    HEADS,
    PREDICTOR,
    TOKENS,
    Architecture,
    main,
    norms,
)

LAYER = FFN | ATTENTION | norms("attn", "ffn", "attn_q", "attn_k")


def dflash() -> Architecture:
    settings = HEADS | {"target_layers": [0, 1], "block_size": 8}
    outer = norms("output", "enc.output") | {"fc.weight": (2 * EMBD, EMBD)}
    return Architecture("dflash", settings, [LAYER] * 2, outer, embeddings=())


def dflash2() -> Architecture:
    base, rank, taps, group = dflash(), 8, 2, 32
    settings = base.settings | {
        "attention.sliding_window": 64,
        "attention.sliding_window_pattern": [1, 0],
        "rope.dimension_sections": [HEAD // 2, 0, 0, 0],
        "conv_kernel_size": taps,
        "conv_group_size": group,
        "selector_rank": rank,
        "selector_top_k": 4,
    }
    layer = dict(LAYER)
    for place in ("attn", "ffn"):
        layer[f"{place}_conv_base"] = (EMBD, taps, 2)
        layer[f"{place}_conv_proj.weight"] = (EMBD, 2 * taps * EMBD // group)
    outer = base.outer | {"selector_hidden.weight": (EMBD, rank)}
    outer |= {f"selector_{side}.weight": (rank, TOKENS) for side in ("predecessor", "successor")}
    return base._replace(settings=settings, layers=[layer] * 2, outer=outer)


def assistant() -> Architecture:
    width = EMBD // 2
    settings = LAYOUTS["gemma4"]().settings | {
        "embedding_length": width,
        "embedding_length_out": EMBD,
        "nextn_predict_layers": 2,
        "attention.sliding_window_pattern": [1, 0],
    }
    layer = norms("attn", "post_attention", "ffn", "post_ffw", width=width)
    layer |= {f"ffn_{name}.weight": (width, FF) for name in ("gate", "up")}
    layer |= norms("attn_q") | {
        "attn_q.weight": (width, HEAD),
        "attn_output.weight": (HEAD, width),
        "ffn_down.weight": (FF, width),
        "layer_output_scale.weight": (1,),
    }
    outer: Shapes = {
        "token_embd.weight": (width, TOKENS),
        "output_norm.weight": (width,),
        "rope_freqs.weight": (HEAD // 2,),
        "nextn.pre_projection.weight": (2 * EMBD, width),
        "nextn.post_projection.weight": (width, EMBD),
    }
    return Architecture("gemma4-assistant", settings, [layer] * 2, outer, embeddings=())


def step35() -> Architecture:
    settings = HEADS | {
        "nextn_predict_layers": 3,
        "expert_feed_forward_length": 0,
        "attention.sliding_window": 64,
        "attention.sliding_window_pattern": [1, 0, 1, 1, 1],
    }
    return Architecture("step35", settings, [LAYER] * 2 + [LAYER | PREDICTOR] * 3)


def with_mtp(layout: str) -> Architecture:
    """A layout with one more layer, a copy of its last, for multi-token prediction (MTP)."""
    base = LAYOUTS[layout]()
    settings: Metadata = {"nextn_predict_layers": 1}
    for key, value in base.settings.items():
        is_by_layer = isinstance(value, list) and len(value) == len(base.layers)
        settings[key] = [*value, value[-1]] if isinstance(value, list) and is_by_layer else value
    layer = base.layers[-1] | PREDICTOR
    if layout == "qwen4exp":
        head = {"norm": (WIDE,), "down": (WIDE, 8), "up": (8, WIDE)}
        layer |= {f"nextn.hc_head_{part}.weight": shape for part, shape in head.items()}
        layer["nextn.hnorm.weight"] = (WIDE,)
    if layout == "deepseek4":
        settings["attention.compress_ratios"] = [128, 4, 0]
        layer = {k: v for k, v in layer.items() if "compressor" not in k and "indexer" not in k}
    if layout == "deepseek32":
        layer = {k: v for k, v in layer.items() if k not in FFN} | BIASED_MIXTURE
    return base._replace(settings=settings, layers=[*base.layers, layer])


DRAFTS: dict[str, Callable[[], Architecture]] = {
    build.__name__: build for build in (dflash, dflash2, assistant, step35)
}
DRAFTS |= {
    f"{layout}-mtp": partial(with_mtp, layout) for layout in ("qwen4exp", "deepseek32", "deepseek4")
}

if __name__ == "__main__":
    main(__doc__, DRAFTS)

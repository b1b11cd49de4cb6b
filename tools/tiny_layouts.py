#!/usr/bin/env python3
"""Writes a small random-weight GGUF for each of libllama's rarer layouts of memory.

    tiny_layouts.py [--template FILE] ARCHITECTURE OUT.gguf

qwen4exp    a hybrid whose indexer pools keys by their order, with n-gram embeddings
glm5-next   a hybrid whose indexer pools keys by their position
deepseek32  latent attention beside an indexer's cache
dots3note   the same, with a sliding window
deepseek4   a window, and compressed caches for each sequence
minimax-m3  attention that is sparse by blocks, for one sequence
lfm2        a sliding window beside recurrent state
gemma4      a sliding window, and layers that read an earlier layer's KV
cogvlm      plain attention, in a graph that computes every token's logits

An indexer selects the keys that sparse attention looks at. Each one here selects fewer keys than a
test's conversation has, so that the selection matters. Rounding can tip a selection, so the indexer
is in the last layer, where that changes one token's logits and no cached state.
"""

from gguf_writer import Metadata, Shapes
from tiny_model import (
    ATTENTION,
    EMBD,
    FFN,
    HEAD,
    HEADS,
    Architecture,
    hybrid,
    main,
    norms,
    window,
)

SELECTED = 64  # the keys that an indexer selects
INDEX_HEADS, INDEX = 8, 64  # an indexer's heads, and the width of each
RANK = 64  # of the low-rank projections in latent attention
ROTATED = 32  # the dimensions of a head that RoPE rotates
EXPERT = 64  # the width of an expert's feed-forward layer
STREAMS = 4  # the residual streams of a model with hyper-connections
WIDE = STREAMS * EMBD  # the width of all those streams together

EXPERTS: Metadata = {
    "expert_count": 2,
    "expert_used_count": 2,
    "expert_shared_count": 1,
    "expert_feed_forward_length": EXPERT,
    "expert_shared_feed_forward_length": EXPERT,
    "expert_gating_func": 2,
}
MIXTURE: Shapes = {
    "ffn_gate_inp.weight": (EMBD, 2),
    "ffn_down_exps.weight": (EXPERT, EMBD, 2),
    "ffn_down_shexp.weight": (EXPERT, EMBD),
    **{f"ffn_{name}_exps.weight": (EMBD, EXPERT, 2) for name in ("gate", "up")},
    **{f"ffn_{name}_shexp.weight": (EMBD, EXPERT) for name in ("gate", "up")},
}
BIASED_MIXTURE = MIXTURE | {"exp_probs_b.bias": (2,)}
INDEXER: Metadata = {
    "attention.indexer.head_count": INDEX_HEADS,
    "attention.indexer.key_length": INDEX,
    "attention.indexer.top_k": SELECTED,
}
# The tensors of DeepSeek's "lightning indexer".
LIGHTNING: Shapes = {
    "indexer.k_norm.weight": (INDEX,),
    "indexer.k_norm.bias": (INDEX,),
    "indexer.proj.weight": (EMBD, INDEX_HEADS),
    "indexer.attn_k.weight": (EMBD, INDEX),
    "indexer.attn_q_b.weight": (RANK, INDEX_HEADS * INDEX),
}
HYPER: Metadata = {
    "hyper_connection.count": STREAMS,
    "hyper_connection.sinkhorn_iterations": 2,
    "hyper_connection.epsilon": 1e-6,
}
MIXES = (2 + STREAMS) * STREAMS
CONNECTIONS: Shapes = {
    f"hc_{place}_{name}.weight": shape
    for place in ("attn", "ffn")
    for name, shape in (("fn", (WIDE, MIXES)), ("base", (MIXES,)), ("scale", (3,)))
}


def block_indexer(heads: int) -> Shapes:
    return {
        "indexer.q_proj.weight": (EMBD, heads * INDEX),
        "indexer.k_proj.weight": (EMBD, INDEX),
        "indexer.q_norm.weight": (INDEX,),
        "indexer.k_norm.weight": (INDEX,),
    }


def latent(rotated: int) -> tuple[Metadata, Shapes]:
    """The settings and one layer's tensors for multi-head latent attention (MLA)."""
    settings = {
        "attention.key_length": RANK + rotated,
        "attention.value_length": RANK,
        "attention.key_length_mla": HEAD,
        "attention.value_length_mla": HEAD,
        "attention.q_lora_rank": RANK,
        "attention.kv_lora_rank": RANK,
        "rope.dimension_count": rotated,
        "leading_dense_block_count": 1,
    }
    layer = norms("attn", "ffn") | {
        "attn_q_a_norm.weight": (RANK,),
        "attn_kv_a_norm.weight": (RANK,),
        "attn_q_a.weight": (EMBD, RANK),
        "attn_q_b.weight": (RANK, HEAD),
        "attn_kv_a_mqa.weight": (EMBD, RANK + rotated),
        "attn_k_b.weight": (HEAD - rotated, RANK),
        "attn_v_b.weight": (RANK, HEAD),
        "attn_output.weight": (HEAD, EMBD),
    }
    return HEADS | EXPERTS | INDEXER | settings, layer


def qwen4exp() -> Architecture:
    def gate(name: str) -> Shapes:
        shapes = {"norm": (WIDE,), "down": (WIDE, 8), "up": (8, WIDE)}
        return {f"{name}_{part}.weight": shape for part, shape in shapes.items()}

    base = hybrid(1, 2)
    dropped = FFN | norms("attn", "post_attention")
    common = MIXTURE | gate("hc_attn") | gate("hc_ffn") | {"ffn_gate_inp_shexp.weight": (EMBD,)}
    common |= {f"hc_{place}_inject.weight": (WIDE, STREAMS) for place in ("attn", "ffn")}
    delta, full = (
        common | {name: shape for name, shape in layer.items() if name not in dropped}
        for layer in base.layers[-2:]
    )
    delta |= {f"ple_norm_{name}.weight": (WIDE,) for name in ("key", "query", "conv")}
    delta |= {
        "ple_key.weight": (EMBD, WIDE),
        "ple_value.weight": (EMBD, EMBD),
        "ple_conv1d.weight": (4, WIDE),
    }
    settings = base.settings | EXPERTS | INDEXER | HYPER
    settings |= {
        "full_attention_interval": 2,
        "attention.compress_ratios": [0, 4],
        "hyper_connection.low_rank": 8,
        "embedding_length_per_layer_input": EMBD // 2,
        "ple.layers": [0],
        "ple.ngram_size": 3,
        "ple.heads_per_ngram": 1,
        "ple.conv_kernel": 4,
        "ple.eos_token_id": 0,
        "ple.layer_multipliers": (1, 3, 5),
        "ple.head_offsets": (0, 251),
        "ple.head_vocab_sizes": (251, 241),
    }
    outer = gate("output_hc") | {"per_layer_token_embd.weight": (EMBD // 2, 251 + 241)}
    return Architecture("qwen4exp", settings, [delta, full | block_indexer(INDEX_HEADS)], outer)


def glm5_next() -> Architecture:
    settings, sparse = latent(rotated=0)
    settings |= HYPER | {
        "attention.head_count_kv": [0, 1],
        "attention.indexer.kpool": 4,
        "attention.indexer.kpool_select_tail": True,
        "attention.layer_norm_epsilon": 1e-6,
        "ssm.conv_kernel": 4,
        "kda.head_dim": HEAD,
    }
    sparse |= LIGHTNING | BIASED_MIXTURE | CONNECTIONS
    sparse["indexer_compressor_gate.weight"] = (EMBD, INDEX)
    sparse["indexer_compressor_ape.weight"] = (INDEX, 4)
    delta = FFN | ATTENTION | CONNECTIONS | norms("attn", "ffn", "ssm")
    delta |= {f"ssm_conv1d_{name}.weight": (4, 1, HEAD) for name in "qkv"}
    delta |= {f"ssm_{name}.weight": (EMBD, HEAD) for name in ("f_a", "f_b", "g_a", "g_b")}
    delta |= {"ssm_beta.weight": (EMBD,), "ssm_a": (1,), "ssm_dt.bias": (HEAD,)}
    return Architecture("glm5-next", settings, [delta, sparse])


def deepseek32() -> Architecture:
    settings, layer = latent(ROTATED)
    settings["attention.indexer.top_k"] = 512
    return Architecture("deepseek32", settings, [layer | LIGHTNING | FFN])


def dots3note() -> Architecture:
    settings, layer = latent(ROTATED)
    twins = ("key_length", "value_length", "key_length_mla", "value_length_mla", "kv_lora_rank")
    settings |= {f"attention.{key}_swa": settings[f"attention.{key}"] for key in twins}
    settings |= {
        "attention.sliding_window": 256,
        "attention.sliding_window_pattern": [1, 0],
        "attention.indexer.types": [0, 1],
        "rope.freq_base_swa": 1e4,
    }
    layer |= {"attn_k_norm.weight": (ROTATED,), "attn_gate.weight": (EMBD,)}
    return Architecture("dots3note", settings, [layer | FFN, layer | LIGHTNING | BIASED_MIXTURE])


def deepseek4() -> Architecture:
    def compressor(name: str, width: int, ratio: int) -> Shapes:
        row = width * (2 if ratio == 4 else 1)
        shapes = {"kv": (EMBD, row), "gate": (EMBD, row), "ape": (row, ratio), "norm": (width,)}
        return {f"{name}_compressor_{part}.weight": shape for part, shape in shapes.items()}

    settings = HEADS | EXPERTS | INDEXER | HYPER
    settings |= {
        "attention.q_lora_rank": RANK,
        "attention.sliding_window": 128,
        "attention.output_group_count": 1,
        "attention.output_lora_rank": RANK,
        "attention.compress_ratios": [128, 4],
        "attention.compress_rope_freq_base": 1.6e5,
        "rope.dimension_count": ROTATED,
        "expert_gating_func": 4,
        "expert_weights_scale": 1.0,
        "expert_weights_norm": True,
        "swiglu_clamp_exp": 10.0,
        "hash_layer_count": 0,
    }
    layer = BIASED_MIXTURE | CONNECTIONS | norms("attn", "ffn", "attn_kv_a")
    layer |= {
        "attn_sinks.weight": (1,),
        "attn_q_a.weight": (EMBD, RANK),
        "attn_q_a_norm.weight": (RANK,),
        "attn_q_b.weight": (RANK, HEAD),
        "attn_kv.weight": (EMBD, HEAD),
        "attn_output_a.weight": (HEAD, RANK),
        "attn_output_b.weight": (RANK, EMBD),
    }
    sparse = layer | compressor("attn", HEAD, 4) | compressor("indexer", INDEX, 4)
    sparse |= {name: LIGHTNING[name] for name in ("indexer.proj.weight", "indexer.attn_q_b.weight")}
    outer = norms("output") | {
        "output_hc_fn.weight": (WIDE, STREAMS),
        "output_hc_base.weight": (STREAMS,),
        "output_hc_scale.weight": (1,),
    }
    layers = [layer | compressor("attn", HEAD, 128), sparse]
    return Architecture("deepseek4", settings, layers, outer)


def minimax_m3() -> Architecture:
    settings = HEADS | EXPERTS | INDEXER
    settings |= {
        "leading_dense_block_count": 1,
        "rope.dimension_count": ROTATED,
        "attention.indexer.head_count": 1,
        "attention.indexer.block_size": 16,
        "attention.indexer.top_k": SELECTED // 16,
        "attention.indexer.local_blocks": 1,
    }
    layer = ATTENTION | norms("attn", "ffn", "attn_q", "attn_k")
    return Architecture(
        "minimax-m3", settings, [layer | FFN, layer | BIASED_MIXTURE | block_indexer(1)]
    )


def lfm2() -> Architecture:
    settings = HEADS | {
        "attention.head_count_kv": [0, 1] * 2,
        "attention.sliding_window": 256,
        "shortconv.l_cache": 3,
    }
    layer = FFN | norms("attn", "ffn")
    convolution = layer | {
        "shortconv.in_proj.weight": (EMBD, 3 * EMBD),
        "shortconv.conv.weight": (3, EMBD),
        "shortconv.out_proj.weight": (EMBD, EMBD),
    }
    layers = [convolution, layer | ATTENTION | norms("attn_q", "attn_k")] * 2
    return Architecture("lfm2", settings, layers, norms("token_embd"))


def gemma4() -> Architecture:
    base = window()
    settings = base.settings | {
        "attention.sliding_window_pattern": [1, 0] * 2,
        "attention.shared_kv_layers": 2,
        "attention.key_length_swa": HEAD,
        "attention.value_length_swa": HEAD,
        "embedding_length_per_layer_input": 0,
    }
    outer = base.outer | {"rope_freqs.weight": (HEAD // 2,)}
    return Architecture("gemma4", settings, base.layers, outer)


def cogvlm() -> Architecture:
    layer = FFN | norms("attn", "ffn")
    layer |= {f"vis_{name.removeprefix('ffn_')}": shape for name, shape in FFN.items()}
    for prefix in ("", "vis_"):
        layer[f"{prefix}attn_qkv.weight"] = (EMBD, 3 * HEAD)
        layer[f"{prefix}attn_output.weight"] = (HEAD, EMBD)
    return Architecture("cogvlm", HEADS, [layer] * 2)


BUILDERS = (qwen4exp, glm5_next, deepseek32, dots3note, deepseek4, minimax_m3, lfm2, gemma4, cogvlm)
LAYOUTS = {build().name: build for build in BUILDERS}

if __name__ == "__main__":
    main(__doc__, LAYOUTS)

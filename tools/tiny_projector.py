#!/usr/bin/env python3
"""Writes a small random-weight projector that libmtmd loads beside one of tiny_model.py's models.

    tiny_projector.py KIND OUT.gguf [--seed N]

`qwen` is Qwen3-VL's, for `hybrid` and `mtp`: an image takes a token for each 16 by 16 pixels, and
under M-RoPE fewer positions than that. `gemma` is Gemma 3's, for `window` and `attention`: any
image takes 64 tokens, which all attend to each other. `gemma4` is like it, but a larger image takes
more, up to 1,120. Standard library only.
"""

import argparse
import math
import random
from pathlib import Path

from gguf_writer import Metadata, Shape, Shapes, write_gguf
from tiny_model import EMBD, weights

WIDTH, FF = 32, 64  # of the encoder's embeddings and its feed-forward layer
PATCH, SIDE = 8, 128  # the sides of a patch and of a whole image, in pixels
MERGE = 2  # a token is made of MERGE by MERGE patches
KERNEL = (PATCH, PATCH, 3, WIDTH)


def linear(name: str, inputs: int, outputs: int) -> Shapes:
    return {f"{name}.weight": (inputs, outputs), f"{name}.bias": (outputs,)}


ENCODER: Shapes = (
    {
        "v.patch_embd.weight": KERNEL,
        "v.patch_embd.bias": (WIDTH,),
        "v.position_embd.weight": (WIDTH, (SIDE // PATCH) ** 2),
    }
    | linear("v.blk.0.attn_out", WIDTH, WIDTH)
    | linear("v.blk.0.ffn_up", WIDTH, FF)
    | linear("v.blk.0.ffn_down", FF, WIDTH)
)


def qwen() -> tuple[Metadata, Shapes]:
    merged = MERGE * MERGE * WIDTH
    shapes = ENCODER | {"v.patch_embd.weight.1": KERNEL}
    shapes |= linear("v.blk.0.attn_qkv", WIDTH, 3 * WIDTH)
    shapes |= linear("mm.0", merged, merged) | linear("mm.2", merged, EMBD)
    return {"projector_type": "qwen3vl_merger", "vision.spatial_merge_size": MERGE}, shapes


def gemma() -> tuple[Metadata, Shapes]:
    shapes = ENCODER | {
        "mm.soft_emb_norm.weight": (WIDTH,),
        "mm.input_projection.weight": (EMBD, WIDTH),
    }
    for name in "qkv":
        shapes |= linear(f"v.blk.0.attn_{name}", WIDTH, WIDTH)
    return {"projector_type": "gemma3", "vision.projector.scale_factor": MERGE}, shapes


def gemma4() -> tuple[Metadata, Shapes]:
    settings, shapes = gemma()
    shapes["v.position_embd.weight"] = (WIDTH, 256, 2)
    shapes["mm.input_projection.weight"] = (WIDTH, EMBD)
    shapes |= {f"v.blk.0.ln{n}.weight": (WIDTH,) for n in (1, 2)}
    return settings | {"projector_type": "gemma4v"}, shapes


KINDS = {kind.__name__: kind for kind in (qwen, gemma, gemma4)}


def write(kind: str, path: Path, seed: int = 0) -> None:
    settings, shapes = KINDS[kind]()
    settings |= {
        "has_vision_encoder": True,
        "use_gelu": True,
        "vision.image_size": SIDE,
        "vision.patch_size": PATCH,
        "vision.embedding_length": WIDTH,
        "vision.feed_forward_length": FF,
        "vision.projection_dim": EMBD,
        "vision.block_count": 1,
        "vision.attention.head_count": 1,
        "vision.attention.layer_norm_epsilon": 1e-6,
    }
    settings |= {"vision.image_mean": [0.5] * 3, "vision.image_std": [0.5] * 3}
    metadata: Metadata = {"general.architecture": "clip"}
    metadata |= {f"clip.{key}": value for key, value in settings.items()}
    rng = random.Random(seed)

    def data(name: str, shape: Shape) -> bytes:
        # A convolution's kernel is scaled like a matrix with the same number of inputs.
        return weights(name, (math.prod(shape[:-1]), shape[-1]) if len(shape) > 2 else shape, rng)

    write_gguf(path, metadata, shapes, data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    write(args.kind, args.out, args.seed)

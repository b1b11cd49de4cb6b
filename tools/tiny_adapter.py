#!/usr/bin/env python3
"""Writes a LoRA adapter for one of tiny_model.py's models, or a variant of that model.

    tiny_adapter.py lora KIND OUT.gguf [--seed N]    a random LoRA for that kind
    tiny_adapter.py fim KIND OUT.gguf [--seed N]     that kind with fill-in-the-middle tokens

The LoRA changes the first layer, so all later state depends on its scale.
"""

import argparse
import random
from functools import partial
from pathlib import Path

import tiny_model
from gguf_writer import Metadata, Shapes, write_gguf
from tiny_model import KINDS, weights

RANK = 4
ADAPTED = ("ffn_down.weight", "ssm_out.weight")  # the first of these that the model has
# Qwen's fill-in-the-middle tokens. libllama recognises them by their text, without metadata.
FIM = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|repo_name|>", "<|file_sep|>"]


def write_lora(kind: str, path: Path, seed: int) -> None:
    arch, _, layers, *_ = KINDS[kind]()
    metadata: Metadata = {
        "general.architecture": arch,
        "general.type": "adapter",
        "adapter.type": "lora",
        "adapter.lora.alpha": float(RANK),
        "adapter.lora.task_name": f"noise-{seed}",
    }
    name = next(name for name in ADAPTED if name in layers[0])
    inputs, outputs = layers[0][name]
    shapes: Shapes = {
        f"blk.0.{name}.lora_a": (inputs, RANK),
        f"blk.0.{name}.lora_b": (RANK, outputs),
    }
    write_gguf(path, metadata, shapes, partial(weights, rng=random.Random(seed)))


def write_fim(kind: str, path: Path, seed: int) -> None:
    tiny_model.CONTROL.extend(FIM)
    tiny_model.write(kind, path, seed=seed)


if __name__ == "__main__":
    writers = {"lora": write_lora, "fim": write_fim}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=writers)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    writers[args.what](args.kind, args.out, args.seed)

"""Writes one of tiny_model.py's models with SmolLM2's vocabulary, which it downloads.

    tiny_worded.py KIND SIZE OUT.gguf

Real text then takes a usual number of tokens. If SIZE is larger than that vocabulary, tokens that
no text has fill it up.
"""

import json
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

import tiny_model
from convert_smollm import REPOSITORY
from gguf_writer import Metadata


def vocabulary(size: int) -> Metadata:
    tokenizer = json.loads(Path(hf_hub_download(REPOSITORY, "tokenizer.json")).read_bytes())
    ids, markers = tokenizer["model"]["vocab"], tiny_model.MARKERS
    tokens = sorted(ids, key=ids.get)
    tokens += [f"zq{number}" for number in range(size - len(tokens) - len(markers))]
    control = {added["content"] for added in tokenizer["added_tokens"]}
    types = [3 if token in control else 1 for token in tokens]
    return tiny_model.vocabulary(tiny_model.CHATML) | {
        "tokenizer.ggml.tokens": tokens + markers,
        "tokenizer.ggml.token_type": types + [4] * len(markers),
        "tokenizer.ggml.merges": tokenizer["model"]["merges"],
        "tokenizer.ggml.bos_token_id": ids["<|endoftext|>"],
        "tokenizer.ggml.eos_token_id": ids["<|im_end|>"],
    }


if __name__ == "__main__":
    tiny_model.write(sys.argv[1], Path(sys.argv[3]), words=vocabulary(int(sys.argv[2])))

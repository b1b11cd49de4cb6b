"""Downloads SmolLM2-135M-Instruct and writes it as a GGUF.

    convert_smollm.py [--q8_0] OUT.gguf

Without --q8_0 the weights stay in 32 bits, so that the way a prompt is cut into batches cannot
change a reply.
"""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")

Types = gguf.GGMLQuantizationType
Weights = NDArray[np.float32]


def download(offline: bool = False) -> list[Path]:
    return [Path(hf_hub_download(REPOSITORY, name, local_files_only=offline)) for name in FILES]


def tensors(path: Path) -> Iterator[tuple[str, Weights]]:
    """Reads the floats of a safetensors file. A bfloat16 is the upper half of a float32."""
    data = path.read_bytes()
    (header_size,) = struct.unpack_from("<Q", data)
    header = json.loads(data[8 : 8 + header_size])
    header.pop("__metadata__", None)
    body = memoryview(data)[8 + header_size :]
    for name, entry in header.items():
        raw, kind = body[slice(*entry["data_offsets"])], entry["dtype"]
        if kind == "BF16":
            widened = np.frombuffer(raw, np.uint16).astype(np.uint32) << 16
            yield name, widened.view(np.float32).reshape(entry["shape"])
        elif kind == "F32":
            yield name, np.frombuffer(raw, np.float32).reshape(entry["shape"])


def pair_rotary_rows(weights: Weights, heads: int) -> Weights:
    """Transformers rotates row i of a head with row i + half; libllama rotates neighbours."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_dimensions(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    """Copies the sizes that every Transformers config.json has."""
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])


def save(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_tokenizer(
    writer: gguf.GGUFWriter, tokenizer: dict[str, Any], settings: dict[str, Any]
) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(ids[settings["bos_token"]])
    writer.add_eos_token_id(ids[settings["eos_token"]])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])


def write(files: list[Path], out: Path, quantise: bool) -> None:
    *descriptions, weights_file = files
    config, tokenizer, settings = (json.loads(path.read_bytes()) for path in descriptions)
    writer = gguf.GGUFWriter(out, "llama")
    writer.add_name(REPOSITORY)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0 if quantise else gguf.LlamaFileType.ALL_F32)
    add_dimensions(writer, config)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    add_tokenizer(writer, tokenizer, settings)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in tensors(weights_file):
        module = name.removesuffix(".weight")
        heads = rotated.get(module.rpartition(".")[2])
        rows = pair_rotary_rows(weights, heads) if heads else weights
        kind = Types.Q8_0 if quantise and rows.ndim == 2 else Types.F32
        writer.add_tensor(f"{names[module]}.weight", gguf.quantize(rows, kind), raw_dtype=kind)
    save(writer)


if __name__ == "__main__":
    write(download(), Path(sys.argv[-1]), quantise="--q8_0" in sys.argv)

"""Files that go with a tiny model, or are made from one."""

import ctypes
import struct
import sys

import gguf
import pytest

from convert_smollm import save
from harness import PEER, ROOT, generated, tiny_model

# Reprise's own kernels round less than ggml's, so numbers equal llama-server's only without them.
PEERS_ROUNDING = "--kernels off"
needs_peer = pytest.mark.skipif(not PEER.exists(), reason="needs llama-server: run `make peer`")


def companion(what, kind, seed=0):
    return generated(what, ROOT / "tools/tiny_adapter.py", "--seed", str(seed), what, kind)


def lora(kind, seed=0):
    return companion("lora", kind, seed)


def fim_model(kind):
    return companion("fim", kind)


def split(kind, path, tensors):
    """Writes the model in shards of this many tensors, named after `path`."""
    reader = gguf.GGUFReader(tiny_model(kind))
    architecture = reader.fields["general.architecture"].contents()
    writer = gguf.GGUFWriter(path, architecture, split_max_tensors=tensors)
    for name, field in reader.fields.items():
        if not name.startswith(("GGUF.", "general.architecture")):
            writer.add_key_value(name, field.contents(), *field.types)
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data)
    save(writer)


def scales(*each):
    """The field `lora`."""
    return [{"id": number, "scale": scale} for number, scale in enumerate(each)]


class Hash(ctypes.Structure):
    _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))


def as_from_another_engine(slot_file):
    """Gives the first entry another root, and a checksum to match: see docs/cache-format.md."""
    xxh3 = ctypes.CDLL(f"{sys.prefix}/lib/libxxhash.so.0").XXH3_128bits
    xxh3.restype = Hash

    def key(data):
        found = xxh3(bytes(data), ctypes.c_size_t(len(data)))
        return struct.pack("<QQ", found.high, found.low)

    data = bytearray(slot_file.read_bytes())
    data[16] ^= 1
    end = 104 + 4 * struct.unpack_from("<i", data, 72)[0]
    data[end : end + 16] = key(key(data[:104]) + key(data[104:end]))
    slot_file.write_bytes(data)

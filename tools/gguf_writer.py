"""Writes GGUF files for the scripts that make models with random weights.

This needs only the standard library, so a plain Python can make the tiny models. The bytes must not
change: the cache entries in tests/data/format-v1 are keyed by the hash of a generated model.
"""

import math
import struct
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

Metadata = dict[str, object]
Shape = tuple[int, ...]  # in ggml's order: the length of a row comes first
Shapes = dict[str, Shape]

ALIGNMENT = 32  # GGUF's default, for the header and for each tensor's data
F32_TENSOR = 0  # GGML_TYPE_F32
# GGUF's numbers for the types of metadata.
UINT32, INT32, FLOAT32, BOOL, STRING, ARRAY, UINT64 = 4, 5, 6, 7, 8, 9, 10


class Tensor(NamedTuple):
    """What the header says of a tensor."""

    shape: Shape
    type: int  # a ggml_type
    size: int  # in bytes


def encode_string(text: str) -> bytes:
    return struct.pack("<Q", len(text.encode())) + text.encode()


def encode_value(value: object) -> bytes:
    """A metadata value after its type's number. A tuple becomes an array of 64-bit integers."""
    if isinstance(value, bool):
        return struct.pack("<I?", BOOL, value)
    if isinstance(value, int):
        return struct.pack("<II", UINT32, value)
    if isinstance(value, float):
        return struct.pack("<If", FLOAT32, value)
    if isinstance(value, str):
        return struct.pack("<I", STRING) + encode_string(value)
    if isinstance(value, tuple):
        return struct.pack(f"<IIQ{len(value)}Q", ARRAY, UINT64, len(value), *value)
    assert isinstance(value, list)
    if isinstance(value[0], str):
        return struct.pack("<IIQ", ARRAY, STRING, len(value)) + b"".join(map(encode_string, value))
    if isinstance(value[0], float):
        return struct.pack(f"<IIQ{len(value)}f", ARRAY, FLOAT32, len(value), *value)
    return struct.pack(f"<IIQ{len(value)}i", ARRAY, INT32, len(value), *value)


def padding(size: int) -> bytes:
    return bytes(-size % ALIGNMENT)


def encode_header(metadata: Metadata, tensors: Mapping[str, Tensor]) -> bytes:
    """All that comes before the tensors' data, in version 3 of the format."""
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    header += b"".join(encode_string(key) + encode_value(value) for key, value in metadata.items())
    offset = 0
    for name, (shape, ggml_type, size) in tensors.items():
        header += encode_string(name)
        header += struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, ggml_type, offset)
        offset += size + len(padding(size))
    return header + padding(len(header))


def write_tensors(
    path: Path,
    metadata: Metadata,
    tensors: Mapping[str, Tensor],
    pieces: Callable[[str, Tensor], Iterable[bytes | memoryview]],
) -> None:
    """Writes tensors of any type. `pieces` gives each one's data in parts, so any size fits RAM."""
    with path.open("wb") as out:
        out.write(encode_header(metadata, tensors))
        for name, tensor in tensors.items():
            out.writelines(pieces(name, tensor))
            out.write(padding(out.tell()))


def write_gguf(
    path: Path, metadata: Metadata, shapes: Shapes, data: Callable[[str, Shape], bytes]
) -> None:
    """Writes f32 tensors. `data` gives a tensor's floats from its name and shape."""
    tensors = {
        name: Tensor(shape, F32_TENSOR, 4 * math.prod(shape)) for name, shape in shapes.items()
    }
    write_tensors(path, metadata, tensors, lambda name, tensor: [data(name, tensor.shape)])

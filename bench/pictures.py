"""Image files for tests and benchmarks."""

import base64
import struct
import zlib

from harness import Json


def chunk(name: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png_of(width: int, height: int, rows: bytes, depth: int = 8, colour: int = 2) -> bytes:
    """`rows` is what its data inflates to, whether or not that suits the header."""
    header = chunk(b"IHDR", struct.pack(">II5B", width, height, depth, colour, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def bmp_of(width: int, height: int, pixels: bytes) -> bytes:
    fields = (b"BM", 54 + len(pixels), 54, 40, width, height, 1, 24)
    return struct.pack("<2sI4xI3I2H24x", *fields) + pixels


def data_url(file: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(file).decode()}"


def image_part(file: bytes) -> Json:
    return {"type": "image_url", "image_url": {"url": data_url(file)}}

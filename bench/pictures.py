"""Builds PNG and BMP files, valid or not, for tests and benchmarks."""

import base64
import struct
import zlib

from harness import Json


def chunk(name: bytes, data: bytes) -> bytes:
    """A PNG chunk, with its length and checksum."""
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png_of(width: int, height: int, rows: bytes, depth: int = 8, colour: int = 2) -> bytes:
    """A PNG whose data inflates to `rows`, even if that does not match its width and height."""
    header = chunk(b"IHDR", struct.pack(">II5B", width, height, depth, colour, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def bmp_of(width: int, height: int, pixels: bytes) -> bytes:
    """A BMP with 24 bits a pixel."""
    fields = (b"BM", 54 + len(pixels), 54, 40, width, height, 1, 24)
    return struct.pack("<2sI4xI3I2H24x", *fields) + pixels


def data_url(file: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(file).decode()}"


def image_part(file: bytes) -> Json:
    """An image as a part of a chat message's content."""
    return {"type": "image_url", "image_url": {"url": data_url(file)}}

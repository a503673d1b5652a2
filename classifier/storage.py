"""The model file: a signature, a format version, a SHA-256 checksum, then one zlib stream.

The stream holds a line of JSON and the parameters as little-endian floats. It holds no code.
"""

import hashlib
import json
import struct
import zlib
from typing import Any

import numpy as np

from language.arrays import Float32Array

FORMAT = 1
MAX_BYTES = 32 << 20

_SIGNATURE = b"tipcast suggestions\n"
_PREAMBLE = struct.Struct(f"<{len(_SIGNATURE)}sI32s")


class InvalidModelFileError(ValueError):
    """The bytes are not a model that this version of tipcast can use."""


def encode_model_file(header: dict[str, Any], parameters: Float32Array) -> bytes:
    body = zlib.compress(json.dumps(header).encode() + b"\n" + parameters.astype("<f4").tobytes())
    return _PREAMBLE.pack(_SIGNATURE, FORMAT, hashlib.sha256(body).digest()) + body


def decode_model_file(content: bytes) -> tuple[Any, Float32Array]:
    if len(content) < _PREAMBLE.size or not content.startswith(_SIGNATURE):
        raise InvalidModelFileError("it is not a tipcast model file")
    _, version, checksum = _PREAMBLE.unpack_from(content)
    if version != FORMAT:
        raise InvalidModelFileError(
            f"it has format {version}, and this tipcast reads format {FORMAT}"
        )
    body = content[_PREAMBLE.size :]
    if hashlib.sha256(body).digest() != checksum:
        raise InvalidModelFileError("it is damaged or cut short (its checksum does not match)")
    header, _, parameters = zlib.decompressobj().decompress(body, MAX_BYTES).partition(b"\n")
    return json.loads(header), np.frombuffer(parameters, "<f4").astype(np.float32)

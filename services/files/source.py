"""A file or standard input, optionally gzipped, as bytes or as decoded lines."""

import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from services.files.options import FileError
from streams.events.limits import MAX_BODY_BYTES

_GZIP_MAGIC = b"\x1f\x8b"


def check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError:
        raise FileError(f"--encoding {encoding} is not known; try latin-1 or utf-16") from None


class InputStream:
    """The contents of `path` ("-" is standard input), open until `resources` is closed."""

    def __init__(self, path: Path, encoding: str, resources: ExitStack) -> None:
        check_encoding(encoding)
        is_stdin = str(path) == "-"
        self.characters_read = 0
        self._encoding = encoding
        self._resources = resources
        file = io.FileIO(sys.stdin.fileno(), closefd=False) if is_stdin else io.FileIO(path)
        # Closing only the descriptor never waits for a thread that is blocked on a pipe.
        resources.enter_context(file)
        self.is_seekable = file.seekable() and file.tell() == 0
        buffered = io.BufferedReader(file, 1 << 16)
        compressed = buffered.peek(2).startswith(_GZIP_MAGIC)
        self._bytes = gzip.GzipFile(fileobj=buffered) if compressed else buffered
        self._text = io.TextIOWrapper(self._bytes, encoding)

    def starts_with(self, magic: bytes) -> bool:
        with self._translate_gzip_errors():
            return self._bytes.peek(len(magic)).startswith(magic)

    def open_seekable(self) -> IO[bytes]:
        """Return the decompressed bytes, copied to a temporary file if they cannot be sought."""
        if self.is_seekable and isinstance(self._bytes, io.BufferedReader):
            return self._bytes
        copy = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with self._translate_gzip_errors():
            shutil.copyfileobj(self._bytes, copy)
        return copy

    def count_characters(self) -> int | None:
        """Decode a seekable file once, so that a wrong encoding fails before any row is used."""
        if not self.is_seekable:
            return None
        text = self._text
        with self._translate_gzip_errors():
            try:
                character_count = sum(map(len, iter(partial(text.read, 2**16), "")))
            except UnicodeError:
                # Reading by line raises the same error with its line number.
                text.seek(0)
                character_count = sum(map(len, self.iter_lines()))
        text.seek(0)
        return character_count

    def iter_lines(self) -> Iterator[str]:
        """Yield the lines, with every line ending translated to a newline.

        A line longer than MAX_BODY_BYTES is yielded in parts of that size.
        """
        text = self._text
        line_count = 0
        with self._translate_gzip_errors():
            try:
                for line in iter(partial(text.readline, MAX_BODY_BYTES), ""):
                    line_count += 1
                    self.characters_read += len(line)
                    # Files that were joined with cat have a byte-order mark each.
                    yield line.removeprefix("\ufeff")
            except UnicodeError as error:
                raise FileError(self._describe_decoding_error(error, line_count)) from None

    def _describe_decoding_error(self, error: UnicodeError, line_count: int) -> str:
        if isinstance(error, UnicodeDecodeError):
            line_count += len((error.object[: error.start] + b".").splitlines()) - 1
        return (
            f"line {line_count + 1} is not {self._encoding}. Name the file's encoding: "
            "--encoding latin-1 reads any file; cp1252 and utf-16 are Windows's"
        )

    @contextmanager
    def _translate_gzip_errors(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise FileError("the gzip data is damaged or truncated") from None

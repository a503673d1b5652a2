"""The options of the file reader. Has no expensive imports, so that commands start quickly."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

Format = Literal["csv", "tsv", "json", "jsonl", "parquet", "xlsx", "text"]
#: Receives each assumption of the reader, such as the order of columns without a header.
Notify = Callable[[str], None]
#: The first line of a record, and the parsed record or a `Rejection`.
NumberedRecord = tuple[int, object]


class ReadOptions(NamedTuple):
    """Each field holds the value of the command-line option of the same name."""

    columns: str | None = None
    encoding: str = "utf-8"
    dates: Literal["day-first", "month-first"] | None = None
    format: Format | None = None
    records: str | None = None
    #: The FIELD=VALUE pairs of --set.
    constants: Sequence[str] = ()
    passthrough: str | None = None
    timezone: str | None = None
    field_map: Path | None = None


class FileError(ValueError):
    """The file cannot be read with these options. The message names the option that would help."""


class MissingColumnError(FileError):
    """No column of `header` supplies `missing_fields`. `sources` has the other fields' columns."""

    def __init__(
        self, message: str, header: Sequence[str], indices: dict[str, int], missing: Sequence[str]
    ) -> None:
        super().__init__(message)
        self.header, self.missing_fields = list(header), missing
        self.sources = {field: header[i] for field, i in indices.items() if i < len(header)}

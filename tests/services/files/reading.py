from typing import NamedTuple

from services.files.options import ReadOptions
from services.files.reader import InputFile


class ReadResult(NamedTuple):
    rows: list
    lines: list
    rejects: list
    notices: list


def read_file(path, content, **options):
    """Return a file's valid rows without their null fields, and its rejections and notices."""
    result = ReadResult([], [], [], [])
    with InputFile(path, content, ReadOptions(**options), result.notices.append) as file:
        for table, rejects in file.iter_tables():
            result.rejects.extend((line, rejection.reason) for line, rejection in rejects)
            for row in table.to_pylist():
                result.lines.append(row.pop("line"))
                # NaN, a missing time, differs from itself.
                result.rows.append({k: v for k, v in row.items() if v is not None and v == v})
    return result

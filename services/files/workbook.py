"""Excel workbooks (.xlsx), converted to CSV records so that they share the CSV reader's rules."""

import warnings
import zipfile
from collections.abc import Callable, Iterator
from datetime import date
from itertools import islice
from typing import IO, Any

import openpyxl
from openpyxl.utils.escape import unescape

from services.files.options import FileError, Notify

_MAX_UNCOMPRESSED_BYTES = 2**30
_HEADER_SEARCH_ROW_COUNT = 100
#: Excel stores 15 significant digits, so a larger integer has been rounded.
_MAX_EXACT_NUMBER = 10**15 - 1


def read_sheet(
    content: IO[bytes],
    sheet_name: str | None,
    has_header: Callable[[list[str]], bool],
    notify: Notify,
) -> Iterator[str]:
    """Yield one CSV record for each row of a sheet.

    The sheet is `sheet_name`, else the first whose leading records satisfy `has_header`, else the
    first.
    """
    try:
        with zipfile.ZipFile(content) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > _MAX_UNCOMPRESSED_BYTES:
            raise FileError("the workbook expands to more than 1 GiB. Save the table as CSV")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in workbook.worksheets}
        if sheet_name and sheet_name not in sheets:
            raise FileError(f"--records {sheet_name} is not one of the sheets {', '.join(sheets)}")
        if not sheet_name:
            matches = (
                name
                for name, sheet in sheets.items()
                if has_header(list(islice(_iter_records(sheet), _HEADER_SEARCH_ROW_COUNT)))
            )
            sheet_name = next(matches, None) or workbook.worksheets[0].title
            if len(sheets) > 1:
                notify(f"reading the sheet {sheet_name}; --records NAME selects another")
        yield from _iter_records(sheets[sheet_name])
    except FileError:
        raise
    except Exception:  # openpyxl raises the errors of zipfile, zlib and its XML parser unchanged
        raise FileError(
            "not a valid .xlsx workbook. Extract an archive first, or save the table as CSV"
        ) from None


def _iter_records(sheet: Any) -> Iterator[str]:
    sheet.reset_dimensions()  # some writers declare fewer rows and columns than the sheet has
    for row in sheet.iter_rows(values_only=True):
        cells = (_format_cell(value).replace('"', '""') for value in row)
        yield ",".join(f'"{cell}"' for cell in cells) + "\n"


def _format_cell(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, int | float) and abs(value) > _MAX_EXACT_NUMBER:
        return f"{value:.5E}"
    return "" if value is None else unescape(str(value))

"""Reads one sheet of an Excel workbook as rows of cells."""

import re
import zipfile
import zlib
from typing import IO, Any

from app.errors import InvalidData
from app.settings import Settings
from app.tables.limits import require_bytes_within
from core.base.wording import listed, shown

_ADDRESS = re.compile(rb"""\sr=["']([A-Za-z]{0,3})(\d{1,10})["'][^<>]{0,400}(?<!/)>""")
_NO_RESULT = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_CELL_BYTES = 16


def read_workbook(
    file: IO[bytes], wanted: str | None, settings: Settings
) -> tuple[list[list[Any]], str, list[str]]:
    """The rows, the sheet's name, and any warnings."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        notes = _inspect(file, settings)
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        choices = [
            own.name for own in book.sheets_metadata if own.visible == SheetVisibleEnum.Visible
        ]
        if wanted is not None:
            choices = [name for name in names if name == wanted] or [
                name for at, name in enumerate(names) if str(at) == wanted
            ]
            if not choices:
                raise InvalidData(
                    f"The workbook has no sheet {shown(wanted)}; it has {listed(names)}."
                )
        for name in choices:
            if rows := book.get_sheet_by_name(name).to_python():
                note = f"Read {shown(name)}, of the sheets {listed(names)}; ?sheet= picks another."
                return rows, name, notes + [note] * (wanted is None and len(names) > 1)
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        ValueError,
    ) as error:
        raise InvalidData(
            f"The file is not a whole xlsx workbook, or is damaged: {str(error)[:200]}"
        ) from None
    raise InvalidData("The sheet is empty.")


def _inspect(file: IO[bytes], settings: Settings) -> list[str]:
    """Any warning. A sheet is held whole, as the rectangle round its cells, so that is measured."""
    unworked = False
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InvalidData(
                "The file is a zip archive, and no xlsx workbook. "
                "Send the table itself, or gzip it."
            )
        size = sum(member.file_size for member in archive.infolist())
        require_bytes_within(settings, "max_body_mb", size, "Once inflated, the workbook")
        for member in archive.infolist():
            # Reading also refuses a member that is longer than it says.
            letters, numbers = set(), set()
            xml = archive.read(member)
            unworked |= _NO_RESULT.search(xml) is not None
            for match in _ADDRESS.finditer(xml):
                letters.add(match[1])
                numbers.add(match[2])
            last = max(
                (own.upper() for own in letters), key=lambda own: (len(own), own), default=b""
            )
            width = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(last)))
            cells = width * max(map(int, numbers), default=0)
            require_bytes_within(
                settings, "max_body_mb", cells * _CELL_BYTES, "With its empty cells, a sheet"
            )
    return ["Some formulas were saved without their results, so those cells are empty."] * unworked

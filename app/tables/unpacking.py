"""Undoes what stands between a file and its reader: gzip, and encodings other than UTF-8."""

import codecs
import gzip
import math
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO

from app.errors import InvalidData
from app.settings import Settings
from app.tables.limits import require_bytes_within
from core.base.wording import shown

NewFile = Callable[[], IO[bytes]]

_PART = 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def inflated(file: IO[bytes], new_file: NewFile, settings: Settings, limit: str) -> IO[bytes]:
    """The file itself or, if it is gzipped, what it holds. `limit` names a setting."""
    file.seek(0)
    if file.read(2) != b"\x1f\x8b":
        return file
    file.seek(0)
    plain = new_file()
    try:
        with gzip.open(file) as packed:
            for part in iter(partial(packed.read, _PART), b""):
                plain.write(part)
                require_bytes_within(settings, limit, plain.tell(), "Once inflated, the file")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidData(f"The gzip file is cut short or damaged: {error}") from None
    return plain


def as_utf8(file: IO[bytes], new_file: NewFile, encoding: str | None) -> tuple[IO[bytes], str]:
    """The text in UTF-8, and the encoding that it had, which is told if none is given."""
    if encoding is None:
        from charset_normalizer import from_bytes  # 2 MB, which a process that only predicts spares

        # No text is too odd for the threshold: a column may hold nothing but accents or signs.
        match = from_bytes(_telling_part(file), cp_isolation=_ENCODINGS, threshold=math.inf).best()
        if match is None:
            raise InvalidData("The file is not text in a known encoding; name it with ?encoding=.")
        encoding = match.encoding
        if encoding == "utf_8":
            return file, encoding
    file.seek(0)
    recoded = new_file()
    try:
        "".encode(encoding)  # which refuses a codec that is not for text
        for text in codecs.iterdecode(iter(partial(file.read, _PART), b""), encoding):
            recoded.write(text.encode())
    except (LookupError, ValueError) as error:
        raise InvalidData(
            f"The file cannot be read with encoding={shown(encoding)}: {error}"
        ) from None
    return recoded, encoding


def _telling_part(file: IO[bytes]) -> bytes:
    """The first stretch of whole lines that is not ASCII, in which the encodings are all alike.

    Valid UTF-8 tells nothing either: with odd characters, the library can take it for another.
    """
    file.seek(0)
    while (part := file.read(_PART)) and part.isascii() and b"\0" not in part:
        pass
    with suppress(UnicodeDecodeError):
        text = codecs.getincrementaldecoder("utf_8")().decode(part, len(part) < _PART)
        return part if "\0" in text else b""
    if len(part) == _PART and b"\n" in part:
        part = part[: part.rfind(b"\n") + 1]
        part += b"\0" * (len(part) % 2 and part.startswith(codecs.BOM_UTF16_LE))
    return part

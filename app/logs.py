"""The log: a JSON object on each line of standard error, with no key and none of users' data."""

import json
import logging
import re
import sys
import traceback
import warnings
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from app.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_FRAME = re.compile(r'^ +File "(.+)", line (\d+), in (\S+)$', re.MULTILINE)


def configure(settings: Settings) -> None:
    """Send this process's log, its libraries' and its warnings through one handler."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("app").setLevel(settings.log_level.upper())
    logging.getLogger("dbos").addHandler(logging.NullHandler())  # or it adds one for plain text
    warnings.showwarning = _log_warning


def fields(**values: Any) -> dict[str, Any]:
    """The `extra` of a record that has these fields."""
    return {"fields": values}


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own message can quote a cell, so only its type and places are kept.
            frames = _FRAME.findall("".join(traceback.format_exception(error)))
            line["exception"] = type(error).__name__
            line["traceback"] = [":".join(frame) for frame in frames]
        return json.dumps({key: value for key, value in line.items() if value is not None})


def _log_warning(
    message: Any, category: type, filename: str, lineno: int, file: Any = None, line: Any = None
) -> None:
    logging.getLogger("warnings").warning("%s at %s:%d", category.__name__, filename, lineno)

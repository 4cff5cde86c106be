"""Serves the console's files. The page itself uses only the public API."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from app.errors import NotFound

router = APIRouter()

_FOLDER = Path(__file__).parents[1] / "console"
_FILES = {path.name: path for path in _FOLDER.iterdir()}
if (_plotly := find_spec("plotly")) and _plotly.origin:  # its script is all that is used of it
    _FILES["plotly.min.js"] = Path(_plotly.origin).parent / "package_data" / "plotly.min.js"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@router.get("/")
@router.get("/console/{name}")
def console(name: str = "index.html") -> FileResponse:
    """A file of the console."""
    if name not in _FILES:
        raise NotFound("The console has no such file.")
    return FileResponse(_FILES[name], headers=_HEADERS)

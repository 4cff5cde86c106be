"""Size checks, made before anything of that size is allocated."""

from app.errors import TooLarge
from app.settings import MEBIBYTE, Settings


def require_within(settings: Settings, limit: str, size: int, what: str) -> None:
    """Refuse a size past a setting, by the setting's name."""
    if size > (most := getattr(settings, limit)):
        raise TooLarge(f"{what} would be {size:,}; the limit FITSERVE_{limit.upper()} is {most:,}.")


def require_dense_fits(settings: Settings, rows: int, columns: int) -> None:
    """Refuse a dense table that is too large to hold."""
    require_within(
        settings, "max_cells", rows * columns, f"As a dense table, {rows} x {columns} cells"
    )


def require_reply_fits(settings: Settings, cells: int) -> None:
    """Refuse a reply that is too large to build."""
    require_within(settings, "max_reply_cells", cells, "The values in the reply")


def require_bytes_within(settings: Settings, limit: str, size: int, what: str) -> None:
    """Refuse a number of bytes past a setting that is in megabytes."""
    if size > (most := getattr(settings, limit)) * MEBIBYTE:
        raise TooLarge(f"{what} is larger than FITSERVE_{limit.upper()}, {most:g}.")


def require_json_within(settings: Settings, text: bytes) -> None:
    """Refuse JSON of too many values, each of which takes up to 70 bytes once it is parsed."""
    if 4 * len(text) > settings.max_json_values:
        values = sum(map(text.count, (b",", b"[", b"\n"))) + 4 * text.count(b"{")
        require_within(settings, "max_json_values", values, "The values in the JSON")

"""Overrides for what would be inferred from a file."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from app.tables.sheets import Format


class FileOptions(BaseModel):
    """Overrides for what would be inferred from a file."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    format: Format | Literal["tsv"] | None = None
    encoding: str | None = None
    """A text encoding such as cp1251. UTF-8, UTF-16 and Windows-1252 are recognised."""
    separator: str | None = Field(None, pattern=r"^[\t\x1f !#-~]$")
    """The character between cells."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    header: bool | None = None
    """Whether the first row holds the names of the columns."""
    skip_lines: int | None = Field(None, ge=0, le=1000)
    """The lines above the table."""
    drop_total: bool = True
    """Whether an upload's last row is left out if it starts with "Total" or "Sum"."""
    keep_empty_rows: bool = False
    """Whether an upload keeps an empty row between others, as a row of missing values."""
    sheet: str | None = None
    """The name of a workbook's sheet, or its number from 0. By default the first that has cells."""
    missing: list[Annotated[str, Field(max_length=60)]] = Field(default_factory=list, max_length=50)
    """Further cells that mean a missing value, such as -200."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February."""

"""Every setting. Each is read from the variable `FITSERVE_<NAME>`."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MEBIBYTE = 2**20


def _split(value: str | list[str]) -> list[str]:
    items = value.split(",") if isinstance(value, str) else value
    return [item.strip() for item in items if item.strip()]


class Settings(BaseSettings):
    """How the service is set up."""

    model_config = SettingsConfigDict(env_prefix="FITSERVE_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Path("fitserve-data")
    database_url: str | None = Field(default=None, repr=False)
    store_url: str | None = None
    admin_keys: Annotated[list[str], NoDecode, BeforeValidator(_split)] = Field(
        default=[], repr=False
    )
    run_jobs: bool = True

    max_body_mb: PositiveFloat = 256
    max_upload_mb: PositiveFloat = 2048
    max_cells: PositiveInt = 250_000_000
    max_reply_cells: PositiveInt = 20_000_000
    max_columns: PositiveInt = 2_000_000
    max_classes: PositiveInt = 1000
    max_grid: PositiveInt = 10_000
    job_slots: PositiveInt = 2
    job_seconds: PositiveFloat = 3600
    job_memory_mb: PositiveInt = 8192
    job_retention_days: PositiveFloat = 30
    model_cache_mb: PositiveFloat = 512

    @property
    def database(self) -> str:
        """The URL of the database."""
        return self.database_url or f"sqlite:///{self.data_dir.resolve() / 'fitserve.db'}"

    @property
    def store(self) -> str:
        """The URL of the object store."""
        return self.store_url or (self.data_dir.resolve() / "store").as_uri()

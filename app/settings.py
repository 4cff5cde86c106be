"""Every setting. Each is read from the variable `FITSERVE_<NAME>`."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MEBIBYTE = 2**20


def _split(value: str | list[str]) -> list[str]:
    items = value.split(",") if isinstance(value, str) else value
    return [item.strip() for item in items if item.strip()]


_Keys = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    """How the service is set up."""

    model_config = SettingsConfigDict(env_prefix="FITSERVE_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Path("fitserve-data")
    database_url: str | None = Field(default=None, repr=False)
    store_url: str | None = None
    admin_keys: _Keys = Field(default=[], repr=False)
    predict_keys: _Keys = Field(default=[], repr=False)
    run_jobs: bool = True
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)
    ] = "info"

    max_body_mb: PositiveFloat = 256
    max_upload_mb: PositiveFloat = 2048
    max_buffered_mb: PositiveFloat = 512
    max_json_values: PositiveInt = 32_000_000
    max_nesting: int = Field(default=128, ge=4, le=150)
    max_estimators: PositiveInt = 2000
    max_cells: PositiveInt = 250_000_000
    max_reply_cells: PositiveInt = 20_000_000
    max_columns: PositiveInt = 2_000_000
    max_classes: PositiveInt = 1000
    max_grid: PositiveInt = 10_000
    max_queue: PositiveInt = 1000
    job_slots: PositiveInt = 2
    job_seconds: PositiveFloat = 3600
    job_memory_mb: PositiveInt = 8192
    job_retention_days: PositiveFloat = 30
    model_cache_mb: PositiveFloat = 512
    client_seconds: PositiveFloat = 30
    sweep_seconds: PositiveFloat = 600

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, url: str | None) -> str | None:
        if url and not re.match(r"(sqlite|postgres|postgresql(\+psycopg)?)://", url):
            raise ValueError("it must begin with postgresql:// or sqlite://")
        return url

    @property
    def keys(self) -> list[str]:
        """The keys of both kinds."""
        return [*self.admin_keys, *self.predict_keys]

    @property
    def database(self) -> str:
        """The URL of the database."""
        return self.database_url or f"sqlite:///{self.data_dir.resolve() / 'fitserve.db'}"

    @property
    def store(self) -> str:
        """The URL of the object store."""
        return self.store_url or (self.data_dir.resolve() / "store").as_uri()

    def make_data_dir(self) -> None:
        """Create the data folder, for its owner alone, unless it is there."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)

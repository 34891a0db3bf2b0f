"""What an admin sets before the start. Each field is read from GENOFILL_<NAME>."""

from pathlib import Path
from typing import Literal

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

GB = 10**9


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GENOFILL_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Path("genofill-data")
    database_url: str | None = Field(None, repr=False)  # None: SQLite in the data directory
    broker_url: str | None = Field(None, repr=False)  # None: files in the data directory
    public_url: str | None = None
    first_admin: bool = True

    max_upload_gb: float = Field(200, gt=0)
    min_free_gb: float = Field(1, ge=0)
    worker_memory_gb: float | None = Field(None, gt=0)
    upload_hours: float = Field(24, gt=0)
    session_hours: float = Field(14 * 24, gt=0)

    lease_seconds: float = Field(30, gt=0)
    sweep_seconds: float = Field(2, gt=0)
    housekeeping_seconds: float = Field(60, gt=0)
    shutdown_seconds: float = Field(10, ge=0)

    log_level: Literal["debug", "info", "warning"] = "info"
    log_format: Literal["auto", "json", "text"] = "auto"

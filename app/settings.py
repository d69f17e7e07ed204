"""A process's settings, from `RANKWISE_*` variables. docs/deployment.md lists them."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="RANKWISE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    database_url: str = Field(default="sqlite:///rankwise.db", repr=False)
    api_key: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=1, le=65535)
    cache_dir: Path = Path("rankwise-cache")
    lease_seconds: float = Field(default=20, ge=1)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

"""A process's settings, from `RANKWISE_*` variables. docs/deployment.md lists them."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="RANKWISE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    database_url: str = Field(default="sqlite:///rankwise.db", repr=False)
    api_key: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=1, le=65535)
    cache_dir: Path = Path("rankwise-cache")
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    token_requests_per_second: float = Field(default=20, gt=0)
    model_memory_mb: float = Field(default=4096, gt=0)
    lease_seconds: float = Field(default=20, ge=1)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_commas(cls, origins: object) -> object:
        return [origin.strip(" /") for origin in origins.split(",")] if isinstance(origins, str) else origins

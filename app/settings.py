"""A process's settings, from `RANKWISE_*` variables. docs/deployment.md lists them."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

DEFAULT_PORT = 8000
DEFAULT_POOL_SIZE = 8


class Settings(BaseSettings):
    """The settings of one process."""

    model_config = SettingsConfigDict(
        env_prefix="RANKWISE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    database_url: str = Field(default="sqlite:///rankwise.db", repr=False)
    database_pool_size: int = Field(default=DEFAULT_POOL_SIZE, ge=2)
    api_key: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int = Field(default=DEFAULT_PORT, ge=1, le=65535)
    cache_dir: Path = Path("rankwise-cache")
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    token_requests_per_second: float = Field(default=20, gt=0)
    model_memory_mb: float = Field(default=4096, gt=0)
    threads: int | None = Field(default=None, ge=1)  # applied before numpy loads, by app.cli
    lease_seconds: float = Field(default=20, ge=1)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: object) -> object:
        """Kubernetes sets RANKWISE_PORT=tcp://address:port in every pod beside a service named rankwise."""
        return DEFAULT_PORT if isinstance(port, str) and port.startswith("tcp://") else port

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_commas(cls, origins: object) -> object:
        return [origin.strip(" /") for origin in origins.split(",")] if isinstance(origins, str) else origins

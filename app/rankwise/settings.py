"""A process's settings, from `RANKWISE_*` variables. docs/deployment.md lists them."""

from contextlib import suppress
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from rankwise.errors import Invalid

DEFAULT_PORT = 8000
DEFAULT_POOL_SIZE = 8


class ClusterPolicy(NamedTuple):
    """Which fits run on which Dask cluster."""

    scheduler: str
    min_ratings: int


class Settings(BaseSettings):
    """The settings of one process."""

    model_config = SettingsConfigDict(
        env_prefix="RANKWISE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    database_url: str = Field(default="sqlite:///rankwise.db", repr=False)
    database_pool_size: int = Field(default=DEFAULT_POOL_SIZE, ge=3)
    api_key: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int = Field(default=DEFAULT_PORT, ge=1, le=65535)
    cache_dir: Path = Path("rankwise-cache")
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    token_requests_per_second: float = Field(default=20, gt=0)
    model_memory_mb: float = Field(default=4096, gt=0)
    threads: int | None = Field(default=None, ge=1)  # applied before numpy loads, by rankwise.cli
    lease_seconds: float = Field(default=20, ge=1)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    dask_scheduler: str | None = None
    cluster_min_ratings: int = Field(default=20_000_000, ge=0)

    def cluster_policy(self) -> ClusterPolicy | None:
        """For a process that fits. None if it is to fit everything itself."""
        if self.dask_scheduler and not find_spec("distributed"):
            raise Invalid("cluster_missing", "RANKWISE_DASK_SCHEDULER needs Dask: pip install '.[cluster]'")
        return ClusterPolicy(self.dask_scheduler, self.cluster_min_ratings) if self.dask_scheduler else None

    @field_validator("dask_scheduler")
    @classmethod
    def _require_tls_beyond_loopback(cls, address: str | None) -> str | None:
        """Dask has no other authentication, and runs whatever code reaches it."""
        url = urlsplit(address or "")
        loopback = url.hostname == "localhost"
        with suppress(ValueError):
            loopback = loopback or ip_address(url.hostname or "").is_loopback
        if address and not (url.port and (url.scheme == "tls" or (url.scheme == "tcp" and loopback))):
            raise ValueError("must look like tcp://127.0.0.1:8786 or, beyond loopback, tls://host:8786")
        return address

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: object) -> object:
        """Kubernetes sets RANKWISE_PORT=tcp://address:port in every pod beside a service named rankwise."""
        return DEFAULT_PORT if isinstance(port, str) and port.startswith("tcp://") else port

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_commas(cls, origins: object) -> object:
        return [origin.strip(" /") for origin in origins.split(",")] if isinstance(origins, str) else origins

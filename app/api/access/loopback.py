"""What stands in for a key on a service that has none: only this machine's programs get in."""

from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from app.errors import Forbidden


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


@lru_cache(maxsize=16)  # parsing an address costs a tenth of a request
def check_host(host: str) -> None:
    """A web page can reach loopback by rebinding its own DNS name."""
    try:
        hostname = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        hostname = ""
    if not is_loopback(hostname):
        raise Forbidden("host_not_allowed", "Set RANKWISE_API_KEY to serve any host but localhost.")


def check_origin(origin: str | None, host: str) -> None:
    if origin not in (None, f"http://{host}"):
        raise Forbidden("origin_not_allowed", "A page from another origin must send a token.")

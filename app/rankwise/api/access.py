"""Admits a request, before its body is read: who is calling, and whether they may."""

import hmac
import time
from collections import OrderedDict
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address
from typing import Annotated, Literal, get_args
from urllib.parse import urlsplit

from fastapi import Depends, Request
from starlette.types import Scope as HttpScope

from rankwise.errors import Forbidden, TooFrequent
from rankwise.services.call import Call, Visitor
from rankwise.services.credentials import unknown_credential
from rankwise.services.runtime import Runtime
from rankwise.services.tokens import TokenVerifier
from rankwise.services.visitors import other_user
from rankwise.settings import Settings
from rankwise.store import api_keys
from rankwise.store.api_keys import Scope
from rankwise.store.datasets import ByName, RequestState

BURST_SECONDS = 10
TOKENS_REMEMBERED = 100_000
_SCOPES = get_args(Scope)
# A frontend's development server may add these, and a proxy that adds no others says whom it serves.
_CLIENT_HEADERS = frozenset(
    {b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-port", b"x-forwarded-proto"}
)
_PROXY_HEADERS = frozenset(
    {b"forwarded", b"via", b"x-real-ip", b"x-forwarded-prefix", b"x-forwarded-server", b"cf-connecting-ip"}
)


@dataclass(frozen=True)
class Permission:
    """What a route needs of its caller."""

    scope: Scope | None
    """The least scope of a key. None is open to all."""
    tokens: Literal["none", "user", "any"] = "none"
    """The browser tokens that it takes: those of the user that it is about, or a guest's too."""
    all_datasets: bool = False
    """Whether a key for one dataset is refused."""

    async def __call__(self, request: Request) -> Call:
        """As a dependency: the call that `AdmittedRoute` let in under this permission."""
        call: Call = request.state.call
        return call


# A route's function has a parameter of one of these types, which says who may call it.
Anyone = Annotated[Call, Depends(Permission(None))]
ReadKey = Annotated[Call, Depends(Permission("read"))]
WriteKey = Annotated[Call, Depends(Permission("write"))]
AdminKey = Annotated[Call, Depends(Permission("admin"))]
ReadKeyOrAnyToken = Annotated[Call, Depends(Permission("read", tokens="any"))]
ReadKeyOrOwnToken = Annotated[Call, Depends(Permission("read", tokens="user"))]
WriteKeyOrOwnToken = Annotated[Call, Depends(Permission("write", tokens="user"))]
GlobalReadKey = Annotated[Call, Depends(Permission("read", all_datasets=True))]
GlobalAdminKey = Annotated[Call, Depends(Permission("admin", all_datasets=True))]


class Gate:
    """Turns a request's headers into a Call, or refuses it."""

    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._admin_key = settings.api_key.get_secret_value().encode() if settings.api_key else None
        self._runtime = runtime
        self._tokens = TokenVerifier(runtime)
        self._throttle = _Throttle(settings.token_requests_per_second)

    async def admit(
        self, request: HttpScope, dataset: str | None, user: str | None, permission: Permission
    ) -> Call:
        """`dataset` and `user` are those of the path. What the body names is for the service to check."""
        call = Call(self._runtime, quota=(dataset, permission.scope == "read"))
        if permission.scope is None:
            return call

        headers = dict(request["headers"])
        credential = _bearer_credential(headers)
        if self._is_admin(headers, credential, request["http_version"]):
            return call

        secret = credential.decode("latin-1")
        if secret.startswith(api_keys.PREFIX):
            call.state = await self._runtime.states.submit(ByName(dataset, secret), user)
            call.key = call.state.key
            if not call.key:
                raise unknown_credential()
            _check_dataset(call.key.dataset_name, dataset, permission)
            _check_scope(call.key.scope, permission.scope)
        else:
            call.visitor, state = await self._verify_token(secret)
            # A browser could hold a body back, and so be answered from rows that are long out of date.
            call.state = state if request["method"] == "GET" else None
            call.quota = (dataset, "tokens")
            _check_dataset(call.visitor.dataset, dataset, permission)
            _check_visitor(call.visitor, user, permission)
        return call

    async def _verify_token(self, secret: str) -> tuple[Visitor, RequestState]:
        """The visitor whose token this is, if it is valid and within its request rate."""
        if secret.count(".") != 2:
            raise unknown_credential()
        token = secret.rpartition(".")[0]  # without the signature, which has several spellings
        self._throttle.check(token)
        verified = await self._tokens.verify(secret)
        self._throttle.book(token)
        return verified

    def _is_admin(self, headers: dict[bytes, bytes], credential: bytes, http_version: str) -> bool:
        """With no admin key set, that is any program on this machine that sends no credential."""
        if self._admin_key is not None:
            return hmac.compare_digest(credential, self._admin_key)
        host = headers.get(b"host", b"")
        _check_host(host)
        if credential:
            return False
        if _is_relayed(headers, http_version):
            raise Forbidden(
                "proxy_not_allowed",
                "Set RANKWISE_API_KEY to serve through a proxy. This request has a proxy's headers, or uses "
                "HTTP/1.0 as nginx does.",
            )
        if headers.get(b"origin") not in (None, b"http://" + host):
            raise Forbidden("origin_not_allowed", "A page from another origin must send a token.")
        return True


def _is_relayed(headers: dict[bytes, bytes], http_version: str) -> bool:
    """Whether a proxy may have brought the request from another machine."""
    # With no settings, nginx adds no header. It shows only by its version of HTTP.
    if http_version == "1.0" or not _PROXY_HEADERS.isdisjoint(headers):
        return True
    if _CLIENT_HEADERS.isdisjoint(headers):
        return False
    clients = headers.get(b"x-forwarded-for", b"").decode("latin-1").split(",")
    return not all(is_loopback(client.strip().removeprefix("::ffff:")) for client in clients)


def _bearer_credential(headers: dict[bytes, bytes]) -> bytes:
    scheme, _, credential = headers.get(b"authorization", b"").partition(b" ")
    return credential.strip() if scheme.lower() == b"bearer" else b""


def is_loopback(host: str) -> bool:
    """Whether only this machine's programs can reach a host name or address."""
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


@lru_cache(maxsize=16)  # parsing an address costs a tenth of a request
def _check_host(host: bytes) -> None:
    """A web page can reach loopback by rebinding its own DNS name."""
    try:
        hostname = urlsplit(f"//{host.decode('latin-1')}").hostname or ""
    except ValueError:
        hostname = ""
    if not is_loopback(hostname):
        raise Forbidden("host_not_allowed", "Set RANKWISE_API_KEY to serve any host but localhost.")


def _check_dataset(own: str | None, asked: str | None, permission: Permission) -> None:
    if own is not None and (permission.all_datasets or asked not in (None, own)):
        raise Forbidden("other_dataset", f"This credential is for the dataset {own!r} alone.")


def _check_scope(own: Scope, needed: Scope) -> None:
    if _SCOPES.index(own) < _SCOPES.index(needed):
        raise Forbidden("scope_too_narrow", f"This needs a key with the {needed} scope.")


def _check_visitor(visitor: Visitor, user: str | None, permission: Permission) -> None:
    if permission.tokens == "none":
        raise Forbidden("key_required", "A browser token cannot do this. Call it from a backend, with a key.")
    if permission.tokens == "user" and (visitor.user is None or user not in (None, visitor.user)):
        raise other_user()


class _Throttle:
    """A request rate for each token. Each request books the next free 1/rate of a second."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._booked_until: OrderedDict[str, float] = OrderedDict()

    def check(self, token: str) -> None:
        """Needs no database, so a flood is refused before it costs a query."""
        if self._booked_until.get(token, 0) > time.monotonic() + BURST_SECONDS:
            raise TooFrequent(
                "too_many_requests", f"A token may make {self._per_second:g} requests a second."
            )

    def book(self, token: str) -> None:
        self.check(token)
        self._booked_until[token] = (
            max(self._booked_until.pop(token, 0), time.monotonic()) + 1 / self._per_second
        )
        if len(self._booked_until) > TOKENS_REMEMBERED:
            self._booked_until.popitem(last=False)

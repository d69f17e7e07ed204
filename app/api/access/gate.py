"""Admits a request, before its body is read."""

import hmac
from urllib.parse import unquote

from fastapi.concurrency import run_in_threadpool

from app.api.access import loopback, tokens
from app.api.access.callers import Backend, Caller, Visitor
from app.api.access.permissions import Permission, authorize
from app.api.access.throttle import Throttle
from app.api.batcher import Batcher
from app.settings import Settings
from app.store import api_keys
from app.store.api_keys import ApiKey
from app.store.database import Database
from app.store.heads import Head

ADMIN = Backend("admin")


Heads = Batcher[tuple[str | None, str | None], str | None, tuple[ApiKey | None, Head | None]]


class Gate:
    def __init__(self, settings: Settings, database: Database, heads: Heads) -> None:
        self._admin_key = settings.api_key.get_secret_value().encode() if settings.api_key else None
        self._database, self._heads = database, heads
        self._throttle = Throttle(settings.token_requests_per_second)

    async def admit(
        self, headers: dict[bytes, bytes], path: dict[str, str], permission: Permission
    ) -> tuple[Caller | None, Head | None]:
        """The query for a stored key brings the head of the path's dataset and user with it."""
        if permission.scope is None:
            return None, None
        scheme, _, credential = headers.get(b"authorization", b"").partition(b" ")
        credential = credential.strip() if scheme.lower() == b"bearer" else b""
        dataset, user = _decoded(path.get("dataset")), _decoded(path.get("user"))
        caller: Caller
        head, secret = None, credential.decode("latin-1")
        if self._is_admin(headers, credential):
            caller = ADMIN
        elif secret.startswith(api_keys.PREFIX):
            key, head = await self._heads.submit((secret, dataset), user)
            if not key:
                raise tokens.unknown_credential()
            caller = Backend(key.scope, key.dataset_name, key.id)
        else:
            caller = await self._visitor(secret)
        authorize(caller, permission, dataset, user)
        return caller, head

    def _is_admin(self, headers: dict[bytes, bytes], credential: bytes) -> bool:
        if self._admin_key is not None:
            return hmac.compare_digest(credential, self._admin_key)
        host, origin = headers.get(b"host", b"").decode("latin-1"), headers.get(b"origin")
        loopback.check_host(host)
        if not credential:
            loopback.check_origin(None if origin is None else origin.decode("latin-1"), host)
        return not credential

    async def _visitor(self, credential: str) -> Visitor:
        if credential.count(".") != 2:
            raise tokens.unknown_credential()
        token = credential.rpartition(".")[0]  # without the signature, which has several spellings
        self._throttle.check(token)
        visitor = await run_in_threadpool(self._verify, credential)
        self._throttle.book(token)
        return visitor

    def _verify(self, token: str) -> Visitor:
        with self._database.read() as connection:
            return tokens.verify(connection, token)


def _decoded(segment: str | None) -> str | None:
    """A NUL would fail the query that other requests share, so it becomes something else that no id has."""
    return segment and unquote(segment).replace("\0", "\x01")

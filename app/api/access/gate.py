"""Admits a request, before its body is read."""

import hmac
from urllib.parse import unquote

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from app.api.access import loopback, tokens
from app.api.access.callers import Backend, Caller, Visitor
from app.api.access.permissions import Permission, authorize
from app.api.access.throttle import Throttle
from app.api.point_reads import PointReads
from app.settings import Settings
from app.store import api_keys
from app.store.database import Database

ADMIN = Backend("admin")


class Gate:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._admin_key = settings.api_key.get_secret_value().encode() if settings.api_key else None
        self._database = database
        self._keys = PointReads(database, api_keys.find_all)
        self._throttle = Throttle(settings.token_requests_per_second)

    async def admit(self, request: Request, permission: Permission) -> Caller | None:
        if permission.scope is None:
            return None
        caller = await self._identify(request)
        dataset, user = (
            unquote(part) if (part := request.path_params.get(n)) else None for n in ("dataset", "user")
        )
        authorize(caller, permission, dataset, user)
        return caller

    async def _identify(self, request: Request) -> Caller:
        headers = request.headers
        scheme, _, credential = headers.get("authorization", "").partition(" ")
        credential = credential.strip() if scheme.lower() == "bearer" else ""
        if self._admin_key is None:
            loopback.check_host(headers.get("host", ""))
            if not credential:
                loopback.check_origin(headers.get("origin"), headers["host"])
                return ADMIN
        elif hmac.compare_digest(credential.encode("latin-1"), self._admin_key):
            return ADMIN
        if credential.startswith(api_keys.PREFIX) and (key := await self._keys.read(credential)):
            return Backend(key.scope, key.dataset_name, key.id)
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

"""Routes that make and revoke keys and browser tokens."""

from typing import Annotated

from fastapi import APIRouter, Query

from rankwise.api.access import GlobalAdminKey, ReadKey, WriteKey
from rankwise.api.routing import AdmittedRoute, in_thread
from rankwise.schemas import Id
from rankwise.services import credentials, tokens
from rankwise.services.credentials import Access, KeyRequest, Keys, NewKey
from rankwise.services.paging import Paged
from rankwise.services.tokens import Token, TokenRequest

_FOR_A_GUEST = TokenRequest()

router = APIRouter(tags=["Keys and tokens"], route_class=AdmittedRoute)


@router.get("/v1/access")
async def get_access(call: ReadKey) -> Access:
    """What the key that is sent may do."""
    return await in_thread(credentials.get_access, call)


@router.post("/v1/keys")
async def create_key(call: GlobalAdminKey, body: KeyRequest) -> NewKey:
    """Make a key for a backend."""
    return await in_thread(credentials.create_key, call, body)


@router.get("/v1/keys")
async def list_keys(call: GlobalAdminKey, query: Annotated[Paged, Query()]) -> Keys:
    """The stored keys, oldest first."""
    return await in_thread(credentials.list_keys, call, query)


@router.delete("/v1/keys/{key_id}", status_code=204)
async def revoke_key(call: GlobalAdminKey, key_id: Id) -> None:
    """End a key, and the tokens that it minted, at once on every replica."""
    await in_thread(credentials.revoke_key, call, key_id)


@router.post("/v1/datasets/{dataset}/tokens")
async def mint_token(call: WriteKey, dataset: Id, body: TokenRequest = _FOR_A_GUEST) -> Token:
    """A short-lived token with which a browser acts as one user, or reads as a guest."""
    return await in_thread(tokens.mint_token, call, dataset, body)

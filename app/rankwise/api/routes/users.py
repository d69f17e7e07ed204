"""Routes that list, erase, merge and exclude users."""

from typing import Annotated

from fastapi import APIRouter, Query

from rankwise.api.access import AdminKey, ReadKey, WriteKey
from rankwise.api.routing import DATASET, AdmittedRoute, in_thread
from rankwise.schemas import Id
from rankwise.services import users
from rankwise.services.paging import Paged
from rankwise.services.users import ExcludedUsers, Exclusions, Merge, SuspectList, Users, UserSearch
from rankwise.store.ratings import Merged

router = APIRouter(prefix=DATASET, tags=["Users"], route_class=AdmittedRoute)


@router.get("/users")
async def list_users(call: ReadKey, dataset: Id, query: Annotated[UserSearch, Query()]) -> Users:
    """The users, oldest first; with `q`, in the order of their ids."""
    return await in_thread(users.list_users, call, dataset, query)


@router.delete("/users/{user}", status_code=204)
async def erase_user(call: WriteKey, dataset: Id, user: Id) -> None:
    """Erase a user from every answer now, and from every stored model by a fit within the hour."""
    await in_thread(users.erase_user, call, dataset, user)


@router.delete("/users", status_code=204)
async def erase_user_by_query(call: WriteKey, dataset: Id, user: Id) -> None:
    """Erase a user from every answer now, and from every stored model by a fit within the hour."""
    await in_thread(users.erase_user, call, dataset, user)


@router.post("/users/{user}/merge")
async def merge_users(call: WriteKey, dataset: Id, user: Id, body: Merge) -> Merged:
    """Move a user's ratings and events into an account. Where both rated an item, the later rating wins."""
    return await in_thread(users.merge_users, call, dataset, user, body)


@router.post("/merge")
async def merge_users_by_query(call: WriteKey, dataset: Id, user: Id, body: Merge) -> Merged:
    """Move a user's ratings and events into an account. Where both rated an item, the later rating wins."""
    return await in_thread(users.merge_users, call, dataset, user, body)


@router.get("/suspects")
async def list_suspects(call: ReadKey, dataset: Id, query: Annotated[Paged, Query()]) -> SuspectList:
    """The users most likely to be pushing or sinking items, as of the served model."""
    return await users.list_suspects(call, dataset, query)


@router.get("/excluded-users")
async def list_excluded_users(call: ReadKey, dataset: Id, query: Annotated[Paged, Query()]) -> ExcludedUsers:
    """The users who are kept out of fits."""
    return await in_thread(users.list_excluded_users, call, dataset, query)


@router.post("/excluded-users", status_code=204)
async def set_exclusions(call: AdminKey, dataset: Id, body: Exclusions) -> None:
    """Exclude or readmit several users, such as a campaign of fake raters, all or nothing."""
    await in_thread(users.set_exclusions, call, dataset, body)


@router.put("/excluded-users/{user}", status_code=204)
async def exclude_user(call: AdminKey, dataset: Id, user: Id) -> None:
    """Keep a user out of fits and of others' neighbours. Their ratings stay, and they still get answers."""
    await in_thread(users.exclude_user, call, dataset, user)


@router.put("/excluded-users", status_code=204)
async def exclude_user_by_query(call: AdminKey, dataset: Id, user: Id) -> None:
    """Keep a user out of fits and of others' neighbours. Their ratings stay, and they still get answers."""
    await in_thread(users.exclude_user, call, dataset, user)


@router.delete("/excluded-users/{user}", status_code=204)
async def readmit_user(call: AdminKey, dataset: Id, user: Id) -> None:
    """Undo an exclusion."""
    await in_thread(users.readmit_user, call, dataset, user)


@router.delete("/excluded-users", status_code=204)
async def readmit_user_by_query(call: AdminKey, dataset: Id, user: Id) -> None:
    """Undo an exclusion."""
    await in_thread(users.readmit_user, call, dataset, user)

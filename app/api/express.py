"""A shorter way to the busiest handlers.

FastAPI's routing, dependency solving and thread pool cost more than a recommendation does. Here the same
handlers get the same screening and the same validated arguments directly. A small read runs on the event
loop, from one query made beforehand; if it turns out to need more than that, it runs again in a thread.
"""

import asyncio
import inspect
from collections import defaultdict
from collections.abc import Iterable
from weakref import WeakValueDictionary

import orjson
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import State
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from app.api import problems
from app.api.access.callers import Visitor
from app.api.arguments import Arguments
from app.api.fields import Paged
from app.api.routing import Screened, StrictRoute
from app.errors import RankwiseError
from app.serving.snapshot import NeedsThread, Prepared

ROUTES = (
    "recommend_to_user",
    "predict_for_user",
    "list_item_neighbors",
    "write_ratings",
    "predict_pairs",
    "recommend",
    "list_user_neighbors",
    "list_popular",
    "list_top_rated",
    "check_alive",
)
# Past these, a request could hold the event loop for more than a millisecond or two.
QUICK_ITEMS = 100_000
QUICK_PAGE = 100
QUICK_QUERY_BYTES = 1000
QUICK_OPTIONS = {"limit", "cursor", "item", "tag", "without_tag", "exclude", "rank", "min_support"}
# For one route of one dataset, among its tokens and among its keys.
THREADS_EACH = 3

_LANE = "rankwise.lane"
_JSON = (b"content-type", b"application/json")


class Express:
    def __init__(self, routes: Iterable[StrictRoute], state: State) -> None:
        self._lanes: dict[tuple[str, str], list[_Lane]] = defaultdict(list)
        by_name = {route.name: route for route in routes}
        for route in (by_name[name] for name in ROUTES):
            (method,) = route.methods or {""}
            self._lanes[method, route.path.rpartition("/")[2]].append(_Lane(route, state))

    def takes(self, scope: Scope) -> bool:
        for lane in self._lanes.get((scope["method"], scope["path"].rpartition("/")[2]), ()):
            if match := lane.route.path_regex.fullmatch(scope["path"]):
                scope[_LANE], scope["path_params"] = lane, match.groupdict()
                return True
        return False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = await scope[_LANE].answer(scope, receive)
        except (RankwiseError, ClientDisconnect) as error:
            await problems.refusal(error)(scope, receive, send)
        else:
            headers = [_JSON, (b"content-length", b"%d" % len(body))]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": body})


class _Lane:
    def __init__(self, route: StrictRoute, state: State) -> None:
        self.route, self._handler, self._arguments = route, route.endpoint, Arguments(route, state)
        self._is_async = inspect.iscoroutinefunction(route.endpoint)
        self._gate, self._heads = state.gate, state.heads
        self._reader, self._loader = state.reader, state.loader
        self._threads: WeakValueDictionary[tuple[str, bool], asyncio.Semaphore] = WeakValueDictionary()

    async def answer(self, scope: Scope, receive: Receive) -> bytes:
        screened = await self.route.screen(self._gate, scope, receive)
        arguments = self._arguments.of(scope["path_params"], screened)
        if self._is_async:
            return orjson.dumps(await self._handler(**arguments))

        if not (head := screened.head):
            _, head = await self._heads.submit((None, arguments["dataset"]), arguments.get("user"))
        prepared = self._reader.prepared(head) if head else None
        if head and not prepared:
            # Waiting here takes no thread, so one tenant's slow model cannot use up the pool.
            await self._loader.submit(head.dataset.name, None)
        elif (
            prepared
            and (query := self._arguments.query)
            and _is_quick(scope, screened, arguments[query], prepared)
        ):
            try:
                return orjson.dumps(self._handler(**arguments | {"reader": prepared}))
            except NeedsThread:
                pass
        share = arguments["dataset"], isinstance(screened.caller, Visitor)
        async with self._threads.setdefault(share, asyncio.Semaphore(THREADS_EACH)):
            return await run_in_threadpool(lambda: orjson.dumps(self._handler(**arguments)))


def _is_quick(scope: Scope, screened: Screened, options: Paged, prepared: Prepared) -> bool:
    return (
        len(prepared.snapshot.shelf.rows) <= QUICK_ITEMS
        and len(scope["query_string"]) <= QUICK_QUERY_BYTES
        and QUICK_OPTIONS.issuperset(screened.query)
        and options.page_size <= QUICK_PAGE
    )

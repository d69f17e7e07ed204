"""A shorter way to the busiest handlers.

FastAPI's routing, dependency solving and thread pool cost more than a recommendation does. Here the same
handlers get the same screening and the same validated arguments directly. A small read runs on the event
loop, from one query made beforehand; if it turns out to need more than that, it runs again in a thread.
"""

import inspect
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, get_args, get_origin, get_type_hints

import orjson
from fastapi.concurrency import run_in_threadpool
from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import State
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from app.api import problems
from app.api.routing import Screened, StrictRoute
from app.errors import RankwiseError
from app.serving.snapshot import NeedsThread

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
    """Parameters go by name: the path's, `query` or `options`, `body`, and those of context.py."""

    def __init__(self, route: StrictRoute, state: State) -> None:
        self.route, self._handler = route, route.endpoint
        self._gate, self._heads, self._reader, self._loader = (
            state.gate,
            state.heads,
            state.reader,
            state.loader,
        )
        hints = get_type_hints(route.endpoint, include_extras=True)
        self._context: dict[str, Any] = {
            name: getattr(state, name) for name in ("reader", "poster") if name in hints
        }
        self._wants_caller, self._is_async = "caller" in hints, inspect.iscoroutinefunction(route.endpoint)
        self._query = next((name for name in ("query", "options") if name in hints), None)
        places = dict.fromkeys(route.param_convertors, "path") | {self._query: "query", "body": "body"}
        self._inputs = [
            (n, at, TypeAdapter(hints[n]).validator) for n, at in places.items() if n and n in hints
        ]
        if self._query:
            options = get_args(hints[self._query])[0]
            self._defaults = options()
            self._repeated = {
                name for name, field in options.model_fields.items() if _is_list(field.annotation)
            }

    async def answer(self, scope: Scope, receive: Receive) -> bytes:
        screened = await self.route.screen(self._gate, scope, receive)
        arguments = self._arguments(scope, screened)
        if self._is_async:
            return orjson.dumps(await self._handler(**arguments))

        if not (head := screened.head):
            _, head = await self._heads.submit((None, arguments["dataset"]), arguments.get("user"))
        if head and (prepared := self._reader.prepared(head)):
            if (
                self._is_quick(scope, screened, arguments)
                and len(prepared.snapshot.shelf.rows) <= QUICK_ITEMS
            ):
                try:
                    return orjson.dumps(self._handler(**arguments | {"reader": prepared}))
                except NeedsThread:
                    pass
        elif head:
            # Waiting here takes no thread, so one tenant's slow model cannot use up the pool.
            await self._loader.submit(head.dataset.name, None)
        return await run_in_threadpool(lambda: orjson.dumps(self._handler(**arguments)))

    def _arguments(self, scope: Scope, screened: Screened) -> dict[str, Any]:
        arguments = self._context.copy()
        for name, place, validator in self._inputs:
            try:
                if place == "path":
                    arguments[name] = validator.validate_python(scope["path_params"][name])
                elif place == "body":
                    arguments[name] = validator.validate_python(screened.parsed)
                elif screened.query:
                    given = {
                        n: each if n in self._repeated else each[-1] for n, each in screened.query.items()
                    }
                    arguments[name] = validator.validate_python(given)
                else:
                    arguments[name] = self._defaults
            except ValidationError as error:
                raise problems.malformed(
                    error.errors(), (place, name) if place == "path" else (place,)
                ) from None
        if self._wants_caller:
            arguments["caller"] = screened.caller
        return arguments

    def _is_quick(self, scope: Scope, screened: Screened, arguments: dict[str, Any]) -> bool:
        return self._query is not None and (
            not screened.query
            or (
                len(scope["query_string"]) <= QUICK_QUERY_BYTES
                and screened.query.keys() <= QUICK_OPTIONS
                and arguments[self._query].page_size <= QUICK_PAGE
            )
        )


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))

"""A shorter way to the busiest handlers.

FastAPI's routing, dependency solving and thread pool cost more than a recommendation does. Here the same
handlers get the same screening and the same validated arguments directly. A small read runs on the event
loop, from one query made beforehand; if it turns out to need more SQL, it runs again in a thread.
"""

import inspect
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, get_args, get_origin, get_type_hints

import orjson
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api import problems
from app.api.routing import StrictRoute
from app.errors import RankwiseError
from app.serving.snapshot import NeedsDatabase, Prepared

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
QUICK_ITEMS = 50_000
QUICK_PAGE = 100
QUICK_QUERY_BYTES = 1000
QUICK_OPTIONS = {"limit", "cursor", "item", "tag", "without_tag", "exclude", "rank", "min_support"}
_PLACES = {"query": "query", "options": "query", "body": "body"}


class Express:
    def __init__(self, app: ASGIApp, routes: Iterable[StrictRoute]) -> None:
        self.app = app
        by_name = {route.name: route for route in routes}
        self._lanes = [_Lane(by_name[name]) for name in ROUTES]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for lane in self._lanes if scope["type"] == "http" else ():
            if scope["method"] in lane.methods and (match := lane.pattern.fullmatch(scope["path"])):
                scope["path_params"] = match.groupdict()
                try:
                    response = await lane.answer(Request(scope, receive))
                except (RankwiseError, ClientDisconnect) as error:
                    response = problems.refusal(error)
                return await response(scope, receive, send)
        return await self.app(scope, receive, send)


class _Lane:
    """Parameters go by name: the path's, `query` or `options`, `body`, and those of context.py."""

    def __init__(self, route: StrictRoute) -> None:
        self.route, self.methods, self.pattern = route, route.methods or (), route.path_regex
        hints = get_type_hints(route.endpoint, include_extras=True)
        self._context = [name for name in ("database", "reader", "poster") if name in hints]
        self._wants_caller = "caller" in hints
        places = dict.fromkeys(route.param_convertors, "path") | _PLACES
        self._inputs = [(n, at, TypeAdapter(hints[n]).validator) for n, at in places.items() if n in hints]
        self._query = next((name for name, place, _ in self._inputs if place == "query"), None)
        fields = get_args(hints[self._query])[0].model_fields if self._query else {}
        self._repeated = {name for name, field in fields.items() if _is_list(field.annotation)}
        self._is_async = inspect.iscoroutinefunction(route.endpoint)

    async def answer(self, request: Request) -> Response:
        caller, _, body = await self.route.screen(request)
        state = request.app.state
        arguments = self._validated(request, body) | {name: getattr(state, name) for name in self._context}
        if self._wants_caller:
            arguments["caller"] = caller
        if self._is_async:
            return _json(await self.route.endpoint(**arguments))
        head = await state.heads.read((arguments["dataset"], arguments.get("user")))
        prepared = state.reader.prepared(head) if head else None
        if head and not prepared:
            # Waiting here takes no thread, so one tenant's slow model cannot use up the pool.
            await state.loader.submit(head.dataset.name, queue=head.dataset.id)
        elif prepared and self._is_quick(request, arguments, prepared):
            with suppress(NeedsDatabase):
                return _json(self.route.endpoint(**arguments | {"reader": prepared}))
        return await run_in_threadpool(lambda: _json(self.route.endpoint(**arguments)))

    def _validated(self, request: Request, body: Any) -> dict[str, Any]:
        arguments, whole = {}, {"body": body, "query": self._parameters(request)}
        for name, place, validator in self._inputs:
            given = whole[place] if place in whole else request.path_params[name]
            try:
                arguments[name] = validator.validate_python(given)
            except ValidationError as error:
                raise problems.malformed(
                    error.errors(), (place,) if place in whole else (place, name)
                ) from None
        return arguments

    def _parameters(self, request: Request) -> dict[str, Any]:
        if not request.scope["query_string"]:
            return {}
        given = request.query_params
        return {name: given.getlist(name) if name in self._repeated else given[name] for name in given}

    def _is_quick(self, request: Request, arguments: dict[str, Any], prepared: Prepared) -> bool:
        return (
            self._query is not None
            and len(prepared.snapshot.catalogue) <= QUICK_ITEMS
            and len(request.scope["query_string"]) <= QUICK_QUERY_BYTES
            and arguments[self._query].model_fields_set <= QUICK_OPTIONS
            and arguments[self._query].page_size <= QUICK_PAGE
        )


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))


def _json(answer: object) -> Response:
    return Response(orjson.dumps(vars(answer)), media_type="application/json")

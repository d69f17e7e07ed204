"""The OpenAPI document, which FastAPI writes from the table of routes."""

import inspect
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import Body, FastAPI, Path, Query, Response
from fastapi.responses import PlainTextResponse, StreamingResponse
from pydantic import create_model

from app.api.dispatch import MEDIA_TYPES
from app.api.problems import MEDIA_TYPE, Problem
from app.api.routes import ROUTES, Route
from app.schemas import Id, Schema
from app.services.exports import Download
from app.services.models import FitState

_FILE = {"schema": {"type": "string", "format": "binary"}}


def document() -> dict[str, Any]:
    """Describe every route."""
    described = FastAPI(
        title="Rankwise",
        summary="Imputed ratings, recommendations, neighbours, and what each rank costs.",
        version=version("rankwise"),
    )
    for heading, routes in ROUTES.items():
        for route in routes:
            name = route.name or route.service.__name__
            described.add_api_route(
                route.path,
                _signature_of(route),
                methods=[route.method],
                name=name,
                operation_id=name,
                description=inspect.getdoc(route.service),
                tags=[heading],
                **_exchange(route),
            )
    schema = described.openapi()
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"key": []}, {}]
    return schema


def _signature_of(route: Route) -> Any:
    """A function that is never called, with the route's input as FastAPI spells it."""
    types: dict[str, Any] = dict.fromkeys(
        route.pattern.groupindex, Annotated[str, Path(description="Percent-encoded.")]
    )
    query = route.hints.get("query")
    if route.query_ids:
        ids: dict[str, Any] = dict.fromkeys(route.query_ids, (Id, ...))
        query = create_model("Query", __base__=query or Schema, **ids)
    if query is not None:
        types["query"] = Annotated[query, Query()]
    if body := route.hints.get("body"):
        types["body"] = Annotated[body, Body(default_factory=body) if route.body_is_optional else Body()]

    def described() -> None: ...

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter(name, keyword, annotation=kind) for name, kind in types.items()]
    vars(described)["__signature__"] = inspect.Signature(parameters)
    return described


def _exchange(route: Route) -> dict[str, Any]:
    """The route's responses, and the body of one that takes a file."""
    problem, answer = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}, route.hints["return"]
    responses: dict[int | str, Any] = {
        400: {"description": "Not valid HTTP, or a URL over 64 KiB", "content": problem | {"text/plain": {}}},
        "default": {"description": "A problem document", "content": problem},
    }
    options: dict[str, Any] = {"responses": responses, "response_model": None}
    if answer is type(None):
        options["status_code"] = 204
    elif answer is Download:
        options["response_class"] = StreamingResponse
        responses[200] = {"content": dict.fromkeys(MEDIA_TYPES.values(), _FILE)}
    elif answer is Response:
        options["response_class"] = PlainTextResponse
    else:
        options["response_model"] = answer
    if answer is FitState and route.method == "POST":
        responses[202] = {"model": FitState, "description": "Not finished yet; see Location"}
    if "file" in route.hints:
        content = {"text/csv": _FILE | {"example": route.example}}
        options["openapi_extra"] = {"requestBody": {"required": True, "content": content}}
    return options

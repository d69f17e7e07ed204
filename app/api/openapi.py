"""Writes the OpenAPI document from the table of routes. Clients are generated from it."""

import inspect
from collections.abc import Iterator
from importlib.metadata import version
from itertools import chain
from typing import Any

from fastapi import Response

from app.api.dispatch import MEDIA_TYPES
from app.api.json_schemas import REFERENCE, Use, fields_of, schemas_of
from app.api.problems import MEDIA_TYPE, Problem
from app.api.routes import OPEN, ROUTES, Route
from app.services.exports import Download
from app.services.list_requests import ScenarioList
from app.services.lists import RankedList
from app.services.models import FitState
from app.serving.recommend import ItemList

Json = dict[str, Any]

_TEXT = {"type": "string"}
_BYTES = {"type": "string", "format": "binary"}
_TEXT_OR_NUMBER = {"anyOf": [_TEXT, {"type": "integer"}]}
# The endings of the parameters that name a user, an item or an event, or give a column's name or number.
_OFTEN_NUMBERS = ("user", "item", "id", "_column", "sheet")
_PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": REFERENCE.format(model=Problem.__name__)}}}
_ERRORS = {
    "4XX": {
        "description": "The request was refused",
        "content": _PROBLEM,
    },
    "5XX": {"description": "The service failed, or is unavailable for now", "content": _PROBLEM},
}


def document() -> Json:
    """Describe every route."""
    uses = [use for route in chain(*ROUTES.values()) for use in _json_uses(route)]
    schemas, named = schemas_of([(Problem, "serialization"), *uses])
    _merge_lists(schemas, named)
    paths: dict[str, Json] = {}
    for heading, routes in ROUTES.items():
        for route in routes:
            paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, heading, schemas)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Rankwise",
            "summary": "Imputed ratings, recommendations, neighbours, and what each rank costs.",
            "version": version("rankwise"),
        },
        "paths": paths,
        "components": {
            "schemas": dict(sorted(named.items())),
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"key": []}, {}],
    }


def _json_uses(route: Route) -> Iterator[Use]:
    """The types that a route takes and gives as JSON."""
    if "body" in route.hints:
        yield route.hints["body"], "validation"
    if route.hints["return"] not in (type(None), Download, Response):
        yield route.hints["return"], "serialization"


def _merge_lists(schemas: dict[Use, Json], named: dict[str, Json]) -> None:
    """Describe a list with and without a scenario as one type. From a union of the two, a client could not
    read `recommendation_id` without a cast."""
    merged = named.pop(ScenarioList.__name__)
    plain = named.pop(ItemList.__name__)
    description = "A page of a list. It has `recommendation_id` and `variant` if a `scenario` was named."
    named["RankedList"] = plain | {
        "title": "RankedList",
        "description": description,
        "properties": merged["properties"],
    }
    schemas[RankedList, "serialization"] = {"$ref": REFERENCE.format(model="RankedList")}


def _operation(route: Route, heading: str, schemas: dict[Use, Json]) -> Json:
    name = route.name or route.service.__name__
    operation: Json = {
        "operationId": name,
        "summary": name.replace("_", " ").capitalize(),
        "description": inspect.getdoc(route.service),
        "tags": [heading],
        "parameters": list(_parameters(route)),
        "responses": _successes(route, schemas) | _ERRORS,
    }
    if body := route.hints.get("body"):
        content = {"application/json": {"schema": schemas[body, "validation"]}}
        operation["requestBody"] = {"required": not route.body_is_optional, "content": content}
    if "file" in route.hints:
        operation["requestBody"] = _file_body(route)
    if route.permission is OPEN:
        operation["security"] = []
    return operation


def _parameters(route: Route) -> Iterator[Json]:
    for name in route.pattern.groupindex:
        yield _parameter(name, "path", _TEXT | {"description": "Percent-encoded."}) | {"required": True}
    for name in route.query_ids:
        yield _parameter(name, "query", _TEXT) | {"required": True}
    if query := route.hints.get("query"):
        for name, field in fields_of(query).items():
            yield _parameter(name, "query", field)


def _parameter(name: str, place: str, field: Json) -> Json:
    """A field as it is sent in a URL, where there are no nulls and no objects."""
    schema, parameter = dict(field), dict[str, Any]({"name": name, "in": place})
    if description := schema.pop("description", None):
        parameter["description"] = description
    # A cursor keeps its null, which clients leave out, so that `next_cursor` can be passed back as it is.
    if "anyOf" in schema and name != "cursor":
        choices = [choice for choice in schema.pop("anyOf") if choice != {"type": "null"}]
        schema |= choices[0] if len(choices) == 1 else {"anyOf": choices}
    if schema.get("type") == "object" or "$ref" in schema.get("items", ()):
        schema = _TEXT  # JSON text. With `contentMediaType`, Swagger UI would ask for a file.
    elif schema.get("type") == "array":
        parameter |= {"style": "form", "explode": True}
    elif schema.get("type") == "string" and name.endswith(_OFTEN_NUMBERS):
        schema = _TEXT_OR_NUMBER
    return parameter | {"schema": schema}


def _file_body(route: Route) -> Json:
    return {
        "required": True,
        "description": "The file itself, not a form. Its format is read from its content.",
        "content": {
            "application/octet-stream": {"schema": _BYTES},
            "text/csv": {"schema": _TEXT, "example": route.example},
            "*/*": {},  # openapi-typescript takes binary for a string, and would refuse a File
        },
    }


def _successes(route: Route, schemas: dict[Use, Json]) -> Json:
    answer = route.hints["return"]
    if answer is type(None):
        return {"204": {"description": "Done"}}
    if answer is Download:
        return {
            "200": {
                "description": "The file",
                "content": {kind: {"schema": _BYTES} for kind in MEDIA_TYPES.values()},
            }
        }
    if answer is Response:
        return {"200": {"description": "The answer", "content": {"text/plain": {"schema": _TEXT}}}}
    content = {"application/json": {"schema": schemas[answer, "serialization"]}}
    responses: Json = {"200": {"description": "The answer", "content": content}}
    if answer is FitState and route.method == "POST":
        location = {"Location": {"description": "Where to poll.", "schema": _TEXT}}
        responses["202"] = {"description": "Not finished yet", "headers": location, "content": content}
    return responses

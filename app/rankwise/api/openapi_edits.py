"""Edits the OpenAPI document that FastAPI writes, wherever a client generator would misread it."""

import json
from typing import Any

from rankwise.api.problems import MEDIA_TYPE, Problem
from rankwise.services.list_requests import ScenarioList
from rankwise.serving.recommend import ItemList

Json = dict[str, Any]

_TEXT = {"type": "string"}
_TEXT_OR_NUMBER = {"anyOf": [_TEXT, {"type": "integer"}]}
# The endings of the parameters that name a user, an item or an event, or give a column's name or number.
_OFTEN_NUMBERS = ("user", "item", "id", "_column", "sheet")
_ERRORS = {"4XX": "The request was refused", "5XX": "The service failed, or is unavailable for now"}


def for_clients(written: Json) -> Json:
    """The document from which clients are generated."""
    # A type that differs in answers comes as X-Input and X-Output, which are not identifiers.
    text = json.dumps(written).replace('-Input"', '"').replace('-Output"', 'Answer"')
    document: Json = json.loads(text)

    schemas = document["components"]["schemas"]
    _replace_error_schemas(schemas)
    _merge_list_schemas(schemas)
    for name, schema in schemas.items():
        _edit_schema(name, schema)
    for path in document["paths"].values():
        for operation in path.values():
            _edit_operation(operation)

    document["components"]["schemas"] = dict(sorted(schemas.items()))
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}, {}]
    return document


def _reference(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _replace_error_schemas(schemas: Json) -> None:
    """Every error is a problem document, and none has FastAPI's own form."""
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    schemas[Problem.__name__] = Problem.model_json_schema(mode="serialization")


def _merge_list_schemas(schemas: Json) -> None:
    """Describe a list with and without a scenario as one type. From a union of the two, a client could not
    read `recommendation_id` without a cast."""
    merged = schemas.pop(ItemList.__name__)
    merged["properties"] = schemas.pop(ScenarioList.__name__)["properties"]
    merged["description"] = (
        "A page of a list. It has `recommendation_id` and `variant` if a `scenario` was named."
    )
    schemas["RankedList"] = merged


def _edit_schema(name: str, schema: Json) -> None:
    schema["title"] = name
    for field_name, field in schema.get("properties", {}).items():
        _edit_field(field, is_required=field_name in schema.get("required", ()))


def _edit_field(field: Json, *, is_required: bool) -> None:
    # Generators would name a type after each field's title.
    field.pop("title", None)

    # Some take `default` to mean required. Others send its value, which would override a scenario's option
    # or a stored setting. So it is told in words.
    default = field.pop("default", None)
    if not is_required and default not in (None, "", [], {}):
        told = f"Default: `{json.dumps(default)}`."
        field["description"] = f"{field.get('description', '')} {told}".lstrip()

    # Few know `prefixItems`, so a tuple of one type becomes an array of that length.
    for choice in field.get("anyOf", [field]):
        parts = choice.get("prefixItems")
        if parts and all(part == parts[0] for part in parts):
            choice["items"] = choice.pop("prefixItems")[0]


def _edit_operation(operation: Json) -> None:
    operation["summary"] = operation["summary"].capitalize()

    parameters = operation.setdefault("parameters", [])
    parameters.sort(key=lambda parameter: not parameter["required"])
    for parameter in parameters:
        _edit_parameter(parameter)

    body = operation.get("requestBody")
    if body and "application/json" in body["content"]:
        body.setdefault("required", False)
        _edit_field(body["content"]["application/json"]["schema"], is_required=True)
    _edit_responses(operation["responses"])


def _edit_parameter(parameter: Json) -> None:
    """Describe a field as it is sent in a URL, where there are no nulls and no objects."""
    name = parameter["name"]
    schema = parameter["schema"]
    _edit_field(schema, is_required=parameter["required"])
    if "description" in schema:
        parameter["description"] = schema.pop("description")
    if parameter["in"] == "path":
        parameter["description"] = "Percent-encoded."
    if not parameter["required"]:
        del parameter["required"]

    # A cursor keeps its null, which clients leave out, so that `next_cursor` can be passed back as it is.
    if "anyOf" in schema and name != "cursor":
        choices = [choice for choice in schema.pop("anyOf") if choice != {"type": "null"}]
        schema |= choices[0] if len(choices) == 1 else {"anyOf": choices}

    if schema.get("type") == "object" or "$ref" in schema.get("items", ()):
        parameter["schema"] = _TEXT  # JSON text. With `contentMediaType`, Swagger UI would ask for a file.
    elif schema.get("type") == "array":
        parameter |= {"style": "form", "explode": True}
    elif parameter["in"] == "path" or schema.get("type") == "string":
        if name.endswith(_OFTEN_NUMBERS):
            parameter["schema"] = _TEXT_OR_NUMBER
        elif parameter["in"] == "path":
            parameter["schema"] = _TEXT


def _edit_responses(responses: Json) -> None:
    responses.pop("422", None)
    for status, response in responses.items():
        if response["description"] == "Successful Response":
            response["description"] = "Done" if status == "204" else "The answer"
        content = response.get("content", {}).get("application/json")
        if content and _reference(ScenarioList.__name__) in content["schema"].get("anyOf", ()):
            content["schema"] = _reference("RankedList")

    problem = {MEDIA_TYPE: {"schema": _reference(Problem.__name__)}}
    for status, description in _ERRORS.items():
        responses[status] = {"description": description, "content": problem}

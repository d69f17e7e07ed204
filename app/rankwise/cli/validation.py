"""Checks what was typed against the API's own schemas, and names mistakes by their option."""

from typing import Any, TypeVar, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError

from rankwise.dataset_settings import DatasetSettings
from rankwise.errors import Invalid
from rankwise.schemas import Id

Schema = TypeVar("Schema", bound=BaseModel)

# Fields that are not typed as --their-name.
_TYPED_AS = {
    "users": "USER",
    "user": "USER",
    "item": "ITEM",
    "candidates": "--candidate",
    "ratings": "--rated",
}


def validated(schema: type[Schema], **values: Any) -> Schema:
    """A schema filled from typed options. None stands for an option left out. Text is read as a number
    where the schema wants one."""
    given = {name: value for name, value in values.items() if value is not None}
    for name, field_info in schema.model_fields.items():
        if name in given and get_origin(field_info.annotation) is dict:  # typed as NAME=VALUE
            given[name] = dict(pair.rpartition("=")[::2] for pair in given[name])
        if schema is DatasetSettings and given.get(name) == "null":  # elsewhere it could be somebody's id
            given[name] = None
    try:
        return schema.model_validate(given, strict=False)
    except ValidationError as error:
        field = str(next(iter(error.errors()[0]["loc"]), ""))
        raise _refusal(error, field and _TYPED_AS.get(field, f"--{field.replace('_', '-')}")) from None


def checked_id(value: str, typed_as: str = "DATASET") -> str:
    """A typed id, if it is a valid one."""
    try:
        return TypeAdapter(Id).validate_python(value)
    except ValidationError as error:
        raise _refusal(error, typed_as) from None


def _refusal(error: ValidationError, place: str) -> Invalid:
    mistake = error.errors()[0]
    reason = mistake["msg"].removeprefix("Value error, ")
    if mistake["type"] == "extra_forbidden":
        reason = "does not apply to this kind of file; see --items"
    return Invalid("invalid_request", f"{place}: {reason}" if place else reason)

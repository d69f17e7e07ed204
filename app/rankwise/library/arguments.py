"""Checks keyword arguments against the API's own schemas."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from rankwise.dataset_settings import DatasetSettings
from rankwise.errors import Invalid
from rankwise.transfer.files.options import ReadOptions

Schema = TypeVar("Schema", bound=BaseModel)


def checked(schema: type[Schema], arguments: Mapping[str, Any]) -> Schema:
    """A schema filled from keyword arguments. Raises Invalid, naming the argument at fault."""
    try:
        return schema.model_validate(arguments)
    except ValidationError as error:
        mistake = error.errors()[0]
        place = ".".join(map(str, mistake["loc"]))
        reason = mistake["msg"].removeprefix("Value error, ")
        if mistake["type"] == "extra_forbidden":
            reason = "there is no such option"
        raise Invalid("invalid_request", f"{place}: {reason}" if place else reason) from None


def settings_and_options(arguments: Mapping[str, Any]) -> tuple[DatasetSettings, ReadOptions]:
    """The dataset's settings among some arguments, and the options that say how to read its frame."""
    options = {name: value for name, value in arguments.items() if name in ReadOptions.model_fields}
    settings = {name: value for name, value in arguments.items() if name not in options}
    if settings.get("retain_days") is not None:
        raise Invalid("invalid_request", "retain_days: nothing is stored, so filter the frame instead")
    return checked(DatasetSettings, settings), checked(ReadOptions, options)

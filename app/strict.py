"""The base of every schema that checks outside input."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

MAX_FIELDS = 100


def few_fields(value: Any) -> Any:
    """Each unknown field would become an error of its own, and a million of those take seconds."""
    if isinstance(value, dict) and len(value) > MAX_FIELDS:
        raise ValueError("there are far more fields than this takes")
    return value


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    _few_fields = model_validator(mode="before")(staticmethod(few_fields))

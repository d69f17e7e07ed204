"""The bases of schemas."""

from dataclasses import dataclass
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


@dataclass
class Answer:
    """For the busiest routes, which cannot afford to validate what they send."""

    __pydantic_config__ = ConfigDict(use_attribute_docstrings=True)

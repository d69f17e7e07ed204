"""The bases of requests and answers, and the field types that they share."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, dataclass_transform

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import CoreSchema, PydanticKnownError, core_schema

from rankwise import timestamps
from rankwise.limits import (
    CONTROL_CHARACTERS,
    MAX_BATCH,
    MAX_CLOCK_SKEW_SECONDS,
    MAX_ID_LENGTH,
    MAX_MAGNITUDE,
    MAX_TAGS,
)
from rankwise.timestamps import SECOND

MAX_FIELDS = 100
ID_RULE = (
    f"an id is a whole number, or 1 to {MAX_ID_LENGTH} characters with no control character and not . or .."
)
_FIRST_SECOND, _LAST_SECOND = -62_135_510_400, 253_402_214_400  # a day inside the years 1 to 9999


def few_fields(value: Any) -> Any:
    """Refuse an object with countless fields. Each unknown field would become an error of its own, and a
    million of those take seconds."""
    if isinstance(value, dict) and len(value) > MAX_FIELDS:
        raise ValueError("there are far more fields than this takes")
    return value


class Schema(BaseModel):
    """The base of what a request sends. Unknown fields are errors."""

    model_config = ConfigDict(
        extra="forbid", use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )

    @model_validator(mode="before")
    @classmethod
    def _small_object(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return few_fields(value)
        if isinstance(value, cls):
            return value
        # FastAPI would try to read the fields from its attributes, and say so in the error.
        raise PydanticKnownError("model_type", {"class_name": cls.__name__})


@dataclass_transform()
class Answer:
    """The base of what is sent back. Each is a plain dataclass, since validating our own answers would only
    cost time."""

    __pydantic_config__ = ConfigDict(
        use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )

    def __init_subclass__(cls) -> None:
        dataclass(cls)


def _id_schema(*_: object) -> CoreSchema:
    """Checked wholly inside pydantic's core, since one request may hold 20,000 ids."""
    plain = CONTROL_CHARACTERS.replace("[", "[^", 1)
    no_dot = plain.replace("]", ".]")
    pattern = rf"^(\.?{no_dot}|\.\.{plain}){plain}*$"  # neither . nor ..
    return core_schema.union_schema(
        [
            core_schema.str_schema(strict=True, max_length=MAX_ID_LENGTH, pattern=pattern),
            core_schema.no_info_after_validator_function(str, core_schema.int_schema(strict=True)),
        ],
        mode="left_to_right",
        custom_error_type="invalid_id",
        custom_error_message=ID_RULE,
        serialization=core_schema.simple_ser_schema("str"),
    )


def _moment(value: Any) -> int:
    microseconds = None
    if type(value) in (int, float):
        microseconds = round(min(max(value, 2 * _FIRST_SECOND), 2 * _LAST_SECOND) * SECOND)
    elif isinstance(value, str) and (moment := datetime.fromisoformat(value.upper())).tzinfo:
        microseconds = timestamps.from_datetime(moment)
    if microseconds is None or not _FIRST_SECOND * SECOND <= microseconds <= _LAST_SECOND * SECOND:
        raise ValueError(
            "give epoch seconds (not milliseconds), or a time with a zone, like 2026-05-01T12:00:00Z"
        )
    return microseconds


def _bound(value: Any) -> int:
    """A time as typed in a query or a command, where a date stands for its first moment in UTC."""
    text = str(value).strip()
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        return _moment(f"{text}T00:00:00Z")
    if re.fullmatch(r"0|\d{9,}(\.\d+)?", text):  # A shorter number is more likely 2026 or 20260501.
        return _moment(float(text))
    try:
        return _moment(
            re.sub(r"(:\d\d(?:\.\d+)?) (\d\d(?::?\d\d)?)$", r"\1+\2", text)
        )  # A URL's + is a space.
    except ValueError:
        raise ValueError(
            "give a date like 2026-05-01, a time with a zone like 2026-05-01T12:00:00Z, or epoch seconds"
        ) from None


def _not_future(timestamp: int) -> int:
    if timestamp > timestamps.now() + MAX_CLOCK_SKEW_SECONDS * SECOND:
        raise ValueError("the timestamp is in the future")
    return timestamp


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


def one_or_many(schema: Any) -> BeforeValidator:
    """Lets a list of `schema` be sent as a single object too."""
    return BeforeValidator(_listed, json_schema_input_type=schema | list[schema])


Id = Annotated[
    str,
    GetPydanticSchema(_id_schema),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "integer"}]}, mode="validation"),
    WithJsonSchema({"type": "string"}, mode="serialization"),
]
Ids = Annotated[list[Id], Field(max_length=MAX_BATCH, fail_fast=True)]
Tags = Annotated[list[Id], Field(max_length=MAX_TAGS)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
Moment = Annotated[int, PlainValidator(_moment, json_schema_input_type=datetime | float)]
PastMoment = Annotated[Moment, AfterValidator(_not_future)]
Bound = Annotated[int, PlainValidator(_bound, json_schema_input_type=str)]
"""The start or the end of a period."""

"""The field types that routes share."""

from datetime import datetime
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetPydanticSchema,
    PlainValidator,
    TypeAdapter,
    WithJsonSchema,
)
from pydantic_core import CoreSchema, core_schema

from app import timestamps
from app.limits import CONTROL_CHARACTERS, MAX_BATCH, MAX_CLOCK_SKEW_SECONDS, MAX_ID_LENGTH
from app.strict import Schema
from app.timestamps import SECOND

_ID_RULE = (
    f"an id is a whole number, or 1 to {MAX_ID_LENGTH} characters with no control character and not . or .."
)
_FIRST_SECOND, _LAST_SECOND = -62_135_510_400, 253_402_214_400  # a day inside the years 1 to 9999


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
        custom_error_message=_ID_RULE,
        serialization=core_schema.simple_ser_schema("str"),
    )


def _path_id(segment: str) -> str:
    return _ID.validate_python(unquote(segment, errors="strict"))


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


def _not_future(timestamp: int) -> int:
    if timestamp > timestamps.now() + MAX_CLOCK_SKEW_SECONDS * SECOND:
        raise ValueError("the timestamp is in the future")
    return timestamp


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


def one_or_many(schema: Any) -> BeforeValidator:
    return BeforeValidator(_listed, json_schema_input_type=schema | list[schema])


Id = Annotated[str, GetPydanticSchema(_id_schema), WithJsonSchema({"type": ["string", "integer"]})]
_ID: TypeAdapter[str] = TypeAdapter(Id)
Ids = Annotated[list[Id], Field(max_length=MAX_BATCH, fail_fast=True)]
PathId = Annotated[str, Path(description="Percent-encoded."), AfterValidator(_path_id)]
Moment = Annotated[int, PlainValidator(_moment, json_schema_input_type=datetime | float)]
PastMoment = Annotated[Moment, AfterValidator(_not_future)]


class Paged(Schema):
    limit: int | None = Field(default=None, ge=1, le=MAX_BATCH, description="The default is 10.")
    cursor: str | None = Field(default=None, description="The `next_cursor` of the page before.")

    @property
    def page_size(self) -> int:
        return self.limit or 10

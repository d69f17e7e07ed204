"""JSON Schemas of requests and answers, in the form from which generators make a good client."""

import json
from collections.abc import Iterable
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import core_schema

REFERENCE = "#/components/schemas/{model}"

Use = tuple[Any, JsonSchemaMode]
"""A type, with `validation` where a request sends it and `serialization` where an answer does."""


def schemas_of(uses: Iterable[Use]) -> tuple[dict[Use, JsonSchemaValue], dict[str, JsonSchemaValue]]:
    """The schema of each use, and by name the schemas that they refer to."""
    inputs = [(kind, mode, TypeAdapter(kind)) for kind, mode in dict.fromkeys(uses)]
    schemas, named = TypeAdapter.json_schemas(inputs, ref_template=REFERENCE, schema_generator=_ForClients)
    # A type that differs in answers comes as X-Input and X-Output, which are not identifiers.
    text = json.dumps([list(schemas.values()), named["$defs"]])
    renamed, definitions = json.loads(text.replace('-Input"', '"').replace('-Output"', 'Answer"'))
    return dict(zip(schemas, renamed, strict=True)), {
        name: each | {"title": name} for name, each in definitions.items()
    }


def fields_of(query: Any) -> dict[str, JsonSchemaValue]:
    """The schema of each field of a query."""
    schema = TypeAdapter(query).json_schema(ref_template=REFERENCE, schema_generator=_ForClients)
    return dict(schema["properties"])


class _ForClients(GenerateJsonSchema):
    """Pydantic's schemas, changed where generators would misread them."""

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """A field without the keyword `default`. Some generators take it to mean required. Others send its
        value, which would override a scenario's option or a stored setting."""
        described = super().default_schema(schema)
        default = described.pop("default", None)
        if self.mode == "validation" and default not in (None, "", [], {}):
            described["x-default"] = default
        return described

    def field_is_required(self, field: Any, total: bool) -> bool:
        """Whether a field is always there. An answer sends even those that have a default."""
        if self.mode == "serialization" and field["type"] != "typed-dict-field":
            return True
        return super().field_is_required(field, total)

    def field_title_should_be_set(self, schema: Any) -> bool:
        """Never, since generators would name a type after each field's title."""
        return False

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        """Any schema, with its default told in words once its description is known."""
        described = super().generate_inner(schema)
        if schema["type"] in ("model-field", "dataclass-field"):
            _tell_default(described)
        return described

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        """A tuple of one type as an array of that length, since few generators know `prefixItems`."""
        described = super().tuple_schema(schema)
        if (parts := described.get("prefixItems")) and all(part == parts[0] for part in parts):
            described["items"] = described.pop("prefixItems")[0]
        return described


def _tell_default(field: JsonSchemaValue) -> None:
    if "x-default" in field:
        told = f"Default: `{json.dumps(field.pop('x-default'))}`."
        field["description"] = f"{field.get('description', '')} {told}".lstrip()

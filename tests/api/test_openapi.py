"""What client generators need of the OpenAPI document, on every route."""

import json
import re

import pytest

from rankwise.api.application import openapi_document


@pytest.fixture(scope="module")
def document():
    return openapi_document()


@pytest.fixture(scope="module")
def operations(document):
    return [operation for path in document["paths"].values() for operation in path.values()]


def referred_to(part):
    return set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(part)))


def test_schemas_have_plain_names_and_all_are_used(document):
    names = document["components"]["schemas"].keys()
    assert [name for name in names if not re.fullmatch(r"[A-Z][A-Za-z]+", name)] == []
    assert referred_to(document) == names


def test_defaults_are_told_in_words_only(document):
    assert not re.search(r'"(x-)?default":', json.dumps(document))
    expires_in = document["components"]["schemas"]["TokenRequest"]["properties"]["expires_in"]
    assert expires_in["description"].endswith("Default: `3600`.")


def test_every_error_is_a_problem(operations):
    problem = {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for operation in operations:
        errors = {status: each["content"] for status, each in operation["responses"].items() if status >= "3"}
        assert errors == {"4XX": problem, "5XX": problem}


def test_only_fields_that_must_be_asked_for_are_optional_in_answers(document, operations):
    schemas, answers = document["components"]["schemas"], referred_to([op["responses"] for op in operations])
    while more := referred_to([schemas[name] for name in answers]) - answers:
        answers |= more
    partial = {name for name in answers if set(schemas[name]["properties"]) != set(schemas[name]["required"])}
    assert partial == {"RankedList", "ListedItem", "PageRow", "PreviewedItem"}


def test_a_url_holds_only_plain_values_and_repeated_ones(operations):
    for parameter in (parameter for operation in operations for parameter in operation["parameters"]):
        schema = parameter["schema"]
        if schema.get("type") == "array":
            assert parameter["explode"]
            schema = schema["items"]
        types = {choice.get("type") for choice in schema.get("anyOf", [schema])}
        assert types <= {"string", "integer", "number", "boolean"} or parameter["name"] == "cursor", parameter

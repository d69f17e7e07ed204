"""The route class of the busy routes: those that a site calls for each page that it shows."""

import inspect
from collections.abc import Callable
from typing import Any, get_args, get_origin, get_type_hints

import orjson
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python
from starlette.types import Receive, Scope, Send

from rankwise.api import bodies, problems
from rankwise.api.routing import AdmittedRoute


class FastRoute(AdmittedRoute):
    """A route that calls its function directly, since FastAPI's solving of dependencies and checking of the
    answer would cost about as much as a list does.

    The function must be async, and take only `call`, the path's ids, a `query` model and a required `body`.
    Its answer is sent as JSON with the status 200.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        super().__init__(path, endpoint, **options)
        types = get_type_hints(endpoint, include_extras=True)
        del types["call"], types["return"]
        others = types.keys() - {"query", "body", *self.param_convertors}
        if others or len(self.dependant.dependencies) > 1 or not inspect.iscoroutinefunction(endpoint):
            raise TypeError(f"{self.name} needs more than a FastRoute does. Make it an AdmittedRoute")

        query_model = get_type_hints(endpoint).get("query")
        self._query = _QueryModel(query_model) if query_model else None
        self._validators = {name: TypeAdapter(kind).validator for name, kind in types.items()}
        self.app = self._answer

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = await self.admit(scope)
        arguments = self._read_url(scope)
        if self.body_field:
            body = await bodies.read_json(scope, receive, call)
            arguments["body"] = self._validated("body", body, place=("body",))

        answer = await self.endpoint(call=call, **arguments)

        content = orjson.dumps(answer, default=to_jsonable_python, option=orjson.OPT_UTC_Z)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(content))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": content})

    def _read_url(self, scope: Scope) -> dict[str, Any]:
        """The function's arguments that come from the query and the path."""
        arguments = {}
        sent = self.read_query(scope)
        if self._query and sent:
            arguments["query"] = self._validated("query", self._query.fields_from(sent), place=("query",))
        elif self._query:
            arguments["query"] = self._query.defaults
        for name, value in scope["path_params"].items():
            arguments[name] = self._validated(name, value, place=("path", name))
        return arguments

    def _validated(self, parameter: str, value: Any, place: tuple[str, ...]) -> Any:
        try:
            return self._validators[parameter].validate_python(value)
        except ValidationError as error:
            mistakes = [{**mistake, "loc": (*place, *mistake["loc"])} for mistake in error.errors()]
            raise problems.malformed(mistakes) from None


class _QueryModel:
    """What is worked out once about the model of a route's query."""

    def __init__(self, model: type[BaseModel]) -> None:
        self.defaults = model()
        self._lists = {name for name, field in model.model_fields.items() if _is_list(field.annotation)}

    def fields_from(self, sent: dict[str, list[str]]) -> dict[str, Any]:
        """A list takes every value of a repeated parameter, and any other field the last."""
        return {name: values if name in self._lists else values[-1] for name, values in sent.items()}


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))

"""Builds a handler's arguments without FastAPI's dependency solver, from the same annotations."""

from typing import Any, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import State

from app.api import problems
from app.api.routing import Screened, StrictRoute


class Arguments:
    """Parameters go by name: the path's, `query` or `options`, `body`, and those of context.py."""

    def __init__(self, route: StrictRoute, state: State) -> None:
        hints = get_type_hints(route.endpoint, include_extras=True)
        self.query = next((name for name in ("query", "options") if name in hints), None)
        self._wants_caller = "caller" in hints
        self._given: dict[str, Any] = {n: getattr(state, n) for n in ("reader", "poster") if n in hints}
        places = dict.fromkeys(route.param_convertors, "path") | ({"body": "body"} if "body" in hints else {})
        if self.query:
            places[self.query], options = "query", get_args(hints[self.query])[0]
            self._given[self.query] = options()  # for a request with no query string
            self._repeated = {n for n, field in options.model_fields.items() if _is_list(field.annotation)}
        self._inputs = [(name, place, TypeAdapter(hints[name]).validator) for name, place in places.items()]

    def of(self, path: dict[str, str], screened: Screened) -> dict[str, Any]:
        arguments = self._given.copy()
        for name, place, validator in self._inputs:
            try:
                if place == "path":
                    arguments[name] = validator.validate_python(path[name])
                elif place == "body":
                    arguments[name] = validator.validate_python(screened.parsed)
                elif screened.query:
                    arguments[name] = validator.validate_python(self._fields(screened.query))
            except ValidationError as error:
                within = (place, name) if place == "path" else (place,)
                raise problems.malformed(error.errors(), within) from None
        if self._wants_caller:
            arguments["caller"] = screened.caller
        return arguments

    def _fields(self, query: dict[str, list[str]]) -> dict[str, str | list[str]]:
        return {name: values if name in self._repeated else values[-1] for name, values in query.items()}


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))

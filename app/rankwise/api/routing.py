"""What every route of the API does before FastAPI calls its function."""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar, get_type_hints
from urllib.parse import parse_qsl, unquote

from fastapi import Request, Response
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi.routing import APIRoute
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from starlette.routing import Match
from starlette.types import Scope

from rankwise.api import bodies
from rankwise.api.access import Gate, Permission
from rankwise.errors import Invalid
from rankwise.schemas import ID_RULE
from rankwise.services.call import Call

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

DATASET = "/v1/datasets/{dataset}"
_NO_MATCH: tuple[Match, Scope] = (Match.NONE, {})
# No id holds a control character, so one that has this is refused when it is validated.
_NOT_IN_ANY_ID = "\x01"


class AdmittedRoute(APIRoute):
    """A route that admits its caller first. FastAPI alone would read the body before any dependency ran.

    The route's function says who may call it, by a parameter with one of the types in `access.py`. Without
    one, the route cannot be declared.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        if options.get("status_code") == 204:
            options["response_class"] = Response  # FastAPI's default would call the empty answer JSON
        super().__init__(path, endpoint, **options)
        self.operation_id = self.name  # generated clients name their methods after it
        self._ending = self.path.rpartition("}")[2]
        self.permission = self._declared_permission()
        query_fields = self._declared_query_fields()
        self._query_names = set(query_fields)
        self._query_ids = [name for name, field in query_fields.items() if field.is_required()]
        self.app = AsyncExitStackMiddleware(self.app)  # FastAPI's handler needs it, and a FastRoute does not

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """As FastAPI matches, after a cheaper test that rules out most other routes' paths."""
        if not scope["path"].endswith(self._ending):
            return _NO_MATCH
        return super().matches(scope)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        """FastAPI's handler, behind the admission of the caller and the limits on a body."""
        validate_and_answer = super().get_route_handler()

        async def handle(request: Request) -> Response:
            call = await self.admit(request.scope)
            request.state.call = call
            self.read_query(request.scope)
            if self.body_field:
                is_required = self.body_field.field_info.is_required()
                request = await bodies.with_json(request, call, is_required=is_required)
            return await validate_and_answer(request)

        return handle

    async def admit(self, scope: Scope) -> Call:
        """Decode the ids in the path, and check that the caller may use this route on them."""
        ids = scope["path_params"]
        for name, segment in ids.items():
            if "%" in segment:
                ids[name] = _decoded(segment)

        gate: Gate = scope["app"].state.gate
        call = await gate.admit(scope, ids.get("dataset"), ids.get("user"), self.permission)
        call.checks_only = scope["method"] == "HEAD"
        return call

    def read_query(self, scope: Scope) -> dict[str, list[str]]:
        """The values of each query parameter. An unknown one is refused, so that no typo is ignored, and so
        is a missing id."""
        if not scope["query_string"] and not self._query_ids:
            return {}
        sent: dict[str, list[str]] = {}
        for name, value in parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True):
            sent.setdefault(name, []).append(value)

        unknown = sent.keys() - self._query_names
        if unknown:
            choices = ", ".join(sorted(self._query_names)) or "none"
            detail = f"There is no query parameter {min(unknown)!r}. This route takes {choices}."
            raise Invalid("unknown_parameter", detail)
        for name in self._query_ids:
            if name not in sent:
                raise Invalid("invalid_request", f"query.{name}: {ID_RULE}")
        return sent

    def _declared_permission(self) -> Permission:
        dependencies = [dependency.call for dependency in self.dependant.dependencies]
        permissions = [dependency for dependency in dependencies if isinstance(dependency, Permission)]
        if len(permissions) != 1:
            raise TypeError(f"{self.name} must say who may call it, by one parameter such as `call: ReadKey`")
        return permissions[0]

    def _declared_query_fields(self) -> dict[str, FieldInfo]:
        types = get_type_hints(self.endpoint)
        fields: dict[str, FieldInfo] = {}
        for parameter in self.dependant.query_params:
            kind = types[parameter.name]
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                fields.update({field.alias or name: field for name, field in kind.model_fields.items()})
            else:
                fields[parameter.name] = parameter.field_info
        return fields


async def in_thread(
    service: Callable[Concatenate[Call, Arguments], Result],
    call: Call,
    *args: Arguments.args,
    **kwargs: Arguments.kwargs,
) -> Result:
    """Call a service that blocks. It waits for one of its caller's few threads, so that no caller can take
    them all. That is why no route's function is a plain `def`, which FastAPI would give any thread."""
    return await call.run(partial(service, call, *args, **kwargs))


def _decoded(segment: str) -> str:
    """An id from a path. A NUL, or bytes that are not UTF-8, would fail the query that other requests share,
    so they are replaced."""
    try:
        return unquote(segment, errors="strict").replace("\0", _NOT_IN_ANY_ID)
    except UnicodeDecodeError:
        return _NOT_IN_ANY_ID

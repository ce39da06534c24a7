"""What every endpoint needs: reading a request, and answering with JSON or with a clear refusal."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

from pydantic import ValidationError
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rayfix.errors import RayfixError
from rayfix.site.steps import HasDependents
from rayfix.site.store import Conflict
from rayfix.web.guard import Audience, default_audience

BODY_BYTES = 30 * 2**20


@dataclass(frozen=True)
class Endpoint:
    """One request of the API. The server's routes, the guard and the OpenAPI document are all made from these.

    The handler runs in a worker thread, and returns a Response or what JSON can hold. It gets those that it names of
    `station`, `request`, `content` (the body's bytes), and `query` and `body`, each parsed by its annotation.
    """

    method: str
    path: str
    handler: Callable[..., object]
    answer: Any
    """Its shape if it is JSON, or else its media type."""
    open_to: Audience | None = None
    statuses: tuple[int, ...] = (200,)
    most_bytes: int = BODY_BYTES

    @property
    def audience(self) -> Audience:
        return self.open_to or default_audience(self.method)

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return {name: hint for name, hint in get_type_hints(self.handler).items() if name != "return"}

    def route(self) -> Route:
        async def endpoint(request: Request) -> Response:
            return await run_in_threadpool(self._respond, request, await _read_body(request, self.most_bytes))

        return Route(self.path, endpoint, methods=[self.method])

    def _respond(self, request: Request, content: bytes) -> Response:
        given = {"station": request.app.state.station, "request": request, "content": content}
        if query := self.parameters.get("query"):
            given["query"] = query.model_validate({k: v for k, v in request.query_params.items() if k != "token"})
        if body := self.parameters.get("body"):
            given["body"] = body.model_validate_json(content or b"{}")
        result = self.handler(**{name: given[name] for name in self.parameters})
        if isinstance(result, Response):
            return result
        return Response(to_json(result, inf_nan_mode="null"), media_type="application/json")


async def _read_body(request: Request, most_bytes: int) -> bytes:
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > most_bytes:
            raise HTTPException(413, f"that is larger than the limit of {most_bytes >> 20} MB")
    return bytes(content)


def refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        keys = [key for key in fault["loc"] if isinstance(key, str) and key != "site"]
        message = fault["msg"].removeprefix("Value error, ")
        return JSONResponse({"error": f"{'.'.join(keys)}: {message}" if keys else message}, 400)
    if isinstance(error, HasDependents):
        return JSONResponse({"error": str(error), "label": error.label, "dependents": error.dependents}, 400)
    return JSONResponse({"error": str(error)}, 409 if isinstance(error, Conflict) else 400)


REFUSALS = dict.fromkeys([HTTPException, ValidationError, RayfixError, OSError], refuse)

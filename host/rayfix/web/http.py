"""What every endpoint needs: reading a request, and answering with JSON or with a clear refusal."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rayfix.errors import RayfixError
from rayfix.site.steps import HasDependents
from rayfix.site.store import Conflict

if TYPE_CHECKING:
    from rayfix.service.station import Station

BODY_BYTES = 30 * 2**20
Shape = TypeVar("Shape", bound=BaseModel)


@dataclass(frozen=True)
class Call:
    request: Request
    content: bytes

    def query(self, shape: type[Shape]) -> Shape:
        return shape.model_validate({key: value for key, value in self.request.query_params.items() if key != "token"})

    def body(self, shape: type[Shape]) -> Shape:
        return shape.model_validate_json(self.content or b"{}")


def route(method: str, path: str, handler: Callable[["Station", Call], object]) -> Route:
    """Handlers are plain functions that run in a worker thread, and return a Response or what JSON can hold."""

    def answer(call: Call) -> Response:
        result = handler(call.request.app.state.station, call)
        if isinstance(result, Response):
            return result
        return Response(to_json(result, inf_nan_mode="null"), media_type="application/json")

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(answer, Call(request, await _read_body(request)))

    return Route(path, endpoint, methods=[method])


async def _read_body(request: Request) -> bytes:
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > BODY_BYTES:
            raise HTTPException(413, f"that is larger than the limit of {BODY_BYTES >> 20} MB")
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

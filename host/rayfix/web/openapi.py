"""The API's OpenAPI document, made from the endpoints' own signatures and docstrings."""

import inspect
import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from rayfix.web.api.answers import Refusal
from rayfix.web.http import Endpoint

_JSON = "application/json"
_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "link": {"type": "apiKey", "in": "query", "name": "token"},
}
_NEEDS = {"anyone": "Needs no token.", "viewer": "Takes either token.", "editor": "Refuses the view token."}


def document(endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    shapes = [Refusal, *(one.answer for one in endpoints), *(one.parameters.get("body") for one in endpoints)]
    described = [shape for shape in dict.fromkeys(shapes) if shape and not isinstance(shape, str)]
    found, shared = TypeAdapter.json_schemas(
        [(shape, "validation", TypeAdapter(shape)) for shape in described], ref_template="#/components/schemas/{model}"
    )
    contents = {shape: {_JSON: {"schema": schema}} for (shape, _), schema in found.items()}
    paths: dict[str, dict[str, Any]] = {}
    for endpoint in endpoints:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint, contents)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "rayfix",
            "version": version("rayfix"),
            "description": "Times are seconds since 1970, UTC. Lengths are metres, and signals dBm.",
        },
        "servers": [{"url": ".."}],  # from this document, so that it holds under a proxy's prefix too
        "security": [{name: []} for name in _SCHEMES],
        "paths": paths,
        "components": {"schemas": shared["$defs"], "securitySchemes": _SCHEMES},
    }


def _operation(endpoint: Endpoint, contents: dict[Any, Any]) -> dict[str, Any]:
    summary, _, details = (inspect.getdoc(endpoint.handler) or "").partition("\n\n")
    answer = {"description": "The answer.", "content": contents.get(endpoint.answer) or {endpoint.answer: {}}}
    refusal = {"description": "A refusal, with its cause.", "content": contents[Refusal]}
    operation: dict[str, Any] = {
        "operationId": re.sub(r"\W", "_", endpoint.method.lower() + endpoint.path.removeprefix("/api")),
        "summary": summary,
        "description": f"{details} {_NEEDS[endpoint.audience]}".strip(),
        "responses": {**{str(status): answer for status in endpoint.statuses}, "4XX": refusal},
    }
    if endpoint.audience == "anyone":
        operation["security"] = []
    if query := endpoint.parameters.get("query"):
        schema = query.model_json_schema()
        operation["parameters"] = [
            {"name": name, "in": "query", "required": name in schema.get("required", ()), "schema": field}
            for name, field in schema["properties"].items()
        ]
    if body := endpoint.parameters.get("body"):
        is_required = any(field.is_required() for field in body.model_fields.values())
        operation["requestBody"] = {"required": is_required, "content": contents[body]}
    if "content" in endpoint.parameters:
        operation["requestBody"] = {"required": True, "content": {"application/octet-stream": {}}}
    return operation

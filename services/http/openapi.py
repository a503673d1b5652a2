"""The OpenAPI document, generated from the routes' types."""

import json
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from services.http.auth import get_required_permission
from services.http.problems import MEDIA_TYPE
from services.http.schemas import ProblemDocument

#: Class names that differ from their component names, on which generated clients depend.
COMPONENT_NAMES = {
    "BatchPredictions": "BatchAnswers",
    "FeatureAttribution": "Reason",
    "IngestResponse": "Receipt",
    "PredictionResponse": "Suggestion",
    "StoredCorrection": "KeptCorrection",
    "UserVenuePair": "PairOfIds",
}

_REFERENCE = "#/components/schemas/{model}"
_ERROR_DESCRIPTIONS = {
    "4XX": "The request was rejected; `detail` says why. 429 means that the queue is full.",
    "503": "Kafka or Redis is unavailable, or no model is published yet. Try again.",
}


def describe_body(body_type: Any) -> dict[str, Any]:
    """Return `openapi_extra` for a route that parses its own body, off the event loop."""
    schema = TypeAdapter(body_type).json_schema(ref_template=_REFERENCE, by_alias=False)
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def build_document(api: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=api.title, version=api.version, summary=api.summary, routes=api.routes
    )
    components = document["components"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schemas = components["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    schemas["Problem"] = TypeAdapter(ProblemDocument).json_schema()
    problem = {MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            for content in operation.get("requestBody", {}).get("content", {}).values():
                schemas.update(content["schema"].pop("$defs", {}))
            operation["responses"].pop("422", None)
            for code, description in _ERROR_DESCRIPTIONS.items():
                operation["responses"][code] = {"description": description, "content": problem}
            if (permission := get_required_permission(method.upper(), path)) != "none":
                # The empty alternative describes a service on loopback without a token.
                operation["security"] = [{"token": [permission]}, {}]
    return _rename_components(document)


def _rename_components(document: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(document)
    for class_name, name in COMPONENT_NAMES.items():
        # The key, the title and every reference.
        text = text.replace(f'"{class_name}"', f'"{name}"').replace(f'/{class_name}"', f'/{name}"')
    return dict(json.loads(text))

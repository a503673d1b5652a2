"""JSON responses. Routes return them directly, so `response_model` only feeds OpenAPI."""

import orjson
from starlette.responses import Response


def json_response(content: object, status: int = 200) -> Response:
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)
    return Response(body, status, media_type="application/json")

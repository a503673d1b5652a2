"""Avro and JSON Schema values in Confluent's wire format, converted to plain JSON.

A value is the magic byte, a big-endian 4-byte schema id, and the payload.
"""

import io
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import Any
from urllib.parse import quote

import fastavro
import httpx
import orjson

from streams.errors import DependencyUnavailableError

MAGIC_BYTE = b"\0"

_HEADER_BYTES = 5
_TIMEOUT = httpx.Timeout(10, connect=3)
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
#: The registry's own error codes for an unknown subject, version and schema. Any other 404
#: comes from a wrong URL or a proxy, and must not send records to the dead letters.
_NOT_FOUND_CODES = (40401, 40402, 40403)

Converter = Callable[[bytes], bytes]


class SchemaRegistry:
    """A client of the registry at `url`, which may include a user and password for basic auth."""

    def __init__(self, url: str) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise ValueError("--schema-registry must be a URL such as http://127.0.0.1:8081")
        self._name = f"the schema registry at {address.netloc.decode()}"
        self._client = httpx.Client(
            base_url=address.copy_with(username=None, password=None),
            auth=(address.username, address.password) if address.username else None,
            timeout=_TIMEOUT,
            trust_env=address.host not in _LOOPBACK_HOSTS,
        )
        self._converters: dict[bytes, Converter] = {}
        self._schema_errors: dict[bytes, str] = {}

    def clear_schema_errors(self) -> None:
        """Request unknown schema ids again, since they may have been registered meanwhile."""
        self._schema_errors.clear()

    def convert_to_json(self, values: Sequence[bytes]) -> tuple[list[bytes], dict[int, str]]:
        """Return `values` as JSON, and the reason for each index that could not be converted.

        Those, and values that are not in the wire format, are returned unchanged. Raises
        DependencyUnavailableError if a schema is needed and the registry does not supply it.
        """
        converted, errors = list(values), {}
        for index, value in enumerate(values):
            if not value.startswith(MAGIC_BYTE):
                continue
            header = value[:_HEADER_BYTES]
            if header not in self._converters and header not in self._schema_errors:
                try:
                    self._converters[header] = self._build_converter(header)
                except ValueError as error:
                    self._schema_errors[header] = str(error)
            try:
                converted[index] = self._converters[header](value[_HEADER_BYTES:])
            except Exception:  # fastavro raises many unrelated types for a malformed payload
                mismatch = f"does not match Avro schema {int.from_bytes(header)}"
                errors[index] = self._schema_errors.get(header, mismatch)
        return converted, errors

    def _build_converter(self, header: bytes) -> Converter:
        if len(header) < _HEADER_BYTES:
            raise ValueError("shorter than the header of Confluent's wire format")
        schema_id = int.from_bytes(header)
        entry = self._fetch_entry(f"schemas/ids/{schema_id}", f"schema {schema_id}")
        schema_type = entry.get("schemaType") or "AVRO"
        if schema_type == "JSON":
            return bytes
        if schema_type != "AVRO":
            raise ValueError(f"schema {schema_id} is {schema_type}, not Avro or JSON Schema")
        return partial(_convert_avro, self._parse_avro_schema(entry, {}, set()))

    def _parse_avro_schema(
        self, entry: dict[str, Any], named_schemas: dict[str, Any], visited_paths: set[str]
    ) -> Any:
        for reference in entry.get("references") or []:
            path = f"subjects/{quote(reference['subject'], '')}/versions/{reference['version']}"
            if path not in visited_paths:
                visited_paths.add(path)
                referenced = self._fetch_entry(path, f"schema {reference['name']}")
                self._parse_avro_schema(referenced, named_schemas, visited_paths)
        try:
            return fastavro.parse_schema(orjson.loads(entry["schema"]), named_schemas)
        except (ValueError, fastavro.schema.SchemaParseException) as error:
            raise ValueError(f"has an invalid Avro schema ({error})") from None

    def _fetch_entry(self, path: str, description: str) -> dict[str, Any]:
        try:
            response = self._client.get(path)
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise DependencyUnavailableError(f"{self._name} does not answer ({cause})") from None
        try:
            entry = dict(response.json())
        except (ValueError, TypeError):
            entry = {}
        if response.is_success and "schema" in entry:
            return entry
        if entry.get("error_code") in _NOT_FOUND_CODES:
            raise ValueError(f"{description} is not in the schema registry")
        raise DependencyUnavailableError(
            f"{self._name} answered {response.status_code} without {description}; "
            "check the URL and the credentials of --schema-registry"
        )


def _convert_avro(schema: Any, payload: bytes) -> bytes:
    stream = io.BytesIO(payload)
    record = fastavro.schemaless_reader(stream, schema, None)
    if stream.read(1):
        raise ValueError("trailing bytes")
    return orjson.dumps(record, default=_convert_logical_value)


def _convert_logical_value(value: object) -> object:
    if isinstance(value, Decimal):
        return orjson.Fragment(f"{value:f}")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)

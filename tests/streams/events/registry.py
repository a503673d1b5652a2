"""A Schema Registry for tests: a loopback server, and optionally a real registry behind it."""

import io
import json
import os
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import httpx

#: If set, schemas are registered with this Confluent-compatible registry and served from it.
REAL_URL = os.environ.get("TIPCAST_TEST_SCHEMA_REGISTRY")
AUTHORIZATION = "Basic dXNlcjpzZWNyZXQ="  # user:secret


class RegistryServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), RegistryHandler)
        self.url = f"http://user:secret@127.0.0.1:{self.server_port}"
        self.entries = {}
        self.request_count = 0
        #: If not None, the status code of every response.
        self.failure_status = None
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def register_schema(self, schema, **attributes):
        """Return the wire-format header and the subject of a new schema."""
        subject, entry = secrets.token_hex(4), {"schema": json.dumps(schema), **attributes}
        if REAL_URL:
            headers = {"Content-Type": "application/vnd.schemaregistry.v1+json"}
            url = f"{REAL_URL}/subjects/{subject}/versions"
            response = httpx.post(url, json=entry, headers=headers, timeout=60, trust_env=False)
            schema_id = response.raise_for_status().json()["id"]
        else:
            schema_id = len(self.entries) + 1
            self.entries[f"/schemas/ids/{schema_id}"] = entry
            self.entries[f"/subjects/{subject}/versions/1"] = entry
        return b"\0" + schema_id.to_bytes(4), subject


class RegistryHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.request_count += 1
        status, body = 200, self.server.entries.get(self.path)
        if self.server.failure_status or self.headers["Authorization"] != AUTHORIZATION:
            status, body = self.server.failure_status or 401, {"error_code": 0}
        elif REAL_URL:
            response = httpx.get(REAL_URL + self.path, timeout=60, trust_env=False)
            status, body = response.status_code, response.json()
        elif body is None:
            status, body = 404, {"error_code": 40403}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


def encode_avro(header, schema, record):
    fastavro.schemaless_writer(payload := io.BytesIO(), schema, record)
    return header + payload.getvalue()

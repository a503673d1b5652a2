"""Authorization: bearer tokens, and the Host and Origin checks against cross-site requests."""

import hmac
import re
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import ip_address
from typing import Literal

from pydantic import SecretStr

from services.http.problems import Problem
from services.settings import ServiceSettings

Permission = Literal["none", "read", "write"]
Headers = Mapping[bytes, bytes]

_PUBLIC_PATHS = ("/", "/livez", "/readyz")
#: POST requests that change no state.
_READ_ONLY_POSTS = ("/v1/classify", "/v1/suggestions/topics", "/v1/suggestions/prompts")
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d*)?", re.ASCII)


def get_required_permission(method: str, path: str) -> Permission:
    if method in ("GET", "HEAD"):
        return "none" if path in _PUBLIC_PATHS or path.startswith("/static/") else "read"
    return "read" if path in _READ_ONLY_POSTS else "write"


def is_loopback(host: str) -> bool:
    return ip_address(host).is_loopback if _is_address(host) else host == "localhost"


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _parse_host_name(authority: str) -> str:
    match = _AUTHORITY.fullmatch(authority.lower())
    return match[1] or match[2] if match else ""


@lru_cache(256)
def _is_allowed_host(host: bytes, names: frozenset[str], is_exposed: bool) -> bool:
    """DNS rebinding can point a foreign name at this machine, but not an IP address."""
    name = _parse_host_name(host.decode("latin-1"))
    if is_loopback(name) or name in names or "*" in names:
        return True
    return is_exposed and (not names or _is_address(name))


def _encode_token(token: SecretStr | None) -> bytes:
    return token.get_secret_value().strip().encode() if token else b""


class Authorizer:
    def __init__(self, settings: ServiceSettings) -> None:
        self._write_token, self._read_token = (
            _encode_token(settings.token),
            _encode_token(settings.read_token),
        )
        self._is_exposed = not is_loopback(settings.host)
        if self._is_exposed and not (self._write_token or self._read_token):
            raise ValueError(
                f"Other machines can reach {settings.host}, so the service needs a token. "
                "Set TIPCAST_TOKEN to a long random string, or leave --host out."
            )
        self._allowed_hosts = frozenset(
            _parse_host_name(name) or name for name in settings.allowed_hosts
        )

    def authorize_request(self, headers: Headers, permission: Permission) -> None:
        """Raise a 401 or 403 `Problem` unless `headers` grant `permission`."""
        host = headers.get(b"host", b"localhost")
        if len(host) > 300 or not _is_allowed_host(host, self._allowed_hosts, self._is_exposed):
            raise Problem(403, "The service does not answer to this Host. See --allowed-hosts.")
        if b"origin" in headers:
            self._check_origin(headers[b"origin"].decode("latin-1"), host.decode("latin-1"))
        if permission != "none" and (self._write_token or self._read_token):
            self._check_token(headers.get(b"authorization", b""), permission)

    def _check_origin(self, origin: str, host: str) -> None:
        authority = origin.partition("://")[2]
        name = _parse_host_name(authority)
        # Behind a proxy that rewrites Host, the page's own origin is one of the allowed names.
        is_proxied = name in self._allowed_hosts and not is_loopback(name)
        if not name or (authority.lower() != host.lower() and not is_proxied):
            raise Problem(403, "Pages from another origin may not use this service.")

    def _check_token(self, authorization: bytes, permission: Permission) -> None:
        scheme, _, token = authorization.partition(b" ")
        if scheme.lower() != b"bearer" or not (token := token.strip()):
            raise Problem(401, "Send the token as `Authorization: Bearer TOKEN`.")
        can_write = hmac.compare_digest(token, self._write_token)
        can_read = hmac.compare_digest(token, self._read_token)
        if not (can_write or can_read):
            raise Problem(401, "The token is wrong.")
        if permission == "write" and not can_write:
            challenge = {"WWW-Authenticate": 'Bearer error="insufficient_scope"'}
            raise Problem(403, "This token may only read.", challenge)

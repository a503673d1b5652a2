import pytest

from services.http.auth import Authorizer, get_required_permission
from services.http.problems import Problem
from services.settings import ServiceSettings

EXPOSED = {"host": "0.0.0.0", "token": "writer"}
NAMED = EXPOSED | {"allowed_hosts": ["tips.example"]}


def get_status_code(settings, permission="none", **headers):
    encoded = {name.encode(): value.encode() for name, value in headers.items()}
    try:
        Authorizer(ServiceSettings(**settings)).authorize_request(encoded, permission)
    except Problem as problem:
        return problem.status
    return 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.7", "tips.example"])
def test_off_loopback_a_token_is_required(host):
    for blank in ({}, {"token": " "}):
        with pytest.raises(ValueError, match="needs a token"):
            Authorizer(ServiceSettings(host=host, **blank))


@pytest.mark.parametrize(
    ("settings", "host", "expected"),
    [
        ({}, "localhost:8000", 200),
        ({}, "127.0.0.1", 200),
        ({}, "[::1]:8000", 200),
        ({}, "other.example", 403),
        ({}, "localhost.other.example", 403),
        ({}, "127.0.0.1.other.example:8000", 403),
        ({}, "other.example@localhost", 403),
        ({}, "", 403),
        ({"allowed_hosts": ["Tips.Example"]}, "tips.example:443", 200),
        (EXPOSED, "service:8000", 200),
        (NAMED, "192.0.2.7:8000", 200),
        (NAMED, "other.example", 403),
    ],
)
def test_hosts(settings, host, expected):
    assert get_status_code(settings, host=host) == expected


@pytest.mark.parametrize(
    ("settings", "origin", "expected"),
    [
        ({}, "http://localhost:8000", 200),
        ({}, "http://localhost:3000", 403),
        ({}, "https://other.example", 403),
        ({}, "null", 403),
        (NAMED, "https://tips.example", 200),
        ({"allowed_hosts": ["*"]}, "https://other.example", 403),
    ],
)
def test_origins(settings, origin, expected):
    assert get_status_code(settings, host="localhost:8000", origin=origin) == expected


@pytest.mark.parametrize(
    ("authorization", "expected"),
    [
        ("", [200, 401, 401]),
        ("Bearer ", [200, 401, 401]),
        ("Bearer write", [200, 401, 401]),
        ("Basic writer", [200, 401, 401]),
        ("Bearer reader", [200, 200, 403]),
        ("bearer writer", [200, 200, 200]),
    ],
)
def test_tokens(authorization, expected):
    tokens = {"token": "writer", "read_token": "reader"}
    permissions = ("none", "read", "write")
    assert [
        get_status_code(tokens, permission, authorization=authorization)
        for permission in permissions
    ] == expected


def test_read_token_alone_disables_writes():
    headers = ("", "Bearer ", "Bearer reader")
    status_codes = [
        get_status_code({"read_token": "reader"}, "write", authorization=header)
        for header in headers
    ]
    assert status_codes == [401, 401, 403]


def test_only_probes_and_the_page_are_public():
    paths = ["/", "/livez", "/readyz", "/static/js/main.js", "/metrics", "/openapi.json", "/v1/x"]
    assert [get_required_permission("GET", path) for path in paths] == ["none"] * 4 + ["read"] * 3


def test_cross_site_requests_are_rejected(sample):
    for headers in ({"Host": "other.example"}, {"Origin": "https://other.example"}):
        for method, path in [
            ("GET", "/v1/suggestions/topics"),
            ("GET", "/v1/status"),
            ("POST", "/v1/tips"),
            ("DELETE", "/v1/users/u1"),
        ]:
            assert sample.client.request(method, path, headers=headers).status_code == 403
    assert "default-src 'none'" in sample.client.get("/").headers["Content-Security-Policy"]

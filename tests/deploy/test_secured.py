"""Real Kafka with SASL, TLS and ACLs, and real Redis with a password and TLS."""

import re
from contextlib import closing, suppress

import httpx
import pytest
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ResourcePattern,
    ResourceType,
)

from deploy.local import Kafka, Redis, Security, find_free_port
from services.stores import build_kafka_cluster, open_log
from streams.errors import AccessDeniedError
from streams.log import INPUT_TYPES, OUTPUT_TYPES
from tests.support.compose_emulator import ROOT
from tests.support.stack import Stack, wait_until

WRONG_PASSWORD = "not-the-password-4f1c"
TIP = {"user": "u1", "venue": "v1", "text": "Great oysters"}
PLAIN_LOGIN_MODULE = "org.apache.kafka.common.security.plain.PlainLoginModule"


@pytest.fixture(scope="module")
def security(tmp_path_factory):
    return Security.generate_credentials(tmp_path_factory.mktemp("security"))


@pytest.fixture(scope="module")
def settings(security, tmp_path_factory):
    """Settings of a superuser. The PLAIN users `worker` and `service` start without any ACL."""
    name, password = security.username, security.password
    users = " ".join(f'user_{user}="{password}"' for user in (name, "worker", "service"))
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        # The controller listener is anonymous.
        "super.users": f"User:{name};User:ANONYMOUS",
        "listener.name.client.plain.sasl.jaas.config": (
            f'{PLAIN_LOGIN_MODULE} required username="{name}" password="{password}" {users};'
        ),
        "group.min.session.timeout.ms": 6000,
    }
    broker = Kafka(tmp_path_factory.mktemp("kafka"), security=security, properties=properties)
    with Redis(tmp_path_factory.mktemp("redis"), security=security) as redis:
        broker.start()
        yield {
            "kafka": broker.address,
            "kafka_ca_file": security.certificate,
            "kafka_username": name,
            "kafka_password": password,
            "redis": redis.url,
            "partitions": 1,
            "log_level": "debug",
        }
        broker.kill()


@pytest.fixture
def stack(settings, tmp_path):
    with Stack(tmp_path, **settings) as stack:
        yield stack


@pytest.fixture
def admin(stack):
    """An admin client, once the topics exist."""
    stack.log.list_offsets(INPUT_TYPES + OUTPUT_TYPES)
    options = build_kafka_cluster(stack.settings).get_client_options()
    with closing(KafkaAdminClient(**options)) as admin:
        yield admin


def get_login(user):
    return {"kafka_username": user, "kafka_mechanism": "PLAIN"}


def read_documented_acls(stack, user):
    """Build the ACLs of `user` from the table in docs/deployment.md."""
    manual = (ROOT / "docs" / "deployment.md").read_text()
    command = {"worker": "worker", "service": "serve"}[user]
    rows = re.findall(rf"^\| `tipcast {command}` \| (\w+) \| (.*) \|$", manual, re.M)
    acls = []
    for operation, resources in rows:
        event_types = re.findall(r"`([\w-]+)`", resources)
        event_types += INPUT_TYPES if "Every input topic" in resources else []
        patterns = [
            ResourcePattern(ResourceType.TOPIC, stack.settings.topic_prefix + event_type)
            for event_type in event_types
        ]
        if "consumer group" in resources:
            patterns = [ResourcePattern(ResourceType.GROUP, stack.settings.group)]
        acls += [
            ACL(f"User:{user}", "*", ACLOperation[operation.upper()], ACLPermissionType.ALLOW, each)
            for each in patterns
        ]
    return acls


def grant_acls(admin, acls):
    assert not admin.create_acls(acls)["failed"]
    last = acls[-1]
    query = ACLFilter(
        last.principal, "*", last.operation, last.permission_type, last.resource_pattern
    )
    wait_until(lambda: admin.describe_acls(query)[0])


def get_status_code(port, path):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}{path}", timeout=30).status_code
    return None


def stop_and_collect_output(stack, process):
    """Return all that a user or an operator could see of a running service."""
    paths = ("/metrics", "/v1/status", "/v1/topics")
    pages = [httpx.get(stack.url + path, timeout=30).text for path in paths]
    process.stop()
    return " ".join([process.output, *pages])


def post_tip(stack):
    return httpx.post(f"{stack.url}/v1/tips", json=TIP, timeout=30)


def test_documented_acls_suffice_and_the_password_stays_hidden(stack, admin, security):
    """The test's own client uses SCRAM, and the two processes PLAIN."""
    for user in ("worker", "service"):
        grant_acls(admin, read_documented_acls(stack, user))
    port = find_free_port()
    worker = stack.start("worker", metrics_port=port, **get_login("worker"))
    service = stack.wait_until_serving("serve", **get_login("service"))
    assert post_tip(stack).status_code == 202
    stack.log.append("tips", [(b"v1", b"not JSON")])
    stack.send("tweets", [{"text": "@acme please add a dark mode"}])
    stack.send("check-ins", [{"user": "u1", "venue": "v1"}])
    status = stack.wait_until_settled()
    assert (status.tips, status.rejected) == (1, 1)
    for event_type in OUTPUT_TYPES:
        wait_until(lambda event_type=event_type: stack.read_records(event_type))
    assert get_status_code(port, "/readyz") == 200
    assert httpx.get(f"{stack.url}/v1/status", timeout=30).json()["lag"] == 0
    output = stop_and_collect_output(stack, service) + worker.output
    assert "Authorization" not in output
    assert security.password not in output


def test_hidden_topic_is_named_and_blocks_no_other_topic(stack, admin):
    acls = read_documented_acls(stack, "service")
    grant_acls(admin, [acl for acl in acls if "tweets" not in acl.resource_pattern.resource_name])
    with (
        closing(open_log(stack.settings.model_copy(update=get_login("service")))) as log,
        pytest.raises(AccessDeniedError, match=r"topic \w+\.tweets: TopicAuthorizationFailed"),
    ):
        log.append("tweets", [(None, b"{}")])
    stack.start("serve", **get_login("service"))
    wait_until(lambda: get_status_code(stack.port, "/livez") == 200)
    assert [post_tip(stack).status_code for _ in range(2)] == [202, 202]


@pytest.mark.parametrize(
    ("missing_resource", "options", "message"),
    [
        (ResourceType.GROUP, {}, "ACL Read on this group"),
        (None, {"session_seconds": 3}, "--session-seconds 3 is outside the broker's range"),
    ],
)
def test_rejected_worker_exits_with_the_cause(stack, admin, missing_resource, options, message):
    acls = read_documented_acls(stack, "worker")
    grant_acls(admin, [a for a in acls if a.resource_pattern.resource_type != missing_resource])
    worker = stack.start("worker", log_level="warning", **get_login("worker"), **options)
    assert worker.wait(60) == 1
    assert message in worker.output
    assert "Traceback" not in worker.output


@pytest.mark.parametrize(("server", "setting"), [("Kafka", "kafka_password"), ("Redis", "redis")])
def test_wrong_password_fails_readiness_and_is_not_shown(server, setting, stack, security):
    """With the wrong Redis password, the worker logs in to Kafka with SCRAM and joins the group."""
    port = find_free_port()
    wrong = {setting: stack.options[setting].replace(security.password, WRONG_PASSWORD)}
    process = stack.start("up", metrics_port=port, **wrong)
    wait_until(lambda: re.search(rf'"(services|streams)\.worker.*{server}', process.output))
    wait_until(lambda: get_status_code(stack.port, "/livez") == 200)
    assert [get_status_code(port, path) for path in ("/livez", "/readyz")] == [200, 503]
    output = stop_and_collect_output(stack, process)
    assert WRONG_PASSWORD not in output
    assert security.password not in output


def test_password_that_breaks_the_url_is_not_shown(tmp_path):
    with Stack(tmp_path) as stack:
        url = f"redis://:{WRONG_PASSWORD}/x@127.0.0.1:{find_free_port()}"
        process = stack.start("serve", redis=url)
        assert process.wait(60) != 0
    assert "--redis" in process.output
    assert WRONG_PASSWORD not in process.output

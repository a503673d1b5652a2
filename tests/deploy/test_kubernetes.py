import re

import pytest
import yaml
from kubernetes_validate import validate

from services.settings import Settings
from tests.support.compose_emulator import DOCKERFILE, ROOT, SERVICES

DIRECTORY = ROOT / "deploy" / "kubernetes"
KUSTOMIZATION = yaml.safe_load((DIRECTORY / "kustomization.yaml").read_text())
MANIFESTS = {
    f"{manifest['kind']}/{manifest['metadata']['name']}": manifest
    for name in KUSTOMIZATION["resources"]
    for manifest in yaml.safe_load_all((DIRECTORY / name).read_text())
}


@pytest.mark.parametrize("name", MANIFESTS)
def test_manifest_matches_its_schema(name):
    assert validate(MANIFESTS[name], "1.34", strict=True)


@pytest.mark.parametrize("service", ["worker", "service"])
def test_pod_and_compose_run_the_same_command_and_readiness_check(service):
    pod = MANIFESTS[f"Deployment/tipcast-{service}"]["spec"]["template"]["spec"]
    assert pod["containers"][0]["args"] == SERVICES[service]["command"]
    assert pod["containers"][0]["readinessProbe"]["httpGet"]["path"] == "/readyz"
    assert "/readyz" in SERVICES[service]["healthcheck"]["test"][-1]


@pytest.mark.parametrize("service", ["worker", "service"])
def test_network_policy_selects_the_pod_and_admits_only_its_port(service):
    template = MANIFESTS[f"Deployment/tipcast-{service}"]["spec"]["template"]
    policy = MANIFESTS[f"NetworkPolicy/tipcast-{service}"]["spec"]
    assert policy["podSelector"]["matchLabels"] == template["metadata"]["labels"]
    [rule], [port] = policy["ingress"], template["spec"]["containers"][0]["ports"]
    assert rule["ports"] == [{"port": port["name"]}]


def test_init_container_gives_the_volume_to_the_image_user():
    pod = MANIFESTS["Deployment/tipcast-worker"]["spec"]["template"]["spec"]
    [init], [worker] = pod["initContainers"], pod["containers"]
    user = re.search(r"^USER (.*)$", DOCKERFILE, re.M)[1]
    assert init["volumeMounts"] == worker["volumeMounts"]
    assert f"chown {user} {worker['volumeMounts'][0]['mountPath']}" in init["command"][-1]


def test_config_map_holds_valid_settings(monkeypatch):
    (config_map,) = KUSTOMIZATION["configMapGenerator"]
    variables = dict(literal.split("=", 1) for literal in config_map["literals"])
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    recognized = {f"TIPCAST_{name.upper()}" for name in Settings().model_fields_set}
    assert recognized >= variables.keys()

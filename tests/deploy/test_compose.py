import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from deploy.generate_secrets import generate_secrets
from tests.support.compose_emulator import DOCKERFILE, ROOT, SERVICES

READERS = ("tipcast", "redis", "prometheus", "grafana")


@pytest.mark.parametrize("name", SERVICES)
def test_service_has_a_pinned_image_a_health_check_and_loopback_ports(name):
    service = SERVICES[name]
    assert re.search(r":v?\d+\.\d+\.\d+$", service["image"])
    assert service["restart"] == "no" or service["healthcheck"]["test"]
    assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))


def generate_and_read(root):
    for reader in READERS:
        (root / reader).mkdir(parents=True, exist_ok=True)
    generate_secrets(root)
    return {str(path.relative_to(root)): path.read_text() for path in root.glob("*/*")}


def test_secrets_differ_between_stacks_and_survive_a_restart(tmp_path):
    first, other = generate_and_read(tmp_path / "first"), generate_and_read(tmp_path / "other")
    assert generate_and_read(tmp_path / "first") == first
    assert not set(first.values()) & set(other.values())


def test_deleted_secret_is_replaced_wherever_it_is_read(tmp_path):
    before = generate_and_read(tmp_path)
    (tmp_path / "tipcast/TIPCAST_READ_TOKEN").unlink()
    after = generate_and_read(tmp_path)
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {"tipcast/TIPCAST_READ_TOKEN", "prometheus/token"}


def test_build_context_builds_a_wheel_with_every_data_file(tmp_path):
    included = re.findall(r"^!(.*)$", (ROOT / "deploy/Dockerfile.dockerignore").read_text(), re.M)
    assert set(re.findall(r"deploy/\w+\.\w+", DOCKERFILE)) <= set(included)
    context = tmp_path / "context"
    (context / "deploy").mkdir(parents=True)
    packaged = set()
    for name in included:
        if (ROOT / name).is_file():
            shutil.copy(ROOT / name, context / name)
        else:
            copy = shutil.copytree(ROOT / name, context / name, ignore=lambda *_: ["__pycache__"])
            packaged |= {str(path.relative_to(context)) for path in copy.rglob("*.*")}
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=context, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == packaged
    assert {"classifier/default.model", "services/sample/venue_types.toml"} <= packaged

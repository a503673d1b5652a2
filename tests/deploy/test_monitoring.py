import subprocess

import yaml

from deploy.grafana import dashboard
from deploy.local.server import require_program
from tests.support.compose_emulator import ROOT

PROMETHEUS = ROOT / "deploy" / "prometheus"


def run_promtool(*arguments):
    command = [require_program("promtool", "install Prometheus"), *arguments]
    return subprocess.run(command, cwd=PROMETHEUS, capture_output=True, text=True)


def test_configuration_is_valid():
    result = run_promtool("check", "config", "--syntax-only", "prometheus.yml")
    assert result.returncode == 0, result.stderr


def test_alerts_pass_their_rule_tests():
    result = run_promtool("test", "rules", "alerts.test.yml")
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_has_a_case_and_its_action_is_in_the_manual():
    cases = (PROMETHEUS / "alerts.test.yml").read_text()
    manual = (ROOT / "docs" / "monitoring.md").read_text()
    groups = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"]
    for rule in (rule for group in groups for rule in group["rules"]):
        assert rule["alert"] in cases
        assert rule["alert"] in manual
        assert rule["annotations"]["action"] in manual


def test_dashboard_file_is_current():
    assert dashboard.PATH.read_text() == dashboard.render_dashboard(), "run `make dashboard`"


def test_dashboard_uses_the_provisioned_data_source():
    provisioned = ROOT / "deploy/grafana/provisioning/datasources/prometheus.yml"
    (source,) = yaml.safe_load(provisioned.read_text())["datasources"]
    assert source["uid"] == dashboard.PROMETHEUS.uid

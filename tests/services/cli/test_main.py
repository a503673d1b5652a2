import re
import subprocess
import sys

import pytest

from deploy.local import find_free_port
from services.cli import COMMANDS
from services.cli.terminal import print_json, print_table
from tests.services.cli.running import COMMAND, run_tipcast


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name.split()[0] in result.stdout for name in COMMANDS)
    assert not re.findall(
        r"\| +(numpy|pyarrow|httpx|rich|kafka|pydantic_settings)$", result.stderr, re.M
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_has_a_variable(name):
    result = run_tipcast(*name.split(), "--help")
    options = re.findall(r"^  (?:-[^h], )?--", result.out, re.MULTILINE)
    assert result.code == 0
    assert len(re.findall(r"env\s+var:\s+TIPCAST_", result.out)) == len(options)


def test_option_overrides_its_environment_variable(monkeypatch):
    monkeypatch.setenv("TIPCAST_TOPIC_PREFIX", "from-variable-")
    assert run_tipcast("asyncapi").json()["channels"]["tips"]["address"] == "from-variable-tips"
    assert (
        run_tipcast("asyncapi", "--topic-prefix", "a-").json()["channels"]["tips"]["address"]
        == "a-tips"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("send tips missing.csv", "missing.csv: No such file"),
        ("send tips .", "Is a directory"),
        ("send tips x.csv --encoding klingon", "--encoding klingon is not known"),
        ("send tips x.csv --url a --kafka b:1", "not both"),
        ("send tips x.csv --kafka me:s3cret@host", "--kafka: "),
        ("send tips x.csv --kafka-password s3cret", "go together"),
        ("send tip x.csv", "'tips'"),
        ("status --url ftp://me:s3cret@host", "--url must be an address"),
        ("status --url http://me:s3cret@127.0.0.1:{port}", "no answer from http://127.0.0.1:"),
        ("status --token s3creté", "--token must be printable"),
        ("correct text perhaps", "yes or no"),
        ("dead-letters list --data-dir nowhere", "holds no queue"),
        ("sned", "Did you mean 'send'"),
    ],
)
def test_invalid_arguments_print_an_error_without_secrets(
    arguments, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    result = run_tipcast(*arguments.format(port=find_free_port()).split())
    assert result.code != 0
    assert message in result.err
    assert "s3cret" not in result.err
    assert (result.out, list(tmp_path.iterdir())) == ("", [])


def test_users_text_is_neither_markup_nor_an_escape_sequence(capsysbinary):
    text = "[bold]a[/] :smile: \x1b[2J\x9b\u202e\r\nb"
    print_table(["Text"], [[text]], title=text)
    print_json([text])
    out = capsysbinary.readouterr().out.decode()
    assert out.count("[bold]a[/] :smile: \ufffd[2J\ufffd\ufffd  b") == 2
    assert not set(out) & set("\x1b\x9b\r")

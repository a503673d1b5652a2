"""Temporary credentials for a local server that requires TLS and a password."""

import secrets
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from deploy.local.server import HOST, require_program


@dataclass(frozen=True)
class Security:
    """The certificate is self-signed, so clients use it as their CA."""

    certificate: Path
    key: Path
    username: str
    password: str

    @classmethod
    def generate_credentials(cls, directory: Path) -> Self:
        directory.mkdir(parents=True, exist_ok=True)
        certificate, key = directory.resolve() / "server.crt", directory.resolve() / "server.key"
        subprocess.run(
            [
                require_program("openssl", "install OpenSSL"),
                *("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "30"),
                *("-subj", "/CN=localhost", "-addext", f"subjectAltName=DNS:localhost,IP:{HOST}"),
                *("-keyout", key, "-out", certificate),
            ],
            check=True,
            capture_output=True,
        )
        return cls(certificate, key, "tipcast", secrets.token_hex(16))

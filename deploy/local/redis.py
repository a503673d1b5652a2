"""A Redis server without persistence: it holds only a view, and restarts empty."""

from collections.abc import Mapping
from pathlib import Path

from deploy.local.security import Security
from deploy.local.server import HOST, Server, require_program


class Redis(Server):
    """`settings` extend or override the server's configuration."""

    def __init__(
        self,
        directory: Path,
        port: int | None = None,
        security: Security | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(directory, port)
        self.security = security
        self.settings = settings or {}

    @property
    def url(self) -> str:
        if self.security is None:
            return f"redis://{self.address}/0"
        password, authority = self.security.password, self.security.certificate
        return f"rediss://:{password}@{self.address}/0?ssl_ca_certs={authority}"

    def build_command(self) -> list[str]:
        program = require_program(
            "redis-server", "install Redis (Debian, conda-forge: redis-server)"
        )
        settings = {"bind": HOST, "port": self.port, "save": "", **self.settings}
        if self.security is not None:
            settings |= {
                "port": 0,
                "tls-port": self.port,
                "tls-cert-file": self.security.certificate,
                "tls-key-file": self.security.key,
                "tls-auth-clients": "no",
                "requirepass": self.security.password,
            }
        config = self.directory / "redis.conf"
        config.write_text("".join(f'{name} "{value}"\n' for name, value in settings.items()))
        return [program, str(config)]

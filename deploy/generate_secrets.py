"""Generates the Compose stack's secrets at its first start, and keeps them at later ones.

Each reader has a directory, which is a volume that only its containers mount.
"""

import secrets
import sys
from pathlib import Path


def generate_secrets(root: Path) -> None:
    get_or_create_secret(root / "tipcast" / "TIPCAST_TOKEN")
    get_or_create_secret(root / "grafana" / "admin-password")
    read_token = get_or_create_secret(root / "tipcast" / "TIPCAST_READ_TOKEN")
    redis_password = get_or_create_secret(root / "redis" / "password")
    write_secret(root / "prometheus" / "token", read_token)
    write_secret(root / "redis" / "redis.conf", f"requirepass {redis_password}\n")
    write_secret(root / "tipcast" / "TIPCAST_REDIS", f"redis://:{redis_password}@redis:6379/0")


def get_or_create_secret(path: Path) -> str:
    if not path.exists():
        write_secret(path, secrets.token_hex(24))
    return path.read_text().strip()


def write_secret(path: Path, content: str) -> None:
    """Write atomically, since an empty file disables a password, and for any image's user id."""
    temporary_path = path.with_name(".part")
    temporary_path.write_text(content)
    temporary_path.chmod(0o644)
    temporary_path.replace(path)


if __name__ == "__main__":
    generate_secrets(Path(sys.argv[1]))

"""Random secrets in a file that only its owner can read. It needs nothing but Python."""

import base64
import os
import secrets
import sys
from pathlib import Path

NAMES = (
    "AIRFLOW_ADMIN_PASSWORD",
    "AIRFLOW_FERNET_KEY",
    "AIRFLOW_JWT_SECRET",
    "AIRFLOW_SECRET_KEY",
    "POSTGRES_PASSWORD",
    "S3_ACCESS_KEY",
    "S3_SECRET_KEY",
)


def ensure_secrets(path: Path) -> dict[str, str]:
    """Add the secrets that the file lacks, and return all that it holds."""
    with open(path, "a+", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.seek(0)
        text = file.read()
        held = {name: value for name, _, value in (s.partition("=") for s in text.splitlines())}
        added = {name: _secret(name) for name in NAMES if not held.get(name)}
        file.write("\n" if text and not text.endswith("\n") else "")
        file.writelines(f"{name}={value}\n" for name, value in added.items())
    return held | added


def _secret(name: str) -> str:
    if name == "AIRFLOW_FERNET_KEY":
        return base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()
    # Airflow signs tokens with HS512, which wants a key of 64 bytes.
    return secrets.token_hex(32 if name == "AIRFLOW_JWT_SECRET" else 16)


if __name__ == "__main__":
    ensure_secrets(Path(sys.argv[1]))

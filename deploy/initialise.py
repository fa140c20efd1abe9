"""What must exist before Airflow starts: its database, its login and the demo table."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from leanset.io.writing import to_parquet
from leanset.objects import Location, locate
from leanset.objects.s3_requests import request
from leanset.settings import read_config
from leanset.tables.synthetic import waves

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

DEMO = Path(__file__).parent / "tables" / "demo.yaml"


def prepare_airflow(environment: Mapping[str, str], password: str) -> None:
    logins = Path(environment["AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE"])
    logins.touch(0o600)
    logins.write_text(json.dumps({"admin": password}))
    command = [sys.executable, "-m", "airflow", "db", "migrate"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"Airflow could not set up its database:\n{done.stdout}{done.stderr}")


def write_demo_table(folder: Location) -> None:
    """Starting again leaves the file alone, so it does not count as new."""
    (folder / "day-1.parquet").create(to_parquet(waves()))


def create_bucket(name: str) -> None:
    def create(s3: "S3Client") -> None:
        if name not in [bucket["Name"] for bucket in s3.list_buckets().get("Buckets", [])]:
            s3.create_bucket(Bucket=name)

    request("create", f"s3://{name}", create)


def main() -> None:
    """The `init` service of docker-compose.yaml."""
    prepare_airflow(os.environ, os.environ["AIRFLOW_ADMIN_PASSWORD"])
    folder = read_config(DEMO)["input"]
    create_bucket(folder.split("/")[2])
    write_demo_table(locate(folder))


if __name__ == "__main__":
    main()

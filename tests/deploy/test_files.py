"""What the Dockerfile and the Compose file promise, as far as that shows without an engine."""

import json
import re
import stat
import subprocess
from importlib import metadata
from pathlib import Path

import pytest
import yaml

from deploy.env_file import NAMES, ensure_secrets
from deploy.initialise import create_bucket, write_demo_table
from leanset.objects import locate

ROOT = Path(__file__).parents[2]
COMPOSE = (ROOT / "docker-compose.yaml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]


def test_secrets_are_private_random_and_kept(tmp_path):
    first = ensure_secrets(tmp_path / ".env")
    assert stat.S_IMODE((tmp_path / ".env").stat().st_mode) == 0o600
    assert ensure_secrets(tmp_path / ".env") == first
    (tmp_path / "own").write_text("S3_PORT=9000")
    other = ensure_secrets(tmp_path / "own")
    assert other == ensure_secrets(tmp_path / "own")
    assert other["S3_PORT"] == "9000"
    assert len({*first.values(), *other.values()}) == 2 * len(NAMES) + 1


def test_every_variable_is_generated_or_has_a_default_and_no_secret_has_one():
    assert set(re.findall(r"\$\{(\w+):\?", COMPOSE)) == set(NAMES)
    assert not re.findall(r"\$\{\w+\}|\$\w", COMPOSE)
    for service in SERVICES.values():
        for name, value in service.get("environment", {}).items():
            if re.search("(PASSWORD|SECRET|KEY|KEY_ID|SQL_ALCHEMY_CONN)$", name):
                assert ":?" in value, name


def test_images_are_pinned_services_checked_and_ports_on_loopback():
    for name, service in SERVICES.items():
        assert re.search(r":\d+\.\d+", service["image"])
        assert "healthcheck" in service or name == "init"
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))


def test_every_host_is_a_service():
    hosts = set(re.findall(r"(?://|@)([a-z][\w-]*):\d", COMPOSE))
    assert hosts == {"api-server", "postgres", "seaweedfs", "spark-master"} <= SERVICES.keys()


def test_only_listed_paths_reach_the_image_and_the_secrets_are_not_among_them():
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    sent = {line[1:] for line in lines if line.startswith("!")}
    assert "*" in lines
    assert ".env" not in sent
    inside = set(re.findall(r"/opt/leanset/([\w/]+)", COMPOSE))
    assert {path.split("/")[0] for path in inside} <= sent
    assert [path for path in sent | inside if not (ROOT / path).exists()] == []


def test_every_airflow_setting_exists():
    (path,) = [f for f in metadata.files("apache-airflow-core") if f.name == "config.yml"]
    sections = yaml.safe_load(path.read_text())
    named = re.findall(r"AIRFLOW__(\w+?)__(\w+)", COMPOSE + (ROOT / "deploy/local.py").read_text())
    assert named
    for section, option in named:
        assert option.lower() in sections[section.lower()]["options"]


def test_the_init_step_can_be_repeated(s3_bucket):
    name = s3_bucket.removeprefix("s3://") + "-demo"
    folder, listings = locate(f"s3://{name}/waves"), []
    for _ in range(2):
        create_bucket(name)
        write_demo_table(folder)
        listings.append(folder.walk())
    assert len(listings[0]) == 1
    assert listings[0] == listings[1]


@pytest.mark.system
def test_compose_accepts_the_file_only_with_its_secrets(tmp_path):
    command = ["docker-compose", "--env-file", str(tmp_path / ".env"), "config", "--format", "json"]
    (tmp_path / ".env").touch()
    refused = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert refused.returncode
    assert "run make up" in refused.stderr
    secrets = ensure_secrets(tmp_path / ".env")
    services = json.loads(subprocess.check_output(command, cwd=ROOT))["services"]
    assert services["spark-worker"]["deploy"]["replicas"] == 2
    assert services["postgres"]["environment"]["POSTGRES_PASSWORD"] == secrets["POSTGRES_PASSWORD"]

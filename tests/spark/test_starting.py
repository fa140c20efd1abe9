"""Starting Spark from the command line, and each way in which it cannot start."""

import json
import os
import subprocess
import sys

import pyspark
import pytest

from leanset.cli import main
from leanset.engines import spark_session
from leanset.engines.spark import SparkEngine
from tests.nightly.cluster import leanset_command, standalone_spark
from tests.s3_servers import free_ports
from tests.samples import numbered, save


@pytest.fixture
def arguments(tmp_path):
    source = save(numbered(500), tmp_path / "in.parquet")
    flags = ["--label", "label", "--method", "random", "--engine", "spark"]
    return ["reduce", str(source), str(tmp_path / "out.parquet"), *flags]


def run(arguments, environment):
    command = leanset_command(*arguments)
    environment = environment | {"SPARK_LOCAL_IP": "127.0.0.1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def test_only_the_result_is_printed_also_on_the_provided_java(arguments, tmp_path, monkeypatch):
    from deploy.java import provide_java

    monkeypatch.setattr(os, "environ", dict(os.environ))
    if int(pyspark.__version__.partition(".")[0]) >= 4:  # That Java is too new for Spark 3.
        provide_java(tmp_path / "java")
    done = run([*arguments, "--json"], os.environ)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["counts"]["subset"] == 50


def test_a_second_start_gives_its_workers_the_variables_as_they_are_now(monkeypatch):
    for value in ("first", "second"):
        monkeypatch.setenv("LEANSET_EXAMPLE", value)
        with SparkEngine("local[1]") as engine:
            assert engine.call(lambda: os.environ["LEANSET_EXAMPLE"]) == value


def test_without_pyspark_the_install_command_is_named(arguments, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    assert main(arguments) == 1
    assert 'pip install ".[spark]"' in capsys.readouterr().err


def test_a_pyspark_client_of_another_version_is_named(arguments, monkeypatch, capsys):
    versions = {"pyspark": "3.5.0", "pyspark-client": "4.3.0"}
    monkeypatch.setattr(spark_session.metadata, "version", versions.get)
    assert main(arguments) == 1
    assert "pip uninstall pyspark-client" in capsys.readouterr().err


def test_without_java_the_fix_is_named(arguments, tmp_path):
    done = run(arguments, os.environ | {"JAVA_HOME": str(tmp_path)})
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "install Java 17" in line


def test_a_master_that_is_down_is_named_at_once(arguments, capsys):
    master = f"spark://127.0.0.1:{free_ports(1)[0]}"
    assert main([*arguments, "--master", master]) == 1
    assert f"no Spark master answers at {master}" in capsys.readouterr().err


@pytest.mark.system
def test_a_master_without_workers_does_not_hang(arguments, tmp_path):
    with standalone_spark(tmp_path, workers=0) as spark:
        done = run([*arguments, "--master", spark.url], os.environ | {"LEANSET_SPARK_WAIT": "2"})
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "no executor in 2 s: start a worker" in line

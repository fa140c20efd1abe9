"""docker-compose.yaml, started with `make up` in a copy of the project, with no image pulled."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from deploy.env_file import ensure_secrets
from tests.s3_servers import free_ports

ROOT = Path(__file__).parents[2]
NAME = "leanset-test"
"""The Compose project, and the label and prefix of its images."""

IMAGES = {
    "BASE_IMAGE": f"{NAME}/debian",
    "POSTGRES_IMAGE": f"{NAME}/postgres",
    "SEAWEEDFS_IMAGE": f"{NAME}/seaweedfs",
    "LEANSET_IMAGE": f"{NAME}/leanset",
}
SITE_AUTHORITIES = Path("usr/local/share/ca-certificates")


def run(*command, check=True, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=3000, **options
    )
    said = f"{done.stdout[-4000:]}{done.stderr[-4000:]}"
    assert not (check and done.returncode), f"{command} failed:\n{said}"
    return done.stdout


def engine_answers():
    if shutil.which("docker") is None:
        return False
    return subprocess.run(["docker", "info"], capture_output=True).returncode == 0


def build_debian(folder):
    """The official image is this same minimal Debian, packed."""
    if run("docker", "images", "--quiet", IMAGES["BASE_IMAGE"]):
        return
    root, archive = folder / "debian", folder / "debian.tar"
    run("debootstrap", "--variant=minbase", "bookworm", root)
    # Behind a proxy that inspects TLS, a build must trust what this machine trusts.
    if ("/" / SITE_AUTHORITIES).is_dir():
        shutil.copytree("/" / SITE_AUTHORITIES, root / SITE_AUTHORITIES, dirs_exist_ok=True)
    run("tar", "--create", "--file", archive, "--directory", root, "--exclude", "*.deb", ".")
    path = "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    changes = ["--change", path, "--change", f"LABEL {NAME}=1"]
    for name in os.environ:
        if name.startswith("OPENBLAS_"):  # Some processors need these to compute correctly.
            changes += ["--change", f"ENV {name}={os.environ[name]}"]
    run("docker", "import", *changes, archive, IMAGES["BASE_IMAGE"])
    shutil.rmtree(root)
    archive.unlink()


def build_stand_ins(folder):
    context = shutil.copytree(Path(__file__).parent / "stand-ins", folder / "stand-ins")
    shutil.copy(shutil.which("weed"), context)
    base = f"BASE_IMAGE={IMAGES['BASE_IMAGE']}"
    for name in ("postgres", "seaweedfs"):
        flags = ["--file", context / f"{name}.Dockerfile", "--tag", f"{NAME}/{name}"]
        run("docker", "build", "--force-rm", "--build-arg", base, *flags, context)


class Stack:
    def __init__(self, folder):
        """The copy is private to its owner, like a clone made under umask 077."""
        self.folder = folder
        listed = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT)
        for name in listed.split("\0"):
            if (ROOT / name).is_file() and not name.startswith("dags/tables/"):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, folder / name)
        (folder / "dags" / "tables").mkdir()
        run("chmod", "-R", "go=", folder)
        self.secrets = ensure_secrets(folder / ".env")
        self._environment = os.environ | IMAGES | {"COMPOSE_PROJECT_NAME": NAME}
        self._environment |= {"COMPOSE": "docker-compose", "SPARK_WORKER_CORES": "1"}
        self._environment.pop("MAKEFLAGS", None)

    def up(self):
        airflow, s3, spark = free_ports(3)
        self.airflow_url, self.s3_url = f"http://127.0.0.1:{airflow}", f"http://127.0.0.1:{s3}"
        self._environment |= {"PORT": str(airflow), "S3_PORT": str(s3), "SPARK_PORT": str(spark)}
        return self.make("up")

    def make(self, target):
        return run("make", "--no-print-directory", target, cwd=self.folder, env=self._environment)

    def compose(self, *arguments):
        return run("docker-compose", *arguments, cwd=self.folder, env=self._environment)

    def containers(self, *services):
        return self.compose("ps", "--quiet", *services).split()

    def remove(self):
        self.compose("down", "--volumes", "--remove-orphans", "--timeout", "1")


@contextmanager
def prepared_stack(folder):
    """Removes what an interrupted test left behind, and in the end all that this one made."""
    with Path(tempfile.gettempdir(), f"{NAME}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stack = Stack(folder / "leanset")
        stack.remove()
        try:
            build_debian(folder)
            build_stand_ins(folder)
            yield stack
        except BaseException:
            print(stack.compose("logs", "--tail", "60"))
            raise
        finally:
            stack.remove()
            if os.environ.get("LEANSET_KEEP_IMAGES") != "1":
                for kind in (["container", "prune"], ["image", "prune", "--all"]):
                    run("docker", *kind, "--force", "--filter", f"label={NAME}", check=False)

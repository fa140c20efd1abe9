import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

pytest_plugins = ["tests.s3_servers"]


def pytest_collection_modifyitems(items):
    if os.environ.get("LEANSET_SYSTEM_TESTS") != "1":
        for item in items:
            if item.get_closest_marker("system"):
                item.add_marker(pytest.mark.skip(reason="set LEANSET_SYSTEM_TESTS=1"))

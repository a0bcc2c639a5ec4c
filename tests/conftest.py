import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets that CONTRIBUTING.md describes."""
    if not (folder := os.environ.get("TEST_DATA")):
        pytest.skip("TEST_DATA is not set")
    return Path(folder).resolve()

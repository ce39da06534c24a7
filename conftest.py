import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


def pytest_configure():
    gc.set_threshold(100_000)  # as the command does


def pytest_collection_finish():
    gc.freeze()  # no collection need trace all the libraries again


@pytest.fixture(scope="session")
def real_site():
    """Return the folder of a real site, from RAYFIX_SITES."""

    def find(name):
        folder = Path(os.environ.get("RAYFIX_SITES", "")) / name
        if not (folder / "site.toml").exists():
            pytest.skip(f"no real site {name}: point RAYFIX_SITES at the folders that benchmarks/prepare.py makes")
        return folder.resolve()

    return find

import gc
import os
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from rayfix.methods.tracker import tuning
from support.tuning import search, search_once

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


def pytest_configure():
    gc.set_threshold(100_000)  # as the command does


def pytest_collection_finish():
    gc.freeze()  # no collection need trace all the libraries again


@pytest.fixture(scope="session", autouse=True)
def shared_tuning(tmp_path_factory, worker_id):
    """The processes of one run share a folder."""
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "tuning"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "_best", partial(search_once, folder))
        yield


@pytest.fixture
def own_tuning(monkeypatch):
    """For a test that training always gives the same."""
    monkeypatch.setattr(tuning, "_best", search)


@pytest.fixture(scope="session")
def real_site():
    """Return the folder of a real site, from RAYFIX_SITES."""

    def find(name):
        folder = Path(os.environ.get("RAYFIX_SITES", "")) / name
        if not (folder / "site.toml").exists():
            pytest.skip(f"no real site {name}: point RAYFIX_SITES at the folders that benchmarks/prepare.py makes")
        return folder.resolve()

    return find

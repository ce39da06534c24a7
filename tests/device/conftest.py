import pytest

from rayfix import train
from rayfix.device.emulator import virtual_board
from support.boards import change_launcher
from support.sites import small_site
from support.tools import need


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    return small_site(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="session")
def model(site, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "small.rayfix"
    train(site, "cascade", folds=0).save(path)
    return path


@pytest.fixture
def files(tmp_path):
    """The virtual board's file system."""
    (tmp_path / "board").mkdir()
    return tmp_path / "board"


@pytest.fixture
def port(files, monkeypatch):
    need("micropython")
    change_launcher(monkeypatch, TRIAL_MS=100)
    with virtual_board(files) as name:
        yield name

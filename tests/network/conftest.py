import pytest

from support.radio_boards import Boards


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    """A gateway saves its tags in the working folder, and flashing a model looks there for its site."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def with_a_boards_memory(monkeypatch):
    monkeypatch.setattr("gc.mem_free", lambda: 100_000, raising=False)
    monkeypatch.setattr("gc.collect", lambda: None)  # the firmware calls it at every join, and CPython's is slow


@pytest.fixture
def boards(tmp_path, monkeypatch):
    with Boards(tmp_path / "boards", monkeypatch) as boards:
        yield boards

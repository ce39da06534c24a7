import pytest

from rayfix.live import tags


@pytest.fixture
def settled(monkeypatch):
    """Every fix's zone counts, even a track's first."""
    monkeypatch.setattr(tags, "SETTLING_S", 0)

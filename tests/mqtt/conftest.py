import pytest

from rayfix import train
from rayfix.inputs import espresense_reports
from rayfix.live import tags
from rayfix.mqtt import broker
from rayfix.site.editing import save_site, site_data
from support.broker import Mosquitto
from support.sites import small_plan


@pytest.fixture
def mosquitto(tmp_path):
    return Mosquitto(tmp_path)


@pytest.fixture(scope="session")
def quick_model(tmp_path_factory):
    """Its periods are short, and its tags soon go away."""
    folder = tmp_path_factory.mktemp("quick")
    site = save_site(folder, site_data(small_plan()) | {"period": 0.25, "away_after": 3})
    train(site, "tracker", no_survey=True).save(folder / "model.rayfix")
    return folder / "model.rayfix"


@pytest.fixture
def quickly(monkeypatch):
    """Shorten the host's own waits to suit `quick_model`."""
    monkeypatch.setattr(tags, "SETTLING_S", 2.0)
    monkeypatch.setattr(espresense_reports, "STANDS_S", 1.5)
    monkeypatch.setattr(broker, "PROBE_AFTER_S", 0.25)
    monkeypatch.setattr(broker, "ANSWER_WITHIN_S", 1.0)

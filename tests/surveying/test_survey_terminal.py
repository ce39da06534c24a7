"""`rayfix survey`, with readings that arrive through a real broker."""

import threading
import time

import pytest

from rayfix import load_site
from rayfix.site.editing import save_site, site_data
from rayfix.site.survey import read_survey
from rayfix.sources import SourceOptions
from rayfix.surveying import guiding
from support.broker import Listener, Mosquitto
from support.sites import small_plan
from support.tools import rayfix


@pytest.fixture
def site(tmp_path):
    return save_site(tmp_path / "site", site_data(small_plan()) | {"tags": [{"id": "keys"}, {"id": "badge"}]}).folder


@pytest.fixture
def broker(tmp_path):
    stop = threading.Event()

    def transmit(nodes):
        while not stop.wait(0.1):
            for tag in "keys", "badge":
                nodes.publish(f"espresense/devices/{tag}/a1", {"id": tag, "rssi": -60})

    with Mosquitto(tmp_path) as broker, Listener(broker) as nodes:
        (thread := threading.Thread(target=transmit, args=[nodes])).start()
        yield broker
        stop.set()
        thread.join()


def test_a_dialogue_records_points_and_rooms_and_a_later_one_goes_on(site, broker):
    def survey(*lines, options=()):
        times = "--seconds", 2, "--room-seconds", 3
        return rayfix("survey", site, "--mqtt", broker.url, *times, *options, input="\n".join([*lines, ""])).stderr

    said = survey("badge", "", "50 50", "nonsense", "8,5 2", "quit")
    assert "outside the floor's outline" in said and "wasn't understood" in said
    assert "Next: x " in said and "% covered" in said and "####" in said and "on the spot: 2" in said
    first = read_survey(load_site(site))
    assert set(first["tag"]) == {"badge"} and first["x"].nunique() == 2 and first["x"].iloc[-1] == 8.5

    assert "Walk round pantry: 3" in survey("undo", "room pantry", options=("--tag", "keys"))
    rows = read_survey(load_site(site))
    assert list(rows["x"].dropna().unique()) == [first["x"].iloc[0]]
    assert set(rows[rows["zone"] == "pantry"]["tag"]) == {"keys"}


def test_a_walk_in_the_terminal(site, broker):
    def surveyor():
        yield from ("walk", "1 1")
        time.sleep(3)
        yield from ("4 1", "stop", "quit")

    guiding.survey(load_site(site), SourceOptions(mqtt=broker.url, no_board=True), "keys", 1, 1, surveyor().__next__)
    walked = read_survey(load_site(site))
    assert walked["x"].nunique() > 1 and walked["x"].between(1, 4).all() and set(walked["y"]) == {1}


def test_no_dialogue_starts_without_the_broker(site, tmp_path):
    done = rayfix("survey", site, "--mqtt", Mosquitto(tmp_path).url, "--tag", "keys", input="\n", check=False)
    assert done.returncode == 1 and done.stderr.startswith("error: can't reach")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [(("--tag", "cat"), "one of keys, badge"), (("--replay", "walk.csv"), "needs live radios")],
)
def test_mistakes_are_explained(site, options, complaint):
    done = rayfix("survey", site, *options, check=False)
    assert done.returncode == 1 and complaint in done.stderr

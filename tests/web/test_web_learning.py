"""`serve` learns by itself, from each kind of source."""

import errno
import math
import os
import shutil
import time
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from playwright.sync_api import expect

from rayfix import load_model, load_site, train
from rayfix.backup import back_up, restore
from rayfix.deploy.flashing import FlashOptions, flash_model, flash_role
from rayfix.deploy.roles import RadioOptions
from rayfix.errors import RayfixError
from rayfix.methods.learning.traffic import Traffic
from rayfix.methods.lesson import AnchorChange, Lesson
from rayfix.methods.unlabelled import Unlabelled
from rayfix.model.model import Model
from rayfix.radio.simulator import Radio, Simulator
from rayfix.records import Event, Health, Reading
from rayfix.service import training
from rayfix.service.learner import Pace
from rayfix.service.model_store import ModelFile
from rayfix.service.traffic import TrafficStore
from rayfix.site.editing import save_site, site_data
from rayfix.site.links import write_links
from rayfix.site.loading import validate_site
from rayfix.site.moves import note_places
from rayfix.sources import SourceOptions
from support.broker import Listener, Mosquitto
from support.radios import FLAGS, address
from support.sites import small_plan
from support.tools import eventually
from support.wards import Ward
from support.web import served, station_in

EAGER = Pace(round_periods=1, first_wait_s=0, niceness=0)
ON_REQUEST = replace(EAGER, first_wait_s=math.inf)
READERS = ["a1", "a2", "a5"]
RULES = [{"when": "leave", "zone": "kitchen"}, {"when": "enter", "zone": "study"}]


def mixed_boards():
    """The building, whose readers differ enough that there is much to learn."""
    return Simulator(small_plan(), Radio(anchor_spread_db=7), seed=3)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder, air = tmp_path_factory.mktemp("unsurveyed"), mixed_boards()
    tags = [{"id": "keys", "mac": address(1).hex(":")}]
    site = save_site(folder, site_data(small_plan()) | {"tags": tags, "alerts": RULES})
    Traffic.of(site, air.readings({str(number): air.walk(160) for number in range(5)})).save(folder / "traffic.npz")
    train(folder, no_survey=True).save(folder / "model.rayfix")
    return folder


@pytest.fixture
def home(template, tmp_path):
    """A site with a model that had no survey, and the traffic of some minutes."""
    return shutil.copytree(template, tmp_path / "home")


def with_lesson(model, *changes):
    lesson, notes = Lesson(60, 1, changes, (2, 3, "1"), np.zeros(0)), tuple(one.message for one in changes)
    return replace(model, locator=replace(model.locator, lesson=lesson, notes=notes))


def post(server):
    heard = mixed_boards().readings_at(1.5, 1.5)
    readings = [{"anchor": anchor, "tag": "keys", "rssi": rssi} for anchor, rssi in heard.items()]
    server.request("POST", "/api/readings", readings)


def runs_a_learnt_model(server):
    status = server.get("status")
    return (model := status["model"]) and model["lesson"] and status["gateway"]["model"] == model["hash"] and model


def learning(server):
    return server.get("status")["learning"]


def test_a_better_model_is_adopted_shown_and_taken_back_for_good(home, visit):
    first = load_model(home / "model.rayfix").hash
    with served(station_in(home, pace=EAGER)) as server:
        user = visit(server.url + "#model")
        learnt = eventually(lambda: runs_a_learnt_model(server))
        assert 300 < learnt["lesson"]["walked_s"] <= 800
        expect(user.panel).to_contain_text("of walking learnt")
        user.press("Return to the previous model")
        expect(user.panel).to_contain_text("adopts none for a week")
        eventually(lambda: server.get("status")["gateway"]["model"] == first)
    with served(station_in(home, pace=EAGER)) as server:
        reviewed = []
        review = server.station.learner.review
        server.station.learner.review = lambda: reviewed.append(review())
        eventually(lambda: len(reviewed) > 1)
        assert learning(server)["state"] == "paused" and load_model(home / "model.rayfix").hash == first
        user = visit(server.url + "#model")
        user.press("Learn now")
        assert eventually(lambda: runs_a_learnt_model(server))["hash"] == learnt["hash"]
        user.page.get_by_label("Learn from the tags").uncheck()
        expect(user.panel).to_contain_text("Nothing is gathered")
    assert not load_site(home).learning


def test_a_site_with_no_model_gets_one_from_readings_over_mqtt(home, tmp_path):
    for name in "model.rayfix", "traffic.npz":
        (home / name).unlink()
    air = mixed_boards()
    with (
        Mosquitto(tmp_path) as broker,
        Listener(broker) as node,
        served(station_in(home, SourceOptions(mqtt=broker.url, no_board=True), pace=EAGER)) as server,
    ):

        def located():
            for anchor, rssi in air.readings_at(2, 2).items():
                node.publish(f"rayfix/small/readings/{anchor}", {"tag": "keys", "rssi": rssi})
            return server.get("tags")

        eventually(located)
    assert load_model(home / "model.rayfix").board == "unix"


def test_what_is_kept_is_anonymous_needs_no_raw_readings_and_is_backed_up(home, tmp_path):
    (path := home / "traffic.npz").unlink()
    station = station_in(home, pace=ON_REQUEST)
    station._log = replace(station._log, most_readings=0)
    with served(station) as server:
        server.wait_for_gateway()
        station.session.feed([Health(time.time(), "a6", False)])
        eventually(lambda: server.get("anchors")[5]["state"] == "down")
        eventually(lambda: station.session.feed([Reading(time.time(), "keys", "a1", -50)]) or path.exists())
        back_up(home, tmp_path / "backup.zip")
    restore(tmp_path / "backup.zip", tmp_path / "restored")
    kept = Traffic.load(tmp_path / "restored" / "traffic.npz")
    assert kept.levels[..., 0].max() == -50 and kept.up[0, 0].tolist() == [True] * 5 + [False]
    with np.load(path) as arrays:
        texts = {text for array in arrays.values() if array.dtype.kind == "U" for text in array.ravel()}
        assert texts == set(small_plan().anchor_ids)
        assert all(array.max() < 1000 for array in arrays.values() if array.dtype.kind in "fiu" and array.size)


def test_an_anchor_that_is_down_is_so_for_readings_that_come_late(tmp_path):
    ward = Ward()
    ward.after(1, (Health, "a6", False))
    store = TrafficStore(tmp_path, ward.state, round_periods=120)
    store.write([])
    store.write([Reading(ward.now - 2, "t1", "a1", -50)])
    store.close()
    assert Traffic.load(store.path).up[0, 0].tolist() == [True] * 5 + [False]


def test_switched_off_it_gathers_and_learns_nothing(home):
    (home / "traffic.npz").unlink()
    save_site(home, site_data(load_site(home)) | {"learning": False})
    with served(station_in(home, pace=EAGER)) as server:
        eventually(lambda: post(server) or server.get("tags"))
        assert "switched off" in server.request("POST", "/api/learn").json()["error"]
    assert not (home / "traffic.npz").exists()


def test_a_damaged_file_of_traffic_is_set_aside_and_gathered_anew(home, caplog):
    (home / "traffic.npz").write_bytes(b"cut short")
    with served(station_in(home, pace=ON_REQUEST)) as server:
        eventually((home / "traffic.npz.unreadable").exists)
        eventually(lambda: post(server) or (home / "traffic.npz").exists())
    assert (home / "traffic.npz.unreadable").read_bytes() == b"cut short" and "is damaged" in caplog.text
    assert len(Traffic.load(home / "traffic.npz"))


def test_new_links_reach_the_model_with_no_traffic(home):
    (home / "traffic.npz").unlink()
    site, first = load_site(home), load_model(home / "model.rayfix")
    with served(station_in(home, pace=EAGER)) as server:
        write_links(site, Unlabelled.read(site, mixed_boards().links()).links)
        eventually(lambda: server.get("status")["gateway"]["model"] not in (None, first.hash))
    linked = load_model(home / "model.rayfix")
    assert "30 links" in " ".join(linked.locator.notes) and (linked.board, linked.tags) == (first.board, first.tags)


def test_an_anchor_that_moves_with_no_survey_is_asked_about_and_its_traffic_set_aside(home):
    with served(station_in(home, pace=ON_REQUEST)) as server:
        anchors = server.get("site")["site"]["anchors"]
        assert server.edit(anchors=[anchors[0] | {"x": 4}, *anchors[1:]])["displaced"] == ["a1"]
        assert server.send("site/moved", anchor="a1", moved=True)["displaced"] == []
    assert Traffic.of(load_site(home), home / "traffic.npz").up.any(axis=(0, 1)).tolist() == [False, *[True] * 5]


def test_an_edited_site_is_trained_again_unasked(home):
    note_places(site := load_site(home))
    data = site_data(site)
    data["anchors"][0] |= {"x": 8, "y": 4}
    save_site(home, data)
    with served(station_in(home)) as server:
        assert "(anchors). The server will soon train it again" in server.get("status")["advice"]
    with served(station_in(home, pace=EAGER)) as server:
        eventually(lambda: not server.get("status")["advice"])
    model = load_model(home / "model.rayfix")
    assert model.site.anchors[0].x == 8
    assert not set(model.locator.lesson.stretches) & set(Traffic.load(home / "traffic.npz").checksums), "a1 is left out"


def test_an_edit_does_not_cost_what_was_learnt_from_traffic_that_is_gone(home, monkeypatch):
    (home / "traffic.npz").unlink()
    unlearnt = load_model(path := home / "model.rayfix")
    (learnt := with_lesson(unlearnt)).save(path)
    save_site(home, site_data(load_site(home)) | {"tag_height": 0.5})
    monkeypatch.setattr(training.Training, "run", lambda *_: unlearnt)
    with served(station_in(home, pace=EAGER)) as server:
        eventually(lambda: "no better model" in learning(server)["message"])
    assert load_model(path).hash == learnt.hash


def test_a_changed_reader_is_named_once_and_as_on_the_map(home, visit):
    swap = AnchorChange("a1", "swapped", "Anchors a1 and a2 have changed places.")
    with_lesson(load_model(home / "model.rayfix"), swap).save(home / "model.rayfix")
    data = site_data(load_site(home))
    data["anchors"][1]["name"] = "Front door"
    save_site(home, data)
    with served(station_in(home)) as server:
        panel = visit(server.url + "#model").panel
        expect(panel.get_by_text("changed places")).to_have_text(["Anchors a1 and Front door have changed places."])
        expect(panel).to_contain_text("ring on the map: x 2.0, y 3.0")


def test_no_model_is_lost_to_a_full_disk_or_to_a_kill_while_flashing(home, trained, monkeypatch):
    models, other = ModelFile(None, home), load_model(trained / "model.rayfix")
    first = models.current()
    models.stage(other)
    restarted = ModelFile(None, home)
    restarted.look_for([first.hash])
    assert restarted.current().hash == first.hash
    restarted.look_for([other.hash])
    for writer in (shutil, "copyfile"), (Model, "save"):
        with monkeypatch.context() as patch, pytest.raises((OSError, RayfixError), match="No space"):
            patch.setattr(*writer, Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
            models.install(models.previous(), is_return=True)
        assert (models.current().hash, models.previous().hash) == (other.hash, first.hash)


def test_a_model_of_another_method_or_another_survey_is_left_alone(trained, template):
    shutil.copy(template / "traffic.npz", trained)
    with (trained / "survey.csv").open("a") as survey:
        survey.write("99999,surveyor,a1,-50,1,1,1\n")
    with served(station_in(trained, pace=EAGER)) as server:
        assert "the survey isn't the one" in server.request("POST", "/api/learn").json()["error"]
        (knn := train(trained, "knn", folds=0)).save(trained / "model.rayfix")
        eventually(lambda: server.get("status")["gateway"]["model"] == knn.hash)
        assert learning(server)["state"] == "blocked" and "this model is knn" in learning(server)["message"]


def test_learning_is_nice_and_gives_way_to_training_which_takes_in_the_traffic(home, monkeypatch):
    started, start = [], training.subprocess.Popen

    def spy(command, **options):
        """The first never ends by itself."""
        started.append(start(command if started else ["cat"], **options))
        return started[-1]

    monkeypatch.setattr(training.subprocess, "Popen", spy)
    with served(station_in(home, pace=replace(ON_REQUEST, niceness=Pace.niceness))) as server:
        server.send("learn")
        eventually(lambda: started and os.getpriority(os.PRIO_PROCESS, started[0].pid) == 19)
        assert server.run_job("train")["state"] == "done"
        assert started[0].returncode < 0 and load_model(home / "model.rayfix").locator.lesson


def test_a_gateway_is_flashed_with_no_event_or_alert_unless_its_network_would_change(home, boards):
    air, events = mixed_boards(), []
    boards.senders["keys"] = lambda: (address(1), FLAGS, air.readings_at(1.5, 4))
    port = flash_model(home / "model.rayfix", boards.plug("a1"), FlashOptions(radio=RadioOptions("a1", site=home)))
    for name in READERS[1:]:
        flash_role(home, "reader", boards.plug(name), FlashOptions(radio=RadioOptions(anchor=name)))
    subscribers = [lambda records: events.extend(one for one in records if isinstance(one, Event))]
    with served(station_in(home, SourceOptions([port]), pace=ON_REQUEST, subscribers=subscribers)) as server:

        def is_settled():
            tag = server.station.state.tags.by_name.get("keys")
            return tag and tag.fix and tag.fix.time >= tag.settles_at

        eventually(lambda: is_settled() and events and events[-1][2:] == ("enter", "kitchen"))
        before = events.copy(), server.get("alerts")
        server.send("learn")
        learnt = eventually(lambda: runs_a_learnt_model(server))
        eventually(is_settled)
        assert (events, server.get("alerts")) == before
        eventually(lambda: [row["anchor"] for row in server.get("anchors") if row["state"] == "up"] == READERS)

        server.edit(network={"gateway_anchor": "a1", "port": 19_999})
        assert "flash it once yourself" in server.run_job("model/return")["message"]
        eventually(lambda: server.get("status")["gateway"]["model"] == learnt["hash"])


@pytest.mark.slow
def test_going_back_to_a_model_that_disagrees_moves_no_resting_tag(home):
    data, events = site_data(load_site(home)), []
    data["anchors"] = [anchor | {"x": 10 - anchor["x"]} for anchor in data["anchors"]]
    (mirrored := train(validate_site(data), no_survey=True)).save(home / "model.rayfix.previous")
    subscribers = [lambda records: events.extend(one for one in records if isinstance(one, Event))]
    with served(station_in(home, pace=ON_REQUEST, subscribers=subscribers)) as server:
        before = eventually(lambda: post(server) or events.copy())
        server.send("model/return")
        eventually(lambda: post(server) or ((hold := server.station.state.tags.by_name["keys"].hold) and hold.first))
        assert server.get("status")["gateway"]["model"] == mirrored.hash
        assert events == before and server.get("tags")[0]["zone"] == "kitchen"

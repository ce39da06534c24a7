import logging
from pathlib import Path

import numpy as np
import pytest
import shapely
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from rayfix import RayfixError, load_site, train
from rayfix.importers.espresense.building import building_of
from rayfix.importers.espresense.config import Config
from rayfix.importers.espresense.site import site_from_espresense
from rayfix.radio.movement import stand
from rayfix.radio.simulator import Radio, Simulator
from rayfix.radio.walls import count_walls
from rayfix.site.editing import check_site
from rayfix.site.secrets import Secrets
from support.broker import Listener, Mosquitto
from support.tools import eventually, rayfix

HOUSE = Path(__file__).with_name("companion.yaml")
IRK = "ec0234a357c8ad05341010a60a397d9b"
CONFIG = f"""\
mqtt:
  host:
  password: hunter2
away_timeout: 120
floors:
  - id: ground
    name: Ground
    bounds: [[0, 0, 0], [10, 6, 3]]
    rooms:
      - name: Hall
        points: [[0, 0], [4, 0], [4, 6], [0, 6], [0, 0]]
  - name: First Floor
    bounds: [[0, 0, 3], [10, 6, 6]]
    rooms:
      - name: Hall
        points: [[0, 0], [4, 0], [4, 6]]
nodes:
  - name: Lab Door
    point: [0.2, 3.0, 1.8]
    floors: [ground]
  - name: 007
    point: [5, 3, 4.2]
    floors: [ground, first_floor]
  - name: Robot
    point: [1, 1, 0]
    stationary: false
devices:
  - id: "iBeacon:*"
  - id: "known:c30000123456"
  - id: "irk:{IRK}"
    name: Blue Phone
"""


def test_espresense_floors_rooms_and_nodes_come_over(tmp_path):
    (tmp_path / "config.yaml").write_text(CONFIG)
    said = rayfix("init", "s", "--from-espresense", "config.yaml", cwd=tmp_path).stderr
    site = load_site(tmp_path / "s")
    anchors = [(anchor.id, anchor.floor, anchor.z) for anchor in site.anchors]
    assert anchors == [("lab_door", "ground", 1.8), ("007", "first_floor", 1.2), ("robot", None, None)]
    assert [(zone.name, len(zone.polygon)) for zone in site.zones] == [("Hall (Ground)", 4), ("Hall (First Floor)", 3)]
    assert (site.tag_ids, site.away_after) == (("known:c30000123456", "blue_phone"), 120)
    assert IRK not in said + (tmp_path / "s/site.toml").read_text()
    assert IRK in Secrets(tmp_path / "s").path.read_text()


def test_an_accent_typed_apart_from_its_letter_stays_in_the_name(tmp_path):
    (tmp_path / "config.yaml").write_text("nodes:\n  - name: Ku\u0308che", encoding="utf-8")
    assert site_from_espresense(tmp_path / "s", tmp_path / "config.yaml").anchor_ids == ("küche",)


def test_a_broken_configuration_is_not_quoted(tmp_path):
    (tmp_path / "config.yaml").write_text(CONFIG.replace("hunter2", "hunter2: ["))
    with pytest.raises(RayfixError, match="line 3") as raised:
        site_from_espresense(tmp_path / "s", tmp_path / "config.yaml")
    assert "hunter2" not in str(raised.value)


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    folder = tmp_path_factory.mktemp("house")
    said = rayfix("init", folder, "--from-espresense", HOUSE).stderr
    return load_site(folder), said


def test_floors_are_built_from_rooms_and_nodes_and_not_from_bounds(house):
    site, _ = house
    assert site.floor_ids == ("ground", "Upstairs")
    assert site.zone_names == (
        "Kitchen",
        "Lounge",
        "Bath (ground)",
        "Shed",
        "Wardrobe",
        "Bedroom",
        "Study",
        "Bath (Upstairs)",
    )
    ground = site.floors[0]
    inside = shapely.contains_xy(shapely.Polygon(ground.outline), [2, 5.5, 16, 13, -6], [4.7, 8, 2, 7, 2])
    assert inside.tolist() == [True, True, True, False, False]
    # Through the wall between kitchen and lounge, which is counted once; through its door; within the lounge.
    assert count_walls([[4, 1], [4, 2], [8, 3]], [[6, 1], [6, 2], [8, 5]], ground.walls).tolist() == [1, 0, 0]
    places = {anchor.id: (anchor.floor, anchor.z) for anchor in site.anchors}
    assert [places[name] for name in ("sofa", "gate", "study", "landing")] == [
        ("ground", 0.4),
        ("ground", 1),
        ("Upstairs", 0.8),
        ("Upstairs", 1.2),
    ]


def test_whatever_is_dropped_or_guessed_is_said(house):
    _, said = house
    dropped = ["Porch", "World", "Street", "Floor outside", "Floor attic", "Node Study"]
    assert all(f"{name} was left out" in said for name in dropped)
    assert all(part in said for part in ("Study crosses", "door guessed", "lists downstairs", "tile:*", "out: mqtt"))
    assert "hunter2" not in said


def test_tags_are_found_in_their_rooms_with_no_survey(house):
    site, _ = house
    middles = {"Kitchen": (2.5, 2), "Lounge": (8.5, 3), "Bath (ground)": (2, 7), "Shed": (16.5, 1.5)}
    tracks = {room: stand(np.array(middle), 20, 0) for room, middle in middles.items()}
    readings = Simulator(site, Radio(shadowing_db=0)).readings(tracks | {"Study": stand(np.array([8, 2]), 20, 1)})
    last = train(site, no_survey=True).locate(readings).groupby("tag").last()
    assert list(last["zone"]) == list(last.index)


@pytest.mark.parametrize(
    ("floors", "expected"),
    [
        ([{"id": "a", "bounds": [[-50, -50, 0], [50, 50, 3]]}], (-1.5, -1.5, 7.5, 5.5)),
        ([{"id": "a", "bounds": [[0, 0, 0], [6, 4, 3]]}], (0, 0, 6, 4)),
        ([{"id": "garden"}], (-1.5, -1.5, 7.5, 5.5)),
    ],
)
def test_a_floor_with_no_rooms_lies_round_its_nodes(floors, expected):
    nodes = [{"name": "a", "point": [1, 1, 1]}, {"name": "b", "point": [5, 3, 1]}]
    (floor,) = building_of(Config(floors=floors, nodes=nodes))["floors"]
    assert shapely.Polygon(floor["outline"]).bounds == pytest.approx(expected)


def test_an_outdoor_area_with_a_node_is_a_room_of_the_ground_floor():
    config = yaml.safe_load(HOUSE.read_text())
    config["nodes"].append({"name": "Lamp", "point": [5, -7, 3], "floors": ["outside"]})
    zones = building_of(Config(**config))["zones"]
    assert [zone["floor"] for zone in zones if zone["name"] == "Street"] == ["ground"]


def floor_of(id, low, high, **rooms):
    drawn = [{"name": name, "points": list(shapely.box(*sides).exterior.coords)} for name, sides in rooms.items()]
    return {"id": id, "bounds": [[-50, -50, low], [50, 50, high]], "rooms": drawn}


@pytest.mark.parametrize(
    ("other", "third_node", "floors"),
    [
        (floor_of("other", 0.5, 10), ([7, 3, 1], "other", "ground"), "ground ground"),
        (floor_of("other", 0, 3, plot=(-20, -20, 40, 40)), ([7, 3, 1], "ground"), "ground ground"),
        (floor_of("other", 0, 9, plot=(-20, -20, 40, 40)), ([-6, 3, 1], "other"), "ground ground"),
        (floor_of("other", 0, 3, gym=(10, 0, 14, 4)), ([12, 3, 1], "other"), "ground other"),
        (floor_of("other", 0, 3, gym=(10, 0, 14, 4)), ([12, 3, 1], "ground", "other"), "ground other"),
        (floor_of("other", -5, 9, cellar=(0, 0, 8, 4)), ([2, 3, -1], "other"), "ground other"),
        (floor_of("other", 3, 6), ([2, 3, 4], "ground", "other"), "ground other"),
    ],
    ids=["no rooms", "no nodes", "a node outside", "an annex", "a shared node", "loose bounds", "an undrawn storey"],
)
def test_a_catch_all_floor_is_told_from_a_storey_whatever_it_is_called(other, third_node, floors):
    nodes = [([1, 1, 1], "other", "ground"), ([7, 1, 1], "other", "ground"), third_node]
    nodes = [{"name": f"n{n}", "point": point, "floors": listed} for n, (point, *listed) in enumerate(nodes)]
    ground = floor_of("ground", 0, 3, den=(0, 0, 4, 4), hall=(4, 0, 8, 4))
    building = building_of(Config(floors=[other, ground], nodes=nodes))
    assert [anchor["floor"] for anchor in building["anchors"]] == ["ground", *floors.split()]
    assert {floor["id"] for floor in building["floors"]} == set(floors.split())
    assert {zone["name"] for zone in building["zones"]} - {"gym", "cellar"} == {"den", "hall"}


METRES = st.integers(0, 120).map(lambda tenths: tenths / 10)
POINTS = st.tuples(METRES, METRES)
BOXES = st.tuples(METRES, METRES, METRES, METRES).map(lambda sides: list(shapely.box(*sides).exterior.coords))
ROOMS = st.fixed_dictionaries({"name": st.sampled_from("abcdA"), "points": BOXES | st.lists(POINTS, max_size=6)})


@settings(max_examples=60)
@given(st.lists(ROOMS, max_size=6), st.lists(POINTS, min_size=1, max_size=3))
def test_any_rooms_give_a_valid_site_whose_outline_encloses_them(rooms, points):
    nodes = [{"name": f"n{number}", "point": point} for number, point in enumerate(points)]
    site = check_site(Path(), {"name": "s", **building_of(Config(floors=[{"id": "f", "rooms": rooms}], nodes=nodes))})
    outline = shapely.Polygon(site.floors[0].outline)
    assert all(shapely.make_valid(shapely.Polygon(zone.polygon)).difference(outline).area < 1e-3 for zone in site.zones)
    assert all(outline.distance(shapely.Point(point)) < 0.5 for point in points)


def test_devices_that_fit_a_pattern_are_offered_from_the_broker(tmp_path, monkeypatch, caplog):
    reports = {
        "tile:12": {},
        "tile:34": {},
        "tile:neighbours": {},
        "tile:56": {"name": "Blue Keyring"},
        f"irk:{IRK}": {"name": "Jo's phone"},
        "apple:1005:9-26": {"name": "Watch"},
        "md:0059:8": {},
        "node:hall": {"name": "Hall"},
    }
    monkeypatch.setattr("rayfix.importers.espresense.devices.LISTEN_S", 0)
    with Mosquitto(tmp_path) as broker, Listener(broker) as nodes, caplog.at_level(logging.INFO):
        for device, fields in reports.items():
            nodes.publish(f"espresense/devices/{device}/hall", {"id": device, "rssi": -60, **fields}, retain=True)
        nodes.publish(f"espresense/settings/irk:{'ab' * 16}/config", {"id": "phone:sam", "name": "Sam"}, retain=True)
        eventually(lambda: nodes.on("espresense/settings/#"))
        offered = []
        site = site_from_espresense(
            tmp_path / "s", HOUSE, broker.url, lambda one: offered.append(one) or one != "tile:34"
        )
    assert site.tag_ids == ("name:Blue Keyring", "jo_s_phone", "phone:sam", "tile:12", "name:Watch")
    assert len(offered) == 5 and IRK not in caplog.text + "".join(offered)
    assert IRK in Secrets(tmp_path / "s").path.read_text()

import pytest

from rayfix import RayfixError, load_site
from rayfix.importers.table import site_from_table
from rayfix.importers.template import site_from_template
from rayfix.model.training import load_samples
from rayfix.site.columns import ColumnChoices
from rayfix.site.stream import NOT_HEARD
from rayfix.site.survey import find_trials
from support.tools import rayfix

TABLE = """\
WAP1,WAP2,WAP3,ECoord,NCoord,FloorID,BuildingID,SpaceID
-50,100,100,1.5,2,1,0,101
-60,-70,,1.5,2,1,0,101
-200,-40,100,8,2.5,2,0,204
"""
HEARD = [[-50, NOT_HEARD, NOT_HEARD], [-60, -70, NOT_HEARD], [NOT_HEARD, -40, NOT_HEARD]]


def imported(tmp_path, text, name="site", **choices):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    return load_samples(site_from_table(tmp_path / name, tmp_path / "t.csv", None, ColumnChoices(**choices)))


def test_init_makes_a_site_and_never_overwrites_one(tmp_path):
    rayfix("init", tmp_path / "my lab")
    assert load_site(tmp_path / "my lab").name == "my lab"
    again = rayfix("init", tmp_path / "my lab", check=False)
    assert again.returncode == 1 and "exists already" in again.stderr


def test_a_table_and_its_trial_become_a_site(tmp_path):
    (tmp_path / "train.csv").write_text(TABLE)
    (tmp_path / "test.csv").write_text("floorid,wap2,ecoord,ncoord\n2,-45,7,2\n1,-80,1,1\n")
    said = rayfix("init", "s", "--from-table", "train.csv", "--trial", "test.csv", cwd=tmp_path).stderr
    assert all(part in said for part in ("ECoord: x", "WAP1, WAP2, WAP3: 3 anchors", "SpaceID: ignored, not RSSI"))
    site, samples = load_samples(load_site(tmp_path / "s"))
    assert (samples.floor.tolist(), samples.track.tolist(), samples.place.tolist()) == ([0, 0, 1], [0, 1, 2], [0, 0, 1])
    readings, truth = find_trials(site)[0].read(site)
    assert readings.to_numpy().tolist() == [[0.5, "scan-1", "WAP2", -45], [0.5, "scan-2", "WAP2", -80]]
    assert truth[["time", "tag", "x", "floor"]].to_numpy().tolist() == [[1, "scan-1", 7, "2"], [1, "scan-2", 1, "1"]]


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeffOur survey;March\r\n\r\n" + TABLE.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        TABLE.replace(",", "\t").replace("ECoord", " X (m) ").replace("NCoord", "y"),
        "".join(f"{index or ''},{line},\n\n" for index, line in enumerate(TABLE.splitlines())),
        "\n".join(",".join(reversed(line.split(","))) for line in TABLE.splitlines()),
        TABLE.replace("100", "-110").replace("-200", "-110"),
        TABLE.replace("SpaceID\n", "SpaceID\ndBm,dBm,dBm,[m],[m],-,-,\n"),
        TABLE.replace("100", "-999").replace("-200", "-999"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    _, samples = imported(tmp_path, text)
    assert (samples.rssi.tolist(), samples.xy.tolist()) == (HEARD, [[1.5, 2], [1.5, 2], [8, 2.5]])


def test_options_override_the_guesses(tmp_path):
    roles = {"x": "NCoord", "y": "ECoord", "zone": "SpaceID"}
    site, samples = imported(tmp_path, TABLE, roles=roles, anchors=["wap[12]"], ignore=["FloorID"], not_heard=[-70])
    assert (site.anchor_ids, site.floor_ids, site.zone_names) == (("WAP1", "WAP2"), ("1",), ("101", "204"))
    assert (samples.xy[0].tolist(), samples.rssi[1].tolist()) == ([2, 1.5], [-60, NOT_HEARD])


def test_a_rare_marker_is_told_from_weak_readings(tmp_path):
    levels = [*range(-102, -40), *range(-102, -40)]
    _, samples = imported(tmp_path, "a,b,x,y\n" + "".join(f"-50,{dbm},1,1\n" for dbm in levels))
    assert samples.rssi[:, 1].tolist() == levels
    _, samples = imported(tmp_path, "a,b,x,y\n" + "".join(f"-50,{dbm},1,1\n" for dbm in [-105] * 9 + levels), "marked")
    assert samples.rssi[:, 1].tolist() == [NOT_HEARD] * 9 + levels


def test_a_trial_may_have_a_marker_of_its_own(tmp_path):
    (tmp_path / "train.csv").write_text(TABLE)
    (tmp_path / "test.csv").write_text(TABLE.replace("100", "-110"))
    site = site_from_table(tmp_path / "s", tmp_path / "train.csv", tmp_path / "test.csv")
    assert find_trials(site)[0].read(site)[0]["rssi"].tolist() == [-50, -60, -70, -40]


def test_too_many_anchors_are_blamed_on_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr("rayfix.limits.ANCHORS", 3)
    with pytest.raises(RayfixError, match=r"t\.csv has 4 anchors, and the limit is 3"):
        imported(tmp_path, "a,b,c,d,x,y\n-50,-50,-50,-50,1,1")


def test_buildings_that_share_coordinates_and_names_stay_apart(tmp_path):
    site, samples = imported(tmp_path, "a,x,y,floor,building,room\n-50,1,1,2,A,hall\n-80,1,1,2,B,hall\n-70,3,1,2,B,\n")
    assert (site.floor_ids, site.zone_names) == (("A/2", "B/2"), ("A/hall", "B/hall"))
    assert (samples.floor.tolist(), samples.zone.tolist()) == ([0, 1, 1], [0, 1, -1])


def test_a_table_given_in_place_of_a_site_is_pointed_to_init(tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    for mistake in (load_site, site_from_template):
        with pytest.raises(RayfixError, match=r"t.csv is a file.*rayfix init DIR"):
            mistake(tmp_path / "t.csv")


def test_timed_rows_stay_a_track(tmp_path):
    _, samples = imported(tmp_path, "time,a,x,y\n10.5,-50,1,1\n11.5,-52,2,1\n")
    assert (samples.period.tolist(), samples.track.tolist()) == ([10, 11], [0, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("-", ""), "minus sign"),
        (TABLE.partition("\n")[2], "no header"),
        (TABLE.replace("WAP1", "w" * 129), "t.csv, line 1: the title .* longer"),
        ("aa:bb:cc:00:11:22,AABBCC001122,x,y\n-50,-60,1,1", "t.csv, line 1: two columns"),
        (TABLE.replace("ECoord", "east"), "--x and --y"),
        (TABLE.replace("-60", "-6o"), "line 3: WAP1 '-6o' isn't a number"),
        (TABLE.replace("8,2.5", ",2.5"), "line 4: ECoord is missing"),
        ("a,lon,lat\n-50,8.5401,47.3701\n-60,8.5402,47.3703", "degrees"),
        ("a,x,y,time\n-50,1,1,20200209114724", "no Unix time.*--lone-scans"),
    ],
)
def test_a_doubtful_table_writes_nothing(tmp_path, text, message):
    with pytest.raises(RayfixError, match=message):
        imported(tmp_path, text)
    assert not (tmp_path / "site").exists()

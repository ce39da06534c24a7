import numpy as np
import pandas as pd
import pytest

from rayfix import RayfixError, load_site
from rayfix.model.training import load_samples
from rayfix.site.editing import save_site, site_data
from rayfix.site.stream import NOT_HEARD
from rayfix.site.survey import find_trials

SITE = """\
# Our lab.
name = "lab"
tag_height = 1.1  # on a lanyard

[[floors]]
id = "1"
outline = [[0, 0], [10, 0], [10, 6], [0, 6]]

[[anchors]]
id = "door"  # by the lift
x = 0
y = 1

[[anchors]]
id = "hall"  # loose cable
x = 9
y = 1

[[anchors]]
id = "desk"  # not placed yet
"""


def site_of(tmp_path, text=SITE):
    (tmp_path / "site.toml").write_text(text, encoding="utf-8")
    return load_site(tmp_path)


def survey(rows, columns="time tag anchor rssi x y"):
    return pd.DataFrame(rows, columns=columns.split())


@pytest.mark.parametrize(("name", "anchors"), {"tetam": 12, "library": 24, "hcxy": 56, "cetc": 52, "guelph": 3}.items())
def test_the_real_sites_load(real_site, name, anchors):
    site, samples = load_samples(load_site(real_site(name)))
    assert samples.rssi.shape[1] == anchors
    assert all(len(readings) > len(truth) > 500 for readings, truth in (t.read(site) for t in find_trials(site)))


def test_windows_files_and_bare_numbers_load(tmp_path):
    typed = "\ufeff" + SITE.replace('id = "1"', "id = 1").replace("\n", "\r\n")
    assert site_of(tmp_path, typed) == site_of(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tag_height", "tag_hieght", "line 3: unknown key 'tag_hieght': did you mean 'tag_height'"),
        ('id = "hall"', 'idd = "hall"', "line 15: unknown key 'idd'"),
        ("x = 9", 'x = "nine"', "line 16: anchors.x: .*number"),
        ('id = "hall"', "", "line 14: anchors.id is missing"),
        ("x = 9", "x = nan", "line 16: .*finite"),
        ("x = 9\n", "", "line 14: .*both x and y"),
        ("x = 9", "x = 9,5", "line 16.*'x = 9,5'.*decimal points"),
        ('"hall"', "\u201chall\u201d", "line 15.*straight quotes"),
        ("x = 9", "x =\u00a09", r"line 16.*x =\\xa09"),
        ("x = 9", "x = 9000", "span 9,000 m"),
        ("x = 9", "x = 9\nperiod = 2", "line 17: 'period' doesn't belong"),
        ("x = 9", "x = 9\ntimezone = 'UTC'", "did you mean 'time_zone', above the first table"),
        ("x = 9", "x = 9\nfloors = 2", "did you mean 'floor'"),
        ("x = 9", "x = 9\npolygon = 2", "remove it, or use one of id, name, x, y"),
        ("tag_height", "time_zone = 'Europe/Lundon'\ntag_height", "line 3: .*no time zone 'Europe/Lundon'"),
        ("[[floors]]", "[[tags]]\nid = 't'\nhome = 'attic'\n[[floors]]", "home of tag 't' is 'attic'"),
        ("[[floors]]", "[[tags]]\nid = 't'\nroom = 'attic'\n[[floors]]", "did you mean 'home'"),
        ("[[floors]]", "[[alerts]]\nwhen = 'stay'\nminutes = 5\n[[floors]]", "did you mean 'seconds'"),
        ("[[floors]]", "[[alerts]]\nwhen = 'stay'\ngroup = 'a'\n[[floors]]", "did you mean 'groups'"),
        ("[[floors]]", "[[alerts]]\nwhen = 'stay'\nfrom = '22:00'\n[[floors]]", "did you mean 'hours'"),
        ("[[floors]]", "[[alerts]]\nwhen = 'drift'\nname = 'a'\n[[floors]]", "use one of when, db, enabled"),
        ("x = 9", "x = 9\nfloor = 2", "'hall' is on floor '2'"),
        ('"hall"', '"door"', "two anchors are called 'door'"),
        ("[[floors]]", '[[floors]]\nid = "0"\n[[floors]]', "'door' has no floor"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, message):
    with pytest.raises(RayfixError, match=message):
        site_of(tmp_path, SITE.replace(old, new))


@pytest.mark.parametrize("table", ['[[floors]]\nid = "1"\noutline', '[[zones]]\nname = "z"\npolygon'])
def test_corners_must_go_round_an_area(tmp_path, table):
    for corners in ([[0, 0], [9, 0], [0, 6], [7, 6]], [[0, 0], [9, 0], [5, 0]]):
        with pytest.raises(RayfixError, match=r"line 4: .* crosses itself or encloses nothing"):
            site_of(tmp_path, f'name = "s"\n{table} = {corners}')
    round_a_courtyard = [[0, 0], [9, 0], [9, 9], [0, 9], [0, 0], [3, 3], [3, 6], [6, 6], [6, 3], [3, 3]]
    assert len(site_of(tmp_path, f'name = "s"\n{table} = {round_a_courtyard}').points()) == 10


def test_a_list_past_its_limit_is_counted(tmp_path):
    with pytest.raises(RayfixError, match="there are 101 floors, and the limit is 100"):
        site_of(tmp_path, 'name = "s"\n' + "".join(f"[[floors]]\nid = {number}\n" for number in range(101)))


def test_period_and_away_after_set_the_legend(tmp_path):
    legend = site_of(tmp_path, "period = 0.5\naway_after = 10\n" + SITE).legend()
    assert (legend.period_ms, legend.away_periods) == (500, 20)


def test_a_site_in_degrees_is_refused(tmp_path):
    anchors = [{"id": "a", "x": 8.5401, "y": 47.3701}, {"id": "b", "x": 8.5403, "y": 47.3702}]
    with pytest.raises(RayfixError, match="degrees"):
        save_site(tmp_path, {"name": "lab", "anchors": anchors})


def test_saving_keeps_comments_with_their_tables(tmp_path):
    data = site_data(site_of(tmp_path))
    save_site(tmp_path, data)
    assert (tmp_path / "site.toml").read_text() == SITE
    del data["anchors"][0]
    data["anchors"][1] |= {"x": 2.5, "y": 3}
    data["anchors"].append({"id": "new"})
    assert save_site(tmp_path, data).anchor_ids == ("hall", "desk", "new")
    text = (tmp_path / "site.toml").read_text()
    assert all(kept in text for kept in ("# Our lab.", "# on a lanyard", '"hall"  # loose', '"desk"  # not placed'))
    assert "lift" not in text and '\n\n[[anchors]]\nid = "new"' in text


def test_an_invalid_site_is_not_saved(tmp_path):
    with pytest.raises(RayfixError, match="two anchors"):
        save_site(tmp_path, site_data(site_of(tmp_path)) | {"anchors": [{"id": "a"}, {"id": "a"}]})
    assert (tmp_path / "site.toml").read_text() == SITE


def test_samples_keep_each_periods_strongest_reading(tmp_path):
    rows = [(0.1, "a", "door", -70, 1, 1), (0.9, "a", "door", -60, 1, 1), (1.0, "a", "hall", -80, 1, 1)]
    _, samples = load_samples(site_of(tmp_path), survey(rows))
    assert samples.rssi.tolist() == [[-60, NOT_HEARD, NOT_HEARD], [NOT_HEARD, -80, NOT_HEARD]]
    assert load_samples(site_of(tmp_path), survey(rows[::-1]))[1].digest() == samples.digest()


def test_folds_hold_out_whole_points_and_stretches(tmp_path):
    points = [(10 * x + t + 0.5, tag, "door", -60, x, 1) for x in range(5) for t in range(4) for tag in "ab"]
    walk = [(100.5 + t, "c", "door", -60, t / 6, 3) for t in range(60)]
    _, samples = load_samples(site_of(tmp_path), survey(points + walk))
    assert sorted(np.bincount(samples.place)) == [8] * 5 + [15] * 4
    folds = list(samples.folds(3))
    assert sum(len(held_out) for _, held_out in folds) == len(samples)
    assert not any(set(training.place) & set(held_out.place) for training, held_out in folds)


def test_points_that_share_a_period_are_not_blended(tmp_path):
    rows = [(0.5, "a", "door", -50 - x, x, 1) for x in (1, 2, 9)]
    assert load_samples(site_of(tmp_path), survey(rows))[1].xy[:, 0].tolist() == [1, 2, 9]


def test_a_site_with_no_folder_is_asked_for_a_survey(tmp_path):
    with pytest.raises(RayfixError, match="pass a survey"):
        load_samples(site_of(tmp_path).kept_in(None))


def test_a_survey_may_name_rooms_only(tmp_path):
    site, samples = load_samples(
        site_of(tmp_path), survey([(0.5, "a", "door", -50, "attic")], "time tag anchor rssi zone")
    )
    assert (site.zone_names, samples.zone.tolist(), samples.placed.tolist()) == (("attic",), [0], [False])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n0.5,a,door,-50,1,1\n1.5,a,door,-50,300,100", r"line 3: \(300, 100\) lies outside"),
        ("x,y\n0.5,a,door,-50,1,", "line 2: y is missing"),
        ("x,y,floor\n0.5,a,door,-50,1,1,roof", "line 2: floor 'roof' must be one of"),
        ("east\n0.5,a,door,-50,1", "doesn't say where"),
        ("x,y\n", "no readings"),
        ("x,y\n0.5,a,door,-50,8.5401,4.3701\n1.5,a,door,-50,8.5402,4.3703", "degrees"),
    ],
)
def test_a_doubtful_survey_is_refused(tmp_path, text, message):
    (tmp_path / "survey.csv").write_text("time,tag,anchor,rssi," + text)
    with pytest.raises(RayfixError, match=message):
        load_samples(site_of(tmp_path))

import pytest

from rayfix.errors import RayfixError
from rayfix.records import Averaging, Reading
from rayfix.site.adapting import Selection
from rayfix.site.changes import Move
from rayfix.site.editing import save_site
from rayfix.site.loading import load_site
from rayfix.site.steps import edit_site
from rayfix.site.store import SiteFile
from rayfix.site.survey import read_survey
from rayfix.surveying import overview
from rayfix.surveying.file import Place, SurveyFile
from rayfix.surveying.overview import Overseer
from rayfix.surveying.recorder import Recorder
from support.sites import small_plan

START = 1_800_000_000.0


class Surveyor:
    """A recorder on a clock that the test moves."""

    def __init__(self, folder, site=None):
        self.now = START
        self.store = SiteFile(save_site(folder, site or small_plan()).folder)
        self.file = SurveyFile(folder)
        self.recorder = Recorder(self.file, lambda: self.site, lambda: self.now)

    @property
    def site(self):
        return self.store.site

    def walk(self, *waypoints):
        """Each is x, y, and the seconds until whatever comes next."""
        for x, y, seconds in waypoints:
            self.recorder.waypoint("badge", Place("1", x, y))
            self.spend(seconds)

    def spend(self, seconds, tag="badge"):
        for _ in range(seconds):
            self.now += 1
            self.recorder([Reading(self.now - 0.5, tag, self.site.anchor_ids[0], -60)])

    def stand(self, x, y, seconds=3, floor="1"):
        self.recorder.stay("badge", Place(floor, x, y), seconds)
        self.spend(seconds)

    def rows(self):
        return read_survey(self.site)


@pytest.fixture
def surveyor(tmp_path):
    return Surveyor(tmp_path)


def test_a_point_keeps_only_the_carried_tag_during_the_countdown(surveyor):
    surveyor.spend(2)
    surveyor.recorder.stay("badge", Place("1", 2, 3), 4)
    surveyor.spend(1, tag="passer-by")
    surveyor.spend(6)
    rows = surveyor.rows()
    assert list(rows["time"] - START) == [3.5, 4.5, 5.5]
    assert set(zip(rows["tag"], rows["x"], rows["y"], strict=True)) == {("badge", 2, 3)}
    assert surveyor.recorder.message().text == "Saved 3 readings from 1 anchor."


@pytest.mark.parametrize("told_first", [True, False])
def test_with_means_a_stay_waits_until_they_have_forgotten_the_way_there(surveyor, told_first):
    news = [Averaging(START, 15)]
    surveyor.recorder(news if told_first else [])
    surveyor.recorder.stay("badge", Place("1", 2, 3), 2)
    surveyor.recorder(news)
    surveyor.spend(20)
    assert list(surveyor.rows()["time"] - START) == [15.5, 16.5]
    with pytest.raises(RayfixError, match="blur a walk"):
        surveyor.recorder.waypoint("badge", Place("1", 1, 1))


def test_readings_are_on_the_disk_before_the_countdown_ends(surveyor):
    surveyor.recorder.stay("badge", Place("1", 2, 3), 60)
    surveyor.spend(2)
    assert len(surveyor.rows()) == 2
    assert surveyor.recorder.recording().readings == 2


def test_a_reading_that_arrives_late_goes_to_the_place_where_it_was_taken(surveyor):
    surveyor.stand(1, 1)
    surveyor.recorder.stay("badge", Place("1", 8, 5), 3)
    surveyor.recorder([Reading(START + 2.9, "badge", "a2", -70)])
    assert list(surveyor.rows()["x"]) == [1, 1, 1, 1]


def test_a_walk_spreads_readings_between_waypoints_and_ends_at_the_last(surveyor):
    surveyor.walk((0, 1, 4), (4, 1, 2), (4, 5, 3))
    surveyor.recorder.stop()
    assert surveyor.rows()[["x", "y"]].values.tolist() == [[0.5, 1], [1.5, 1], [2.5, 1], [3.5, 1], [4, 2], [4, 4]]
    message = surveyor.recorder.message().text
    assert "Saved 6 readings from 1 anchor, on 2 legs" in message and "3 readings after the last waypoint" in message


def test_a_waypoint_can_be_given_after_the_walker_has_stopped(surveyor):
    surveyor.walk((0, 1, 20))
    surveyor.recorder.waypoint("badge", Place("1", 4, 1), START + 2)
    assert list(surveyor.rows()["x"]) == [1, 3]


def test_a_long_leg_is_kept_at_a_walking_pace_and_otherwise_refused_aloud(tmp_path):
    surveyor = Surveyor(tmp_path, {"name": "hall", "anchors": [{"id": "a"}]})
    surveyor.walk((0, 0, 80), (90, 0, 70), (92, 0, 0))
    message = surveyor.recorder.message()
    assert not message.ok and "2.0 m took 70 s" in message.text and "70 readings" in message.text
    surveyor.spend(2)
    surveyor.walk((94, 0, 0))
    assert len(surveyor.rows()) == 82 and list(surveyor.rows()["x"])[-2:] == [92.5, 93.5]


@pytest.mark.parametrize("ended", [True, False])
def test_undoing_a_false_start_leaves_the_walk_before_it(surveyor, ended):
    surveyor.walk((0, 1, 4), (4, 1, 2), (4, 5, 0))
    surveyor.recorder.stop()
    surveyor.walk((8, 1, 3))
    if ended:
        surveyor.recorder.stop()
    for left in 6, 4:
        surveyor.recorder.undo()
        assert len(surveyor.rows()) == left and not surveyor.recorder.recording()


def test_a_stay_that_is_stopped_while_the_means_settle_does_not_blame_the_tag(surveyor):
    surveyor.recorder([Averaging(START, 15)])
    surveyor.recorder.stay("badge", Place("1", 2, 3), 10)
    surveyor.spend(5)
    surveyor.recorder.stop()
    assert "stopped within the 15 s" in surveyor.recorder.message().text


@pytest.mark.parametrize("walking", [True, False])
def test_a_recording_ends_when_its_floor_is_rescaled(surveyor, tmp_path, walking):
    if walking:
        surveyor.walk((2, 3, 2), (2, 3, 0))
    else:
        surveyor.recorder.stay("badge", Place("1", 2, 3), 10)
        surveyor.spend(2)
    edit_site(tmp_path, lambda site: site, Move(floor="1", scale=2))
    surveyor.spend(2)
    assert "edited" in surveyor.recorder.message().text and not surveyor.recorder.recording()
    assert list(surveyor.rows()["x"]) == [4, 4]


@pytest.mark.parametrize(("seconds", "restart", "edited"), [(0, False, False), (2, True, False), (2, False, True)])
def test_an_undone_room_leaves_the_site_with_its_last_recording(surveyor, tmp_path, seconds, restart, edited):
    for tag in "first", "second":
        surveyor.recorder.stay(tag, Place("1", zone="pantry"), 2)
        surveyor.spend(seconds, tag)
        surveyor.recorder.stop()
    if edited:
        edit_site(tmp_path, lambda site: site.model_copy(update={"name": "other"}))
    recorder = Recorder(SurveyFile(tmp_path), lambda: surveyor.site) if restart else surveyor.recorder
    recorder.undo()
    assert ("pantry" in surveyor.site.zone_names) == bool(seconds)
    recorder.undo()
    assert surveyor.site.zone_names == ("kitchen", "study")


def test_undo_goes_back_through_recordings_and_removals_in_their_order(surveyor):
    def places():
        return sorted(set(surveyor.rows()["x"]))

    surveyor.stand(1, 1)
    surveyor.stand(2.37, 2)
    surveyor.recorder.remove(Selection([("1", 1, 1)]))
    surveyor.stand(3, 3)
    for expected in [2.37, 3], [2.37], [1, 2.37]:
        assert places() == expected
        surveyor.recorder.undo()
    assert places() == [1]


def test_a_point_of_a_walk_stands_for_every_reading_of_its_step(surveyor):
    surveyor.stand(1.25, 1)
    surveyor.walk((1, 1, 10), (2, 1, 0))
    overseer = Overseer(surveyor.file)
    first, _ = overseer.overview(surveyor.site).walked
    assert [place.x for place in overseer.places_behind(surveyor.site, [first])] == [1.05, 1.15, 1.35, 1.45]


def test_an_abandoned_walk_invents_no_places(surveyor):
    surveyor.recorder.waypoint("badge", Place("1", 0, 1))
    surveyor.spend(310)
    assert "walk ended" in surveyor.recorder.message().text
    surveyor.recorder.waypoint("badge", Place("1", 9, 1))
    assert not surveyor.file.path.exists()


def test_a_silent_tag_is_reported(surveyor):
    surveyor.recorder.stay("badge", Place("1", 2, 3), 2)
    surveyor.spend(3, tag="another")
    assert not surveyor.recorder.message().ok
    assert surveyor.recorder.heard() == ["another"]


def test_stopping_keeps_what_was_recorded(surveyor):
    surveyor.recorder.stay("badge", Place("1", 2, 3), 60)
    surveyor.spend(2)
    surveyor.recorder.stop()
    surveyor.spend(2)
    assert len(surveyor.rows()) == 2


@pytest.mark.parametrize(
    ("place", "complaint"),
    [(Place("1", 40, 3), "outside"), (Place("attic", 1, 1), "no floor"), (Place("1", zone="a\nb"), "control")],
)
def test_a_place_that_would_spoil_the_survey_is_refused(surveyor, place, complaint):
    with pytest.raises(RayfixError, match=complaint):
        surveyor.recorder.stay("badge", place, 3)


def test_a_stray_tap_does_not_interrupt_a_recording(surveyor):
    surveyor.recorder.stay("badge", Place("1", 2, 3), 5)
    with pytest.raises(RayfixError, match="under way"):
        surveyor.recorder.waypoint("badge", Place("1", 4, 4))


def test_undo_takes_back_one_recording_at_a_time_and_keeps_its_rows(surveyor, tmp_path):
    surveyor.stand(1, 1)
    first = surveyor.file.path.read_bytes()
    surveyor.stand(1, 1, seconds=2)
    surveyor.recorder.undo()
    assert surveyor.file.path.read_bytes() == first
    surveyor.recorder.undo()
    assert not surveyor.file.path.exists()
    assert len(read_survey(surveyor.site, tmp_path / "survey.undone.csv")) == 5
    with pytest.raises(RayfixError, match="nothing to undo"):
        surveyor.recorder.undo()


def test_undoing_an_empty_recording_leaves_the_good_one_before_it(surveyor):
    surveyor.stand(1, 1)
    surveyor.recorder.stay("flat battery", Place("1", 2, 2), 1)
    surveyor.spend(2)
    surveyor.recorder.undo()
    assert len(surveyor.rows()) == 3


def test_a_point_can_be_undone_after_a_restart(surveyor, tmp_path):
    surveyor.stand(1, 1)
    surveyor.stand(2, 2)
    Surveyor(tmp_path).recorder.undo()
    assert list(surveyor.rows()["x"]) == [1, 1, 1]


@pytest.mark.parametrize(
    "existing",
    [
        b"time,tag,anchor,rssi,x,y\n5,old,a1,-50,1.5,2",
        b"\xef\xbb\xbfMy survey\r\nY; X ;Note;RSSI;Anchor;Tag;Time\r\n2;1,5;hi;-50;a1;old;2026-03-01T12:00:05Z\r\n",
        b"time\ttag\tanchor\trssi\tx\ty\n5\told\ta1\t-50\t1.5\t2\n\n",
    ],
)
def test_an_existing_survey_is_added_to_in_its_own_layout(surveyor, existing):
    surveyor.file.path.write_bytes(existing)
    surveyor.stand(3.25, 4, seconds=1)
    assert surveyor.file.path.read_bytes().startswith(existing)
    surveyor.recorder.stay("=badge", Place("1", zone='Mum\'s "den", upstairs'), 1)
    surveyor.spend(1, tag="=badge")
    rows = surveyor.rows().astype(object).fillna("")
    assert rows[["tag", "x", "y", "zone"]].values.tolist() == [
        ["old", 1.5, 2, ""],
        ["badge", 3.25, 4, ""],
        ["=badge", "", "", 'Mum\'s "den", upstairs'],
    ]
    assert b"'=badge" in surveyor.file.path.read_bytes()


def test_rows_from_before_a_second_floor_stay_on_the_first(tmp_path):
    surveyor = Surveyor(tmp_path, small_plan(("1", "2")))
    surveyor.file.path.write_text("time,tag,anchor,rssi,x,y\n5,old,a1-1,-50,1,2\n")
    surveyor.stand(3, 4, seconds=1, floor="2")
    assert list(surveyor.rows()["floor"]) == ["1", "2"]


def test_a_file_that_is_no_survey_is_left_alone(surveyor):
    surveyor.file.path.write_text("shopping,list\nmilk,2\n")
    surveyor.stand(1, 1)
    assert surveyor.file.path.read_text() == "shopping,list\nmilk,2\n"
    assert "no header" in surveyor.recorder.message().text


def test_a_new_room_joins_the_site_and_is_one_room_however_it_is_typed(surveyor, tmp_path):
    for name in ("Pantry", "pantry"):
        surveyor.recorder.stay("badge", Place("1", zone=name), 1)
        surveyor.spend(1)
    site = load_site(tmp_path)
    assert site.zone_names == ("kitchen", "study", "Pantry")
    assert list(read_survey(site)["zone"]) == ["Pantry", "Pantry"]


def test_the_overview_follows_recordings_without_reading_the_file_again(surveyor, monkeypatch):
    def seen(overseer):
        found = overseer.overview(surveyor.site)
        return found.readings, found.stood, found.walked, found.rooms, found.next

    surveyor.stand(1, 1)
    seen(overseer := Overseer(surveyor.file))
    surveyor.stand(1, 1)
    surveyor.stand(7.004, 2)
    surveyor.recorder.stay("badge", Place("1", zone="KITCHEN"), 2)
    surveyor.spend(2)
    for x in 1, 4.1:
        surveyor.recorder.waypoint("badge", Place("1", x, 5))
        surveyor.spend(3)
    afresh = seen(Overseer(surveyor.file))
    with monkeypatch.context() as patched:
        patched.delattr(overview, "read_survey")
        assert seen(overseer) == afresh
    assert afresh[0] == 14 and afresh[3] == {"kitchen": 2}
    surveyor.recorder.undo()
    assert seen(overseer)[0] == 11
    with surveyor.file.path.open("a") as by_hand:
        by_hand.write("5,badge,a1,-50,2,2,1,\n")
    surveyor.stand(3, 3)
    assert seen(overseer)[0] == 15


def test_a_survey_that_is_only_a_header_is_begun_in_its_layout(surveyor):
    surveyor.file.path.write_text("x;y;time;tag;anchor;rssi\n\n")
    assert Overseer(surveyor.file).overview(surveyor.site).readings == 0
    surveyor.stand(1, 1)
    assert len(surveyor.rows()) == 3 and "," not in surveyor.file.path.read_text()


@pytest.mark.parametrize("existing", [b"", b"time,tag,anchor,rssi,x,y\n5,old,a1,-50,1.5,2\n"])
@pytest.mark.parametrize("zone", [None, "study"])
def test_a_full_disk_leaves_no_part_of_a_row(surveyor, existing, zone, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # Python would keep a .pyc file that was cut short
    resource = pytest.importorskip("resource")
    surveyor.file.path.write_bytes(existing)
    surveyor.recorder.stay("badge", Place("1", zone=zone) if zone else Place("1", 2, 3), 5)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(existing) + 3, limits[1]))
    try:
        surveyor.spend(1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Recording stopped" in surveyor.recorder.message().text
    assert surveyor.file.path.read_bytes() == existing
    assert sorted(path.name for path in surveyor.file.path.parent.iterdir()) == [".edits", "site.toml", "survey.csv"]


def test_a_survey_that_cannot_be_read_stops_the_recording_and_not_the_session(surveyor):
    content = b"time,tag,anchor,rssi,x,y\n" + b"5,old,a1,-50,1.5,2\n" * 2000 + b"5,caf\xe9,a1,-50,1.5,2\n"
    surveyor.file.path.write_bytes(content)
    surveyor.recorder.stay("badge", Place("1", zone="study"), 5)
    surveyor.spend(1)
    assert "CSV UTF-8" in surveyor.recorder.message().text
    surveyor.recorder.undo()  # of the recording that failed
    with pytest.raises(RayfixError, match="CSV UTF-8"):
        surveyor.recorder.undo()
    assert surveyor.file.path.read_bytes() == content

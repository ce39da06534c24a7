"""Flashed and monitored by the real commands, a board gives the very bytes that `rayfix locate` prints."""

from pathlib import Path

import pandas as pd
import pytest

from rayfix import load_site, train
from rayfix.radio.folder import simulate_site
from rayfix.radio.simulator import Simulator
from rayfix.site.schema import Site
from support.sites import QUICK, two_floor_site
from support.tools import rayfix

CARE_HOME = Path(__file__).parent.parent / "benchmarks" / "care-home"
DAY_S = 86_400
SITES = ["tetam", "library", "hcxy", "cetc", "guelph"]
FORMATS = ["native", "viper"]
NATIVE_FIRST = ["native", pytest.param("viper", marks=pytest.mark.slow)]
TIMEOUT_S = 1800


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    models = {}

    def model_file(site, method="auto", **options):
        key = (site, method, *options.items())
        if key not in models:
            models[key] = tmp_path_factory.mktemp("model") / "model.rayfix"
            train(site, method, **options).save(models[key])
        return models[key]

    return model_file


@pytest.fixture
def flash(port, tmp_path):
    """Flash a model, and return a function that replays readings on the board and compares its fixes."""

    def flash_model(model, form, *options):
        said = rayfix("flash", model, "--port", port, "--format", form, *options, timeout=TIMEOUT_S).stderr
        assert {"native": "native C", "viper": "to viper"}[form] in said

        def assert_equal(readings):
            run = len(list(tmp_path.glob("*.db")))
            path, log = tmp_path / f"{run}.csv", tmp_path / f"{run}.db"
            readings.to_csv(path, index=False)
            rayfix("monitor", "--port", port, "--replay", path, "--log", log, timeout=TIMEOUT_S)
            expected = rayfix("locate", model, path).stdout.splitlines()
            assert len(expected) > readings["tag"].nunique()
            assert rayfix("export", log).stdout.splitlines() == expected
            return pd.DataFrame([line.split(",") for line in expected[1:]], columns=expected[0].split(","))

        return assert_equal

    return flash_model


def read(path):
    return pd.read_csv(path, dtype={"tag": str, "anchor": str})


def at_once(readings, tags, seconds, apart_s=0.1):
    """The first seconds of this many tags, moved so that all are heard together. Tags repeat if there are too few."""
    tracks = [track for _, track in readings.groupby("tag")]
    moved = []
    for number in range(tags):
        track = tracks[number * 7 % len(tracks)]
        moved.append(track.assign(tag=f"tag-{number}", time=track["time"] - track["time"].min() + number * apart_s))
    crowd = pd.concat(moved).sort_values("time")
    return crowd[crowd["time"] < seconds]


def days_apart(readings):
    """The tags on either side of the longest silence, and the last tag."""
    starts = readings.groupby("tag")["time"].min().sort_values()
    after = starts.diff().argmax()
    assert starts.iloc[after] - starts.iloc[after - 1] > 2 * DAY_S
    return readings[readings["tag"].isin(starts.index[[after - 1, after, -1]])]


@pytest.mark.parametrize(
    ("method", "form"),
    [
        ("auto", "native"),
        pytest.param("auto", "viper", marks=pytest.mark.slow),
        pytest.param("cascade", "native", marks=pytest.mark.slow),
        pytest.param("cascade", "viper", marks=pytest.mark.slow),
    ],
)
def test_interleaved_tags_and_reused_slots(flash, trained, tmp_path_factory, method, form):
    site = two_floor_site(tmp_path_factory.mktemp("site"))
    toml = site / "site.toml"
    toml.write_text("away_after = 5\n" + toml.read_text())
    crowd = at_once(read(site / "walks.csv"), tags=3, seconds=10)
    strangers = crowd.assign(tag=crowd["tag"] + "-later", time=crowd["time"] + 16)
    returning = crowd.assign(time=crowd["time"] + 32)
    fixes = flash(trained(site, method, tags=3, folds=0), form)(pd.concat([crowd, strangers, returning]))
    assert fixes["tag"].nunique() == 6


@pytest.mark.parametrize("form", NATIVE_FIRST)
def test_an_atlas_that_is_too_large_for_ram_with_tags_that_walk_and_jump(flash, tmp_path, form):
    site = load_site(CARE_HOME).kept_in(None).model_copy(update={"tags": ()})
    simulator, model = Simulator(site), train(site, no_survey=True, board="pico", tags=4, folds=0)
    assert model.program.bytes("constant") > 120_000
    model.save(tmp_path / "model.rayfix")
    tracks = [{f"tag-{tag}": simulator.walk(4, floor=(tag + turn) % 3) for tag in range(3)} for turn in (0, 1)]
    readings = pd.concat(simulator.readings(tracks[turn], 1.0, start_s=5 * turn) for turn in (0, 1))
    fixes = flash(tmp_path / "model.rayfix", form)(readings)
    assert (fixes.groupby("tag")["floor"].nunique() == 2).all()


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMATS)
def test_gaps_of_days(flash, trained, real_site, form):
    site = real_site("tetam")
    flash(trained(site, "cascade", folds=0), form)(days_apart(read(site / "still.csv")))


@pytest.mark.parametrize("form", NATIVE_FIRST)
def test_large_coordinates(flash, trained, tmp_path_factory, form):
    site, x, y = tmp_path_factory.mktemp("far"), 512_000, -4_100_000
    corners = [[x, y], [x + 10, y], [x + 10, y + 6], [x, y + 6]]
    anchors = [{"id": f"a{number}", "x": x, "y": y} for number, (x, y) in enumerate(corners)]
    simulate_site(Site(name="far", floors=[{"id": "1", "outline": corners}], anchors=anchors), site, QUICK)
    fixes = flash(trained(site, "cascade", folds=0), form)(at_once(read(site / "still.csv"), tags=8, seconds=8))
    assert fixes["x"].astype(float).min() > x - 10


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMATS)
def test_a_cascade_on_a_large_real_site(flash, trained, real_site, form):
    site = real_site("hcxy")
    fixes = flash(trained(site, "cascade", folds=0), form)(at_once(read(site / "still.csv"), tags=8, seconds=8))
    assert fixes["x"].astype(float).min() > 800


@pytest.mark.slow
@pytest.mark.parametrize("name", SITES)
def test_the_default_model_with_20_tags_at_once(flash, trained, real_site, name):
    site = real_site(name)
    fixes = flash(trained(site), "native")(at_once(read(site / "still.csv"), tags=20, seconds=8))
    assert fixes.groupby("time").size().max() == 20


@pytest.mark.slow
@pytest.mark.parametrize("name", SITES)
def test_the_default_model_in_viper_with_20_tags_at_once(flash, trained, real_site, name):
    site = real_site(name)
    flash(trained(site), "viper")(at_once(read(site / "still.csv"), tags=20, seconds=8))


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("method", ["auto", "cascade"])
def test_all_of_tetams_trials(flash, trained, real_site, method, form):
    site = real_site("tetam")
    assert_equal = flash(trained(site, method), form)
    assert_equal(read(site / "walks.csv"))
    assert_equal(read(site / "still.csv"))


@pytest.mark.slow
def test_hybrid(flash, trained, real_site):
    site = real_site("tetam")
    flash(trained(site, "hybrid", folds=0), "native")(at_once(read(site / "walks.csv"), tags=5, seconds=20))

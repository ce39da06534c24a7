import base64
import re
from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from rayfix import RayfixError, evaluate
from rayfix.cli import build
from rayfix.evaluation.figures import catalogue, maps
from rayfix.evaluation.figures.style import COLOURS, RANGING_STYLES, house_style, save
from rayfix.evaluation.tables import position_table, significance_table
from rayfix.radio.folder import simulate_site
from rayfix.site.editing import site_data
from rayfix.site.schema import Site
from support.sites import QUICK, small_plan, small_site, two_floor_site
from support.tools import rayfix
from support.web import chromium

AWKWARD = "<b>R&D</b> $\\frac$"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    command = ["evaluate", two_floor_site(folder / "site"), "--methods", "hybrid,knn", "--methods", "signpost"]
    command += ["--sweep", "k", "--figures", "figures", "--jobs", "1"]
    return folder, rayfix(*command, cwd=folder, timeout=600).stdout


def test_the_command_prints_labelled_tables_and_writes_every_figure(written):
    folder, printed = written
    assert "Position error in metres: small (simulated), trial walks." in printed
    errors = pd.read_csv(folder / "figures" / "errors.csv")
    mean_m = errors.query("split == 'walks' and method == 'hybrid'")["error_m"].mean()
    assert re.search(rf"hybrid +integer +{mean_m:.2f} ", printed)
    assert set(errors["site"]) == {"small (simulated)"}
    kinds = ["cdf", "boxes", "error-map", "tracks", "range-boxes", "sweep-k"]
    for name in ["rssi-distance", "still-offsets", *(f"walks-{kind}" for kind in kinds)]:
        assert (folder / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "small (simulated)" in (folder / "figures" / f"{name}.svg").read_text(encoding="utf-8")


def test_a_browser_shows_the_whole_report_without_fetching_anything(written):
    with chromium() as browser:
        page = browser.new_page()
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto((written[0] / "report.html").as_uri(), timeout=120_000)
        widths = page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)")
        tables = page.locator("figure.table").all_inner_texts()
    assert [url for url in fetched if not url.startswith("data:")] == [(written[0] / "report.html").as_uri()]
    assert len(widths) == 13 and min(widths) > 0
    assert len(tables) == 10
    for table in tables:
        assert re.search(r"\(simulated\), trial (walks|still)", table) and "float" in table


def test_names_stay_text_and_a_plan_picture_is_drawn(tmp_path):
    data = site_data(small_plan()) | {"name": AWKWARD}
    data["floors"][0]["plan"] = {"image": "plan.png", "metres_per_pixel": 0.5}
    data["zones"][0]["name"] = "=1+1"
    site = simulate_site(Site.model_validate(data), tmp_path, QUICK)
    Image.new("L", (20, 12)).save(tmp_path / "plan.png")
    evaluation = evaluate(site, {AWKWARD: "centroid"}, ranges=False, cross_validate=True)
    evaluation.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;R&amp;D" in page and "<b>R" not in page
    pictures = [ElementTree.fromstring(base64.b64decode(text)) for text in re.findall(r'base64,([^"]+)', page)]
    assert pictures[-1].find(".//{*}image") is not None
    evaluation.write_figures(tmp_path / "figures")
    assert set(pd.read_csv(tmp_path / "figures" / "errors.csv")["zone"]) == {"'=1+1", "study"}


@pytest.mark.parametrize(("option", "name"), [("-o", "survey.csv"), ("--figures", ".")])
def test_results_never_replace_a_sites_files(tmp_path, option, name):
    arguments = ["evaluate", str(two_floor_site(tmp_path)), option, str(tmp_path / name)]
    with pytest.raises(RayfixError, match=option):
        CliRunner().invoke(build(), arguments, catch_exceptions=False)


def test_the_same_seed_gives_the_same_report(tmp_path):
    site = small_site(tmp_path)
    for name in ("first.html", "second.html"):
        evaluate(site, "knn", ranges=False, cross_validate=True).write_report(tmp_path / name)
    assert (tmp_path / "first.html").read_bytes() == (tmp_path / "second.html").read_bytes()


@pytest.mark.parametrize("depth_m", [13, 14, 15])
def test_a_maps_labels_stay_on_the_page_and_below_its_title(tmp_path, depth_m):
    outline = [[0, 0], [15, 0], [15, depth_m], [0, depth_m]]
    site = Site(name="s", floors=[{"id": floor, "outline": outline} for floor in "12"])
    errors = pd.DataFrame({"floor": ["1", "2"], "unit": ["a", "b"], "x": 5, "y": 5, "x_fix": 6, "y_fix": 6})
    errors = errors.assign(method="knn", arithmetic="float")
    with house_style():
        figure = maps.offsets("title", site, errors, errors[:1], {"knn": {"color": "black"}})
        save(figure, tmp_path / "map.svg", "svg")
        panel = figure.axes[0].get_tightbbox()
        assert panel.y0 > -1 and panel.y1 < figure.texts[0].get_window_extent().y0


def test_the_titles_of_narrow_floors_do_not_collide(tmp_path):
    site = Site(name="s", floors=[{"id": floor, "outline": [[0, 0], [9, 0], [9, 70], [0, 70]]} for floor in "123"])
    errors = pd.DataFrame({"floor": list("123"), "x": 5, "y": 5, "error_m": 1.0})
    errors = errors.assign(method="inductive:density=histogram,k=3", arithmetic="integer")
    with house_style():
        figure = maps.error_map("title", site, errors, errors[:1])
        save(figure, tmp_path / "map.svg", "svg")
        titles = [axes.title.get_window_extent() for axes in figure.axes[:3]]
    assert all(left.x1 < right.x0 for left, right in pairwise(titles))


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    return evaluate(small_site(tmp_path_factory.mktemp("compared")), "auto,knn,centroid", ranges=False)


def test_the_report_says_what_auto_chose(compared, tmp_path):
    compared.write_report(tmp_path / "report.html")
    assert compared.choices == {"auto": ["tracker"]}
    assert "auto chose tracker." in str(compared)
    assert "auto chose tracker." in (tmp_path / "report.html").read_text(encoding="utf-8")
    split = replace(compared, folds=3, choices={"auto": ["mlp", "tracker", "tracker"]})
    assert split.describe_choices() == "auto chose tracker in 2 folds and mlp in 1 fold."


def test_a_method_has_one_colour_of_its_own(compared):
    figures = {plate.name: plate.figure for plate in catalogue.position_plates(compared, "walks")}
    cdf, tracks = (
        {line.get_label(): line.get_color() for line in figures[name].axes[0].lines} for name in ("cdf", "tracks")
    )
    del tracks["truth"]
    assert len(tracks) == 2 and tracks.items() <= cdf.items()
    assert not {style["color"] for style in RANGING_STYLES.values()} & set(COLOURS)


def test_a_pair_has_the_same_p_value_in_both_tables(compared):
    tests = compared.tests.query("split == 'still'")
    assert (tests["paired_t_holm_p"] - tests["paired_t_p"]).max() > 0.002
    against_best = position_table(compared, "still").cells["Holm p"].str.replace("0.", ".")
    assert list(significance_table(compared, "still").cells["1"].str.rstrip("*")) == list(against_best)

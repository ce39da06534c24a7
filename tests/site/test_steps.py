"""An edit changes the site, its survey, trials, rules and keys together, and can be undone."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest

from rayfix import RayfixError, load_site
from rayfix.enrolment.enrolling import enrol_irk
from rayfix.site import undo_history
from rayfix.site.adapting import Selection
from rayfix.site.changes import Move
from rayfix.site.editing import save_site, site_data
from rayfix.site.loading import draft_site
from rayfix.site.secrets import Secrets
from rayfix.site.steps import HasDependents, edit_site, remove_from_survey, undo_step
from rayfix.site.store import SiteFile
from rayfix.site.survey import find_trials, read_survey
from support.sites import small_plan

IRK = "0f" * 16
SURVEY = """\
time,tag,anchor,rssi,x,y,zone
1,jo,a1,-50,1,1,
2,jo,A2,-60,9.5,5.5,study
3,jo,a1,-70,,,Kitchen
4,jo,a3,-80,4.25,3,
"""
RULES = [
    {"when": "enter", "zone": "kitchen"},
    {"when": "silent", "seconds": 60, "tags": ["jo"]},
    {"when": "leave", "zone": "study", "tags": ["jo", "sam"]},
]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "site"
    more = {"tags": [{"id": "jo"}, {"id": "sam"}], "alerts": RULES, "network": {"gateway_anchor": "a1"}}
    save_site(folder, site_data(small_plan()) | more)
    (folder / "survey.csv").write_text(SURVEY)
    (folder / "walk.csv").write_text("time,tag,anchor,rssi\n1,jo,a1,-50\n1,jo,a2,-55\n")
    (folder / "walk.truth.csv").write_text("time,tag,x,y,zone\n1,jo,2,2,kitchen\n")
    Secrets(folder).set("irks", "jo", IRK)
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def edit(folder, change=lambda data: None, **options):
    def edited(site):
        change(data := site_data(site))
        return draft_site(data)

    return edit_site(folder, edited, **options)


def survey(folder, column):
    return read_survey(load_site(folder))[column].astype(object).fillna("").tolist()


def rename(kind, name, key="id"):
    return lambda data: data[kind][0].update({key: name})


def remove(kind):
    return lambda data: data[kind].pop(0)


def add_floor(data):
    data["floors"].append({"id": "2"})


def narrow(data):
    data["floors"][0]["outline"] = [[0, 0], [6, 0], [6, 6], [0, 6]]


def record(folder, row):
    with (folder / "survey.csv").open("a") as file:
        file.write(row + "\n")


EDITS = {
    "rescale": {"move": Move(floor="1", scale=0.75, x=1)},
    "rename a zone": {"change": rename("zones", "=galley, old", "name")},
    "rename an anchor": {"change": rename("anchors", "door")},
    "rename a floor": {"change": rename("floors", "ground")},
    "rename a tag": {"change": rename("tags", "joanna")},
    "remove a zone": {"change": remove("zones")},
    "remove an anchor": {"change": remove("anchors")},
    "remove a tag": {"change": remove("tags")},
    "add a floor": {"change": add_floor},
    "narrow the outline": {"change": narrow},
}


@pytest.mark.parametrize("name", EDITS)
def test_every_edit_leaves_the_tables_readable_loses_no_row_and_is_undone_to_the_byte(folder, caplog, name):
    before = contents(folder)
    edit(folder, **EDITS[name], dependents="remove")
    site, aside = load_site(folder), folder / "survey.undone.csv"
    assert contents(folder) != before and find_trials(site)[0].read(site)
    assert len(read_survey(site)) + (len(pd.read_csv(aside)) if aside.exists() else 0) == 4
    assert set(read_survey(site)["zone"].dropna()) <= set(site.zone_names) and not caplog.records
    undo_step(folder)
    assert contents(folder) == before


@pytest.mark.parametrize("name", EDITS)
def test_undo_keeps_what_was_surveyed_since(folder, name):
    expected = read_survey(load_site(folder))[["time", "anchor", "x", "y", "floor"]].astype(object).fillna("")
    edit(folder, **EDITS[name], dependents="remove")
    x, y = EDITS[name].get("move", Move(floor="1")).apply(2, 2)
    record(folder, f"5,sam,a4,-55,{x},{y}," + (",1" if name == "add a floor" else ""))
    undo_step(folder)
    rows = read_survey(load_site(folder)).sort_values("time")[expected.columns].round(2).astype(object).fillna("")
    assert rows.values.tolist() == [*expected.values.tolist(), [5, "a4", 2, 2, "1"]]


def test_rescaling_moves_all_of_one_floor_and_nothing_else(folder):
    edit(folder, add_floor)
    edit(folder, lambda data: data["anchors"].append({"id": "up", "x": 1, "y": 1, "floor": "2"}))
    record(folder, "5,jo,up,-50,3,3,,2")
    edit(folder, move=Move(floor="1", scale=1.25, x=-1))
    site = load_site(folder)
    assert survey(folder, "x") == [0.25, 10.875, "", 4.312, 3]
    assert (site.anchors[2].x, site.anchors[2].z, site.anchors[-1].x) == (4, 2.5, 1)
    assert site.floors[0].outline[2] == site.zones[1].polygon[2] == (11.5, 7.5)
    assert find_trials(site)[0].read(site)[1]["y"].tolist() == [2.5]


def test_a_new_name_is_used_everywhere(folder):
    for change in rename("zones", "galley", "name"), rename("anchors", "door"), rename("tags", "joanna"):
        edit(folder, change)
    site = load_site(folder)
    assert survey(folder, "zone") == ["", "study", "galley", ""] and survey(folder, "anchor")[0] == "door"
    assert (site.alerts[0].zone, site.alerts[2].tags) == ("galley", ("joanna", "sam"))
    assert site.network.gateway_anchor == "door" and Secrets(folder).section("irks") == {"joanna": IRK}


def test_removing_a_tag_takes_its_key_and_never_widens_a_rule_to_everyone(folder):
    edit(folder, remove("tags"), dependents="remove")
    assert [(rule.when, rule.tags) for rule in load_site(folder).alerts] == [("enter", ()), ("leave", ("sam",))]
    holders = [path for path in folder.rglob("*") if path.is_file() and IRK.encode() in path.read_bytes()]
    assert [(path.relative_to(folder), path.stat().st_mode & 0o77) for path in holders] == [
        (Path(".edits/1/secrets.toml"), 0)
    ]


def test_homes_groups_and_a_rules_places_follow_renames_and_removals(folder):
    tags = [{"id": "jo", "groups": ["residents"], "home": "kitchen"}, {"id": "sam", "groups": ["staff"]}]
    rules = [
        {"when": "leave", "home": True, "groups": ["residents"]},
        {"when": "enter", "zones": ["kitchen", "study"], "groups": ["residents", "staff"]},
        {"when": "enter", "floor": "1"},
    ]
    edit(folder, lambda data: data.update(tags=tags, alerts=rules))
    edit(folder, add_floor)
    edit(folder, lambda data: data["zones"][0].update(name="galley"))
    edit(folder, lambda data: data["floors"][0].update(id="ground"))
    site = load_site(folder)
    assert (site.tags[0].home, site.alerts[1].zones, site.alerts[2].floor) == ("galley", ("galley", "study"), "ground")
    assert "the home zone of jo" in edit(folder, remove("zones"), dependents="remove").removed
    edit(folder, remove("tags"), dependents="remove")
    assert [(rule.zones, rule.groups) for rule in load_site(folder).alerts] == [(("study",), ("staff",)), ((), ())]
    edit(folder, remove("floors"), dependents="remove")
    assert load_site(folder).alerts == ()


def test_a_tag_that_gets_a_new_radio_keeps_its_groups_and_home(folder):
    tag = {"id": "al", "groups": ["residents"], "home": "study"}
    edit(folder, lambda data: data["tags"].append(tag | {"mac": "c3:00:00:12:34:56"}))
    assert site_data(enrol_irk(load_site(folder), "al", IRK[::-1]))["tags"][-1] == tag


def test_asking_names_all_that_would_go_and_changes_nothing(folder):
    edit(folder, add_floor)
    before = contents(folder)
    with pytest.raises(HasDependents) as refusal:
        edit(folder, remove("floors"), dependents="ask")
    assert refusal.value.dependents[:3] == ["6 anchors", "2 zones", 'the alert rule "any tag enters kitchen"']
    assert "4 survey readings on floor 1" in refusal.value.dependents and contents(folder) == before


def test_unasked_a_rule_is_never_removed_and_rows_are_set_aside(folder):
    with pytest.raises(HasDependents, match="enters kitchen"):
        edit(folder, remove("zones"))
    assert edit(folder, narrow).removed == ["1 survey reading outside the outline"]
    assert (folder / "survey.undone.csv").read_text().splitlines() == SURVEY.splitlines()[0:3:2]


def test_a_survey_keeps_its_layout(folder):
    text = '\ufeffMy survey\r\nY;X (m);Note;RSSI;Anchor;Tag;Time\r\n{};"a;b";-50;a1;007;2026-03-01T12:00:05Z\r\n'
    (folder / "survey.csv").write_bytes(text.format("2;1,5").encode())
    edit(folder, move=Move(floor="1", scale=2))
    assert (folder / "survey.csv").read_bytes() == text.format("4.0;3.0").encode()


def test_a_survey_that_cannot_be_read_refuses_a_rescale_and_can_be_set_aside(folder):
    (folder / "survey.csv").write_bytes(damaged := SURVEY.encode() + b"5,caf\xe9,a1,-50,1,1,\n")
    with pytest.raises(RayfixError, match="has to change too"):
        edit(folder, move=Move(floor="1", scale=2))
    remove_from_survey(folder, None)
    assert not (folder / "survey.csv").exists() and (folder / "survey.undone.csv").read_bytes() == damaged


def test_rows_that_an_edit_by_hand_has_stranded_can_be_set_aside(folder):
    narrow(data := site_data(load_site(folder)))
    save_site(folder, data)
    remove_from_survey(folder, Selection(misfits=True))
    assert survey(folder, "time") == [1, 3, 4]


@pytest.mark.parametrize("content", ["", "time,tag,anchor,rssi,x,y\n"])
def test_a_survey_with_no_rows_hinders_no_edit(folder, content):
    (folder / "survey.csv").write_text(content)
    for options in EDITS.values():
        edit(folder, **options, dependents="remove")
        undo_step(folder)
    assert (folder / "survey.csv").read_text() == content


def test_an_edit_by_hand_is_never_undone(folder):
    edit(folder, add_floor)
    (folder / "site.toml").write_text(text := "# mine\n" + (folder / "site.toml").read_text())
    edit(folder, rename("anchors", "door"))
    undo_step(folder)
    with pytest.raises(RayfixError, match="nothing to undo"):
        undo_step(folder)
    assert (folder / "site.toml").read_text() == text


def test_only_the_latest_steps_are_kept(folder, monkeypatch):
    monkeypatch.setattr(undo_history, "MOST_STEPS", 3)
    for number in range(5):
        edit(folder, lambda data, name=f"v{number}": data.update(name=name))
    assert sorted(path.name for path in folder.glob(".edits/[0-9]*")) == ["3", "4", "5"]


CRASHING = """
import os, sys
from pathlib import Path
from rayfix.site import adapting
from rayfix.site.steps import edit_site

def crash(event, arguments):
    global left
    if event in ("os.rename", "os.remove", "shutil.copyfile") and (left := left - 1) < 0:
        os._exit(9)

for number, folder in enumerate(map(Path, sys.argv[1:])):
    if not os.fork():
        left = number
        sys.addaudithook(crash)
        less = lambda site: site.model_copy(update={"anchors": site.anchors[1:], "tags": site.tags[1:]})
        edit_site(folder, less, dependents="remove")
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_crash_at_any_point_leaves_all_of_an_edit_or_none(folder, tmp_path):
    def visible(copy):
        load_site(copy)
        return {name: content for name, content in contents(copy).items() if not name.endswith(".new")}

    copies = [shutil.copytree(folder, tmp_path / str(number)) for number in range(28)]
    codes = subprocess.run([sys.executable, "-c", CRASHING, *copies], check=True, capture_output=True).stdout.split()
    before, after = contents(folder), visible(copies[-1])
    crashed = [copy for copy, code in zip(copies, codes, strict=True) if code == b"9"]
    assert codes[-1] == b"0" and {visible(copy) == after for copy in crashed} == {True, False}
    for copy in crashed:
        if visible(copy) == after:
            undo_step(copy)
        assert visible(copy) == before


def test_writers_take_turns(folder):
    def add(prefix):
        for number in range(5):
            edit(folder, lambda data, name=f"{prefix}{number}": data["tags"].append({"id": name}))

    for thread in (threads := [threading.Thread(target=add, args=[prefix]) for prefix in "xyz"]):
        thread.start()
    for thread in threads:
        thread.join()
    assert len(load_site(folder).tags) == 2 + 15


def test_the_store_reads_the_file_only_when_it_may_have_changed(folder, monkeypatch):
    path = folder / "site.toml"
    os.utime(path, (1e9, 1e9))
    store = SiteFile(folder)
    with monkeypatch.context() as patched:
        patched.setattr(Path, "read_bytes", None)
        assert store.site.name == "small"
    for name in "first", "again":
        path.write_text(path.read_text().replace(store.site.name, name, 1))
        assert store.site.name == name

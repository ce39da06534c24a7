import hashlib
import json
import shutil
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayfix import RayfixError, load_model, load_site, train
from rayfix.files import replacing
from rayfix.model.archive import FORMAT_VERSION
from support.sites import small_site
from support.tools import rayfix

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0" / "auto.rayfix"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = small_site(tmp_path_factory.mktemp("site"))
    train(folder, "cascade", folds=0).save(folder / "model")
    return folder / "model"


@pytest.fixture(scope="module")
def tracker(saved):
    train(saved.parent, no_survey=True).save(saved.with_name("tracker"))
    return saved.with_name("tracker")


def test_a_model_holds_its_site_and_saves_to_the_same_bytes(saved, tmp_path):
    model = load_model(saved)
    assert model.site == load_site(saved.parent).kept_in(None)
    model.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_a_model_prints_as_one_line(saved):
    model = load_model(saved)
    assert repr(model) == f"<cascade model of small, {model.hash}>"


def test_training_never_opens_a_trial_or_minds_the_row_order(saved, tmp_path):
    shutil.copy(saved.parent / "site.toml", tmp_path)
    header, *rows = (saved.parent / "survey.csv").read_text().splitlines()
    (tmp_path / "survey.csv").write_text("\r\n".join([header, *reversed(rows)]))
    for name in ("walks.csv", "walks.truth.csv"):
        (tmp_path / name).write_bytes(b"\xff unreadable")
    assert train(tmp_path, "cascade", folds=0).hash == load_model(saved).hash


@settings(max_examples=150)
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_damage_is_refused_or_harmless(saved, where, flip):
    data = bytearray(saved.read_bytes())
    at = int(where * len(data))
    data[at] ^= flip
    saved.with_name("damaged").write_bytes(data if flip else data[:at])
    try:
        assert load_model(saved.with_name("damaged")).hash == load_model(saved).hash
    except RayfixError as error:
        assert "damaged" in str(error)


def test_a_newer_format_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "new", "w") as archive:
        archive.writestr("model.json", json.dumps({"format": FORMAT_VERSION + 1}))
    done = rayfix("locate", tmp_path / "new", tmp_path / "readings.csv", check=False)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert "newer rayfix (format" in done.stderr


def edited(folder, old, new, source=RELEASED):
    with zipfile.ZipFile(source) as source, zipfile.ZipFile(folder / "edited", "w") as archive:
        assert old.encode() in source.read("model.json")
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(old.encode(), new.encode()))
    return folder / "edited"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"method": "auto"', '"method": "sonar"'),
        ('"kind": "LookUp"', '"kind": "LookDown"'),
        ('"blurs": ', '"wobble": 1, "blurs": '),
        ('"blurs": ', '"blurs": 99999999'),
        ('"site": {', '"site": {"altitude": 3, '),
        ('"dtype": "uint16"', '"dtype": "uint16_t x; int16"'),
    ],
)
def test_unknown_contents_are_refused_in_one_line(tracker, tmp_path, old, new):
    with pytest.raises(RayfixError, match=r"^\S*edited is damaged, or was made by a newer rayfix .*again$"):
        load_model(edited(tmp_path, old, new, tracker))


def test_a_model_keeps_its_hash_whatever_fields_are_added_later(tmp_path):
    assert load_model(RELEASED).hash == "e13e71e819ee"
    older = edited(tmp_path, '"has_position": true, ', "")
    load_model(older).save(tmp_path / "again")
    with zipfile.ZipFile(older) as before, zipfile.ZipFile(tmp_path / "again") as after:
        manifest = json.loads(before.read("model.json"))
        assert json.loads(after.read("model.json"))["locator"] == manifest["locator"]
    del manifest["format"]
    assert load_model(older).hash == hashlib.sha256(json.dumps(manifest).encode()).hexdigest()[:12]


def test_a_model_past_the_limit_is_neither_read_nor_written(saved, tmp_path, monkeypatch):
    model = load_model(saved)
    monkeypatch.setattr("rayfix.limits.MODEL_BYTES", 1000)
    for attempt in (lambda: load_model(saved), lambda: model.save(tmp_path / "large")):
        with pytest.raises(RayfixError, match="over the limit"):
            attempt()
    assert not list(tmp_path.iterdir())


def test_a_member_is_not_unpacked_past_its_stated_size(tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", bytes(20 * 2**20))
        archive.getinfo("model.json").file_size = 100
    tracemalloc.start()
    with pytest.raises(RayfixError, match="damaged"):
        load_model(tmp_path / "model")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2**20


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "kept").write_text("old")
    with pytest.raises(RayfixError, match="No space"), replacing(tmp_path / "kept") as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]

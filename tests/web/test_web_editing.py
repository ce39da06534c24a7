"""The site and the model, as the API changes them."""

import io
import time

import numpy as np
import pytest
from PIL import Image

from rayfix import load_model, load_site, train
from rayfix.errors import RayfixError
from rayfix.records import Reading
from rayfix.web.plans import store_picture
from support.tools import eventually
from support.web import served, station_in


@pytest.fixture
def server(trained):
    with served(station_in(trained)) as server:
        yield server


def moved_anchor(server):
    anchors = server.get("site")["site"]["anchors"]
    return [anchors[0] | {"x": 2}, *anchors[1:]]


def test_an_edit_changes_one_line_and_keeps_the_comments(server, trained):
    path = trained / "site.toml"
    text = "# My flat\n" + path.read_text().replace('id = "a1"', 'id = "a1"  # above the fridge')
    path.write_text(text)
    server.edit(anchors=moved_anchor(server))
    assert path.read_text() == text.replace("x = 0.5", "x = 2.0", 1)


def test_an_edit_never_overwrites_one_made_elsewhere(server, trained):
    before = server.get("site")
    server.edit(name="theirs")
    assert server.request("PUT", "/api/site", before).status == 409
    assert load_site(trained).name == "theirs"


def test_an_invalid_edit_is_explained_and_not_saved(server, trained):
    saved = server.get("site")
    saved["site"]["zones"][1]["name"] = "kitchen"
    assert "two zones are called 'kitchen'" in server.request("PUT", "/api/site", saved).json()["error"]
    assert server.request("PUT", "/api/site", b"{not json").status == 400
    assert load_site(trained).zone_names == ("kitchen", "study")


def test_undo_takes_back_only_the_step_that_was_meant(server, trained):
    mine = server.edit(name="mine")["undo"]
    server.edit(anchors=moved_anchor(server))
    assert server.request("POST", "/api/site/undo", {"step": mine["step"]}).status == 409
    undone = server.request("POST", "/api/site/undo").json()
    assert (undone["label"], undone["undo"]) == ("changing the place of anchor a1", mine)


def test_a_typed_id_is_read_as_what_it_is(server):
    uuid = "e2c56db5-dffb-48d2-b060-d0f5a71096e0"
    server.edit(tags=[{"id": "keys", "mac": "c3:00:00:12:34:56"}])
    for typed, keys in [
        (" C3-00-00-12-34-57", {"mac": "c3:00:00:12:34:57"}),
        (f"iBeacon:{uuid.upper()}-1-2", {"ibeacon": f"{uuid}-1-2"}),
        ("tile:0a1b", {"id": "tile:0a1b"}),
    ]:
        assert server.send("nearby/typed", id=typed)["keys"] == keys
    for typed, complaint in [("C30000123456", "listed, as keys"), (uuid, "major and minor"), ("irk:00", "secret")]:
        assert complaint in server.request("POST", "/api/nearby/typed", {"id": typed}).json()["error"]


def test_a_site_broken_by_hand_is_reported_and_left_alone(server, trained):
    broken = (trained / "site.toml").read_text().replace("name", "nmae", 1)
    (trained / "site.toml").write_text(broken)
    assert "did you mean 'name'" in server.get("status")["problem"]
    assert server.request("PUT", "/api/site", server.get("site")).status == 400
    assert (trained / "site.toml").read_text() == broken


def test_a_folder_that_does_not_exist_is_not_taken_for_a_new_site(tmp_path):
    with pytest.raises(RayfixError, match="doesn't exist"):
        station_in(tmp_path / "misspelt")


def test_a_photo_is_stored_upright_smaller_and_without_its_metadata(server, trained):
    exif, photo = Image.Exif(), io.BytesIO()
    exif[0x0112], exif[0x010F] = 6, "maker of the phone"  # turned a quarter
    Image.new("RGB", (8192, 100)).save(photo, "JPEG", exif=exif)
    stored = server.request("POST", "/api/plan", photo.getvalue()).json()
    assert (stored["width"], stored["height"]) == (50, 4096)
    assert b"maker" not in (trained / stored["image"]).read_bytes()


@pytest.mark.parametrize("mode", ["1", "P"])
def test_a_large_drawing_keeps_its_thin_lines(tmp_path, mode):
    drawing, upload = Image.new("L", (3 * 4096, 9), 255), io.BytesIO()
    drawing.paste(0, (0, 0, drawing.width, 1))
    drawing.convert(mode).save(upload, "PNG")
    name, _, _ = store_picture(tmp_path, upload.getvalue())
    assert Image.open(tmp_path / name).convert("L").getpixel((100, 0)) < 200


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_a_drawing_of_sixteen_bits_keeps_its_greys(tmp_path, kind):
    Image.fromarray(np.array([[1000, 32896, 65535]], np.uint16)).save(upload := io.BytesIO(), kind)
    name, _, _ = store_picture(tmp_path, upload.getvalue())
    assert np.asarray(Image.open(tmp_path / name).convert("L")).tolist() == [[4, 128, 255]]


@pytest.mark.parametrize("content", [b"", b"%PDF-1.4", b"<svg/>", b"\x89PNG\r\n\x1a\ncut short"])
def test_what_is_not_a_picture_is_refused(server, content):
    assert "use PNG, JPEG or WebP" in server.request("POST", "/api/plan", content).json()["error"]


def test_only_changes_that_training_uses_make_the_model_stale(server, trained):
    server.edit(name="renamed", tags=[{"id": "new"}], alerts=[{"when": "enter", "zone": "study"}])
    assert server.get("status")["advice"] is None
    with (trained / "survey.csv").open("a") as survey:
        survey.write("99999,surveyor,a1,-50,1,1,1\n")
    assert server.get("status")["model"]["changes"] == ["survey"]
    server.edit(anchors=moved_anchor(server))
    assert "changed since the model was trained (anchors)" in server.get("status")["advice"]


def test_training_keeps_the_method_and_the_old_model_and_the_host_runs_the_new(server, trained):
    (before := train(trained, "knn", folds=0)).save(trained / "model.rayfix")
    server.edit(anchors=moved_anchor(server))
    assert server.run_job("train")["state"] == "done"
    after = load_model(trained / "model.rayfix")
    assert (after.method, after.site.anchors[0].x) == ("knn", 2)
    assert load_model(trained / "model.rayfix.previous").hash == before.hash
    eventually(lambda: server.get("status")["gateway"]["model"] == after.hash)
    assert server.get("status")["advice"] is None


def test_training_that_fails_says_why(tmp_path):
    with served(station_in(tmp_path)) as server:
        job = server.run_job("train")
    assert job["state"] == "failed" and "no anchors" in job["message"]


def test_an_anchor_that_was_only_drawn_is_not_shown_as_up(server):
    server.wait_for_gateway()
    server.station.session.publish(Reading(time.time(), "keys", "a2", -60))
    eventually(lambda: [row["anchor"] for row in server.get("anchors") if row["state"] == "up"] == ["a2"])


def test_a_rule_on_a_room_that_the_model_lacks_is_pointed_out(server):
    eventually(lambda: server.get("status")["gateway"]["model"])
    zones = [*server.get("site")["site"]["zones"], {"name": "cellar"}]
    server.edit(zones=zones, alerts=[{"when": "enter", "zone": "cellar"}])
    assert "cellar can't fire" in server.get("status")["advice"]

"""What `train` says will fit a board, `flash` and `compile` accept; and a refusal says what would help."""

import re
from dataclasses import replace

import pytest

from rayfix import RayfixError, load_model, train
from rayfix.deploy.building import Format
from rayfix.deploy.compiling import write_module
from rayfix.deploy.esp32 import build_job
from rayfix.deploy.jobs import gateway_job
from rayfix.deploy.roles import RadioOptions, plan_model
from rayfix.methods.options import Options
from rayfix.methods.radiomap.budget import memory_used
from rayfix.radio.example import example_site
from rayfix.radio.simulator import Simulator
from rayfix.site.editing import save_site, site_data
from rayfix_codegen.boards import BOARDS, KB
from support.memory import WIRED_ANCHOR, changed, filling
from support.sites import room_only_site, two_floor_site

SIZED_BOARDS = [name for name, board in BOARDS.items() if board.architecture and name != "unix"]


@pytest.fixture(scope="module")
def tracker(site):
    return train(site, folds=0)


def build(model, site, board, role="gateway", **options):
    """Do what `flash` does before it uploads."""
    radio = RadioOptions(site=site.folder, **options)
    plan = plan_model(model.site, site.folder / "model", role, board.name, radio, lambda *_: "wi-fi details")
    return build_job(gateway_job(model, model.site, plan, role), board)


@pytest.mark.parametrize(
    ("board", "changes"),
    [
        ("picow", {"network": {"gateway_anchor": "a1"}}),
        ("picow", {"listed": 120}),
        ("picow", {"listed": 40, "access_points": True}),
        ("pico", {"network": WIRED_ANCHOR, "listed": 50}),
        ("esp32s3", {"listed": 20}),
    ],
    ids=["an anchor too", "more tags than slots", "tags that scan", "wired", "viper"],
)
def test_as_many_tags_as_train_accepts_are_flashed(tracker, site, tmp_path, board, changes):
    site = changed(site, tmp_path, **changes)
    built = build(filling(tracker, site, board), site, BOARDS[board])
    assert 0.7 < built.ram_bytes / built.board.budget_bytes <= 1


@pytest.mark.slow
@pytest.mark.parametrize("method", ["tracker", "mlp", "cascade", "inductive", "rooms"])
def test_so_for_every_board_and_kind_of_program(tmp_path, method):
    folder = (room_only_site if method == "rooms" else two_floor_site)(tmp_path / "site")
    model = train(folder, method.replace("rooms", "auto"), board="esp32s3", tags=1, folds=0)
    site = changed(folder, tmp_path / "changed", listed=5).model_copy(update={"zones": model.site.zones})
    for name in [name for name in SIZED_BOARDS if name not in ("esp32", "esp32c3") or method in ("mlp", "cascade")]:
        full = filling(model, site, name)
        assert build(full, site, BOARDS[name]).fits()
        assert "RAM" in write_module(full, BOARDS[name], tmp_path / name)


def test_a_gateway_that_is_refused_as_an_anchor_fits_after_doing_as_it_says(site, tmp_path):
    folder = changed(site, tmp_path, listed=70).folder

    def trained():
        return train(folder, survey=site / "survey.csv", board="picow", folds=0)

    before = trained()
    with pytest.raises(RayfixError, match=r"Train it again with `--board picow`.*gateway_anchor"):
        build(before, before.site.kept_in(folder), BOARDS["picow"], anchor="a1")
    after = trained()
    assert build(after, after.site.kept_in(folder), BOARDS["picow"], anchor="a1").fits()


def test_a_model_for_one_tag_leaves_room_for_that_tags_own_radio(tracker, site, tmp_path):
    site, board = changed(site, tmp_path, access_points=True), BOARDS["picow"]
    counted_on = board.budget_bytes * memory_used(tracker.program, site, Options(tags=1))
    tight = replace(board, ram_bytes=board.firmware_bytes + counted_on)
    assert build(replace(tracker, site=site), site, tight, role="tag", tag="trolley").bundle.config["slots"] == 1


def test_fast_code_doesnt_take_the_room_that_was_left_for_tags_enrolled_later(tracker, site, tmp_path):
    site = changed(site, tmp_path)
    assert "compact" in build(filling(tracker, site, "picow"), site, BOARDS["picow"]).kind
    assert "compact" not in build(tracker, site, BOARDS["picow"]).kind


def test_viper_that_doesnt_fit_is_named_as_the_cause(tracker, tmp_path):
    full = replace(tracker, tags=filling(tracker, tracker.site, "pico").tags + 20)
    with pytest.raises(RayfixError, match="use `--format native`"):
        write_module(full, BOARDS["pico"], tmp_path, Format.VIPER)


def test_the_example_site_trains_for_an_esp32_with_no_psram_and_is_flashed_on_it(tmp_path):
    site = save_site(tmp_path, site_data(example_site()))
    model = train(site, survey=Simulator(site).survey(spacing_m=4, dwell_s=4), board="esp32", folds=0)
    assert model.tags == 20 and build(model, site, BOARDS["esp32"]).fits()


def test_a_board_with_less_memory_than_usual_is_told_which_to_train_for(model, site, tmp_path):
    short = replace(BOARDS["pico"], ram_bytes=BOARDS["pico"].ram_bytes - 30 * KB)
    model, site = load_model(model), changed(site, tmp_path, listed=5)
    with pytest.raises(RayfixError, match="newer MicroPython") as refusal:
        build(filling(model, site, "pico"), site, short)
    smaller = re.search(r"--board (\w+)", str(refusal.value))[1]
    assert build(filling(model, site, smaller), site, short).fits()

"""A gateway that `train` or `flash` says will just fit really runs, with every slot taken."""

import re
from dataclasses import replace

import pandas as pd
import pytest

from rayfix import RayfixError, train
from rayfix.deploy.flashing import FlashOptions, flash_model
from rayfix.deploy.roles import RadioOptions
from rayfix.gateway.replay import ReplaySource
from rayfix.gateway.wires import SerialWire
from rayfix.gateway_memory import micropython_bytes
from rayfix.records import Fix, Heartbeat
from support.gateways import only
from support.memory import WIRED_ANCHOR, changed, filling, long_name
from support.sites import small_site

SPARE_BYTES = 8 * 1024
"""Garbage needs this much, or the collector runs all the time."""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return small_site(tmp_path_factory.mktemp("site"))


def assert_runs_full(port, model, names, folder):
    rows = [(time, name, anchor, -70) for time in range(2) for name in names for anchor in ("a1", "a4")]
    pd.DataFrame(rows, columns=["time", "tag", "anchor", "rssi"]).to_csv(folder / "full.csv", index=False)
    wire, records = SerialWire(port), []
    wire.open()
    ReplaySource(wire, folder / "full.csv").run(records.extend)
    assert only(Fix, records) == list(model.fixes(folder / "full.csv"))
    assert only(Heartbeat, records)[-1].free_bytes > SPARE_BYTES


@pytest.mark.parametrize(
    ("method", "changes"),
    [
        pytest.param("auto", {"network": WIRED_ANCHOR, "listed": 60}, id="with readers and a radio"),
        pytest.param("auto", {}, id="alone", marks=pytest.mark.slow),
        pytest.param("mlp", {}, id="most tags", marks=pytest.mark.slow),
    ],
)
def test_as_many_tags_as_train_accepts_with_names_of_64_bytes(port, site, tmp_path, method, changes):
    today = changed(site, tmp_path, **changes)
    model = filling(train(site, method, folds=0), today, "pico")
    flash_model(model, port, FlashOptions(radio=RadioOptions(site=today.folder)))
    assert_runs_full(port, model, [long_name(number) for number in range(model.tags)], tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("network", [{}, {"link": "uart"}], ids=["alone", "with readers"])
def test_as_many_tags_as_flash_accepts(port, site, tmp_path, network):
    model = train(site, folds=0)
    options = FlashOptions(radio=RadioOptions(site=changed(site, tmp_path, network).folder))
    with pytest.raises(RayfixError) as refusal:
        flash_model(replace(model, tags=500), port, options)
    needed_kb, left_kb = map(float, re.search(r"needs ([\d.]+) KB .* leaves ([\d.]+) KB", str(refusal.value)).groups())
    slot_bytes = micropython_bytes(model.program, 500, 6, 0) - micropython_bytes(model.program, 499, 6, 0)
    model = replace(model, tags=500 - int((needed_kb - left_kb) * 1024 / slot_bytes) - 2)
    assert model.tags > 100
    flash_model(model, port, options)
    assert_runs_full(port, model, [f"tag-{number}" for number in range(model.tags)], tmp_path)

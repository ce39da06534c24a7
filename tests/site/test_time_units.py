"""Times that count days are refused in every kind of table, and seconds of the same size are not."""

import numpy as np
import pandas as pd
import pytest

from rayfix import RayfixError
from rayfix.importers.table import site_from_table
from rayfix.site.columns import ColumnChoices
from rayfix.site.loading import validate_site
from rayfix.site.readings import read_readings
from rayfix.site.survey import Trial, read_survey

SITE = validate_site({"name": "lab", "anchors": [{"id": "door"}, {"id": "desk"}]})
STEPS = np.arange(12)
DAYS = {
    "one moment": [45123.5417],
    "seconds apart": 45123.5417 + STEPS / 86_400,
    "rounded to four decimals": (45123.5417 + STEPS / 1440).round(4),
    "five minutes apart": 45123.5 + STEPS / 288,
    "hourly": (45123 + STEPS / 24).round(5),
    "on several days": (45123.5417 + 1.0007 * STEPS // 3 + STEPS / 1440).round(4),
    "MATLAB's": 739083.5417 + STEPS / 86_400,
    "Julian": 2460142.0417 + STEPS / 86_400,
    "times of day": (46_805 + STEPS) / 86_400,
    "after Unix times": [1_700_000_000, 1_700_000_001, 45123.5, 45124.5],
}
SECONDS = {
    "one moment": [45123.5],
    "since midnight": (45123.541 + 0.503 * STEPS).round(3),
    "whole": 45123 + STEPS,
    "the first second": np.random.default_rng(0).random(12),
    "through the range": 5000.12345 + 9000 * STEPS,
}


def readings(times, tags_repeat):
    tags = ["keys" if tags_repeat else f"tag-{number}" for number in range(len(times))]
    return pd.DataFrame({"time": times, "tag": tags}).merge(
        pd.DataFrame({"anchor": SITE.anchor_ids, "rssi": -60}), "cross"
    )


@pytest.mark.parametrize("tags_repeat", [True, False])
@pytest.mark.parametrize("kind", DAYS)
def test_days_are_refused(kind, tags_repeat):
    with pytest.raises(RayfixError, match=r"looks like a spreadsheet's (day number|time of day)"):
        read_readings(readings(DAYS[kind], tags_repeat), SITE.anchor_ids)


@pytest.mark.parametrize("tags_repeat", [True, False])
@pytest.mark.parametrize("kind", SECONDS)
def test_seconds_are_read(kind, tags_repeat):
    table = readings(SECONDS[kind], tags_repeat)
    assert read_readings(table, SITE.anchor_ids)["time"].tolist() == table["time"].tolist()


def test_an_uptime_with_every_digit_is_read_by_its_rhythm():
    table = readings(45123 + np.random.default_rng(0).uniform(0.1, 0.11, 50).cumsum(), tags_repeat=True)
    assert len(read_readings(table, SITE.anchor_ids)) == len(table)


def test_days_are_refused_in_surveys_truths_and_tables_of_scans(tmp_path):
    rows = readings(DAYS["seconds apart"], tags_repeat=False).assign(zone="hall")
    rows.assign(time=1).to_csv(tmp_path / "walk.csv", index=False)
    rows.to_csv(tmp_path / "walk.truth.csv", index=False)
    wide = rows.pivot(index=["time", "tag", "zone"], columns="anchor", values="rssi").reset_index()
    wide.to_csv(tmp_path / "wide.csv", index=False)
    for read in (
        lambda: read_survey(SITE, rows),
        lambda: Trial("walk", tmp_path / "walk.csv", tmp_path / "walk.truth.csv").read(SITE),
        lambda: read_readings(tmp_path / "wide.csv", SITE.anchor_ids),
        lambda: site_from_table(tmp_path / "new", tmp_path / "wide.csv", None, ColumnChoices(), False),
    ):
        with pytest.raises(RayfixError, match=r"45123\.5417 looks like a spreadsheet's day number"):
            read()

"""A node's calibration reaches a model that has no survey, and never the log."""

import math
import threading

import pytest

from rayfix import load_site, train
from rayfix.radio.simulator import Simulator
from rayfix.records import Fix, Reading
from rayfix.site.editing import save_site, site_data
from rayfix.sources import SourceOptions, open_session
from support.broker import Listener, Mosquitto
from support.sites import small_site
from support.tools import eventually

PLACE = (2.0, 3.0)


@pytest.mark.parametrize("no_survey", [True, False])
def test_nodes_that_read_20_db_too_strong_do_not_pull_the_tag_towards_them(tmp_path, no_survey):
    folder = small_site(tmp_path / "site")
    site = save_site(folder, site_data(load_site(folder)) | {"period": 0.2, "tags": [{"id": "keys"}]})
    train(site, "centroid", no_survey=no_survey).save(tmp_path / "model")
    levels = dict(zip(site.anchor_ids, Simulator(site).mean_dbm([PLACE], [0])[0].round(), strict=True))
    gains = {anchor.id: 20 * (anchor.x > 5) for anchor in site.anchors}
    # A surveyed model expects what the antennas measured in the survey, whatever the nodes take off.
    raw = {anchor: level + gains[anchor] * no_survey for anchor, level in levels.items()}
    records = []

    def located():
        for anchor, raw_dbm in raw.items():
            nodes.publish(f"espresense/devices/keys/{anchor}", {"rssi": raw_dbm - gains[anchor], "rawRssi": raw_dbm})
        return [record for record in records if isinstance(record, Fix)][3:]

    with Mosquitto(tmp_path) as broker, Listener(broker) as nodes:
        source = SourceOptions(on_host=tmp_path / "model", mqtt=broker.url)
        session = open_session(source, subscribers=[records.extend])
        thread = threading.Thread(target=session.run)
        thread.start()
        try:
            fix = eventually(located)[-1]
        finally:
            session.stop()
            thread.join()
    assert math.dist((fix.x, fix.y), PLACE) < 2
    assert {(record.anchor, record.rssi) for record in records if isinstance(record, Reading)} == set(raw.items())

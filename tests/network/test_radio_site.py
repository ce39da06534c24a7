"""The hardware guide's path, with real commands, 13 MicroPython processes and UDP on loopback."""

import contextlib
import math
import signal
import sqlite3
import subprocess
import sys
import time
import zipfile

import pytest

from rayfix import train
from rayfix.deploy.flashing import FlashOptions, flash_role
from rayfix.deploy.roles import RadioOptions
from rayfix.radio.simulator import Simulator
from rayfix.site.editing import save_site
from rayfix.site.loading import load_site
from rayfix.site.secrets import Secrets
from rayfix.site.tables import write_table
from support.radios import FLAGS, IRK, ROTATING_ADDRESS, address, eddystone_tlm, ibeacon
from support.tools import eventually, rayfix

READERS = {f"r{n}": (1 + 6 * (n % 4), 1 + 5 * (n // 4)) for n in range(12)}
SITE = {
    "name": "lab",
    "simulated": True,
    "floors": [{"id": "1", "outline": [[0, 0], [20, 0], [20, 12], [0, 12]]}],
    "anchors": [{"id": name, "x": x, "y": y, "z": 2.5} for name, (x, y) in READERS.items()],
    "network": {"discovery": "127.0.0.1"},
}
KEYS, PASSER_BY = address(1), address(666)


def query(sql):
    with (
        contextlib.suppress(sqlite3.Error),
        contextlib.closing(sqlite3.connect("file:lab.db?mode=ro", uri=True)) as log,
    ):
        return log.execute(sql).fetchall()
    return []


@contextlib.contextmanager
def monitoring(port):
    command = [sys.executable, "-m", "rayfix", "monitor", "--port", port, "--log", "lab.db"]
    with open("monitor.txt", "w") as output, subprocess.Popen(command, stdout=output, stderr=output) as monitor:
        try:
            yield
        finally:
            monitor.send_signal(signal.SIGINT)


@pytest.mark.slow
def test_twelve_readers_track_a_tag_through_a_dead_reader_and_a_restarted_gateway(boards, tmp_path):
    site = save_site(tmp_path / "lab", SITE)
    simulator = Simulator(site)
    write_table(simulator.survey(2.5, 8), tmp_path / "lab" / "survey.csv")
    train(site).save("lab.rayfix")  # before any tag is listed
    said = []

    def run(*arguments, **options):
        done = rayfix(*arguments, **options)
        said.append(done.stdout + done.stderr)
        return said[-1]

    gateway = boards.plug("gateway")
    assert "listening for readers on UDP 127.0.0.1" in run("flash", "lab", "--role", "gateway", "--port", gateway)
    first, *others = READERS
    assert "r0 reached the gateway" in run("flash", "lab", "--role=reader", "--anchor=r0", "--port", boards.plug(first))
    for name in others:
        flash_role(site, "reader", boards.plug(name), FlashOptions(radio=RadioOptions(anchor=name)))
    run("flash", "lab.rayfix", "--port", gateway)

    boards.senders["passer-by"] = lambda: (PASSER_BY, ibeacon(0, 0), dict.fromkeys(READERS, -70))
    boards.senders["keys"] = lambda: (KEYS, ibeacon(0, 0), {"r5": -35, "r6": -68})
    assert "2 beacons share the identity" in run("enrol", "lab", "keys", "--port", gateway)
    assert "follows 2 tags" in run("enrol", "lab", "phone", "--irk", "--port", gateway, input=IRK.hex())
    assert load_site("lab").tags[0].mac == KEYS.hex(":")

    def is_tracked_to(x, y):
        boards.senders["keys"] = lambda: (KEYS, ibeacon(0, 0), simulator.readings_at(x, y))
        recent = f"SELECT x, y FROM fixes WHERE tag = 'keys' AND age = 0 AND time > {time.time()}"
        return eventually(lambda: sum(math.dist(fix, (x, y)) < 3 for fix in query(recent)) >= 3)

    boards.senders["phone"] = lambda: (ROTATING_ADDRESS, FLAGS, {"r11": -55})
    boards.senders["battery"] = lambda: (KEYS, eddystone_tlm(2950), {"r11": -90})
    with monitoring(gateway):
        assert is_tracked_to(4, 3)
        boards.unplug("r6")
        eventually(lambda: query("SELECT * FROM health WHERE anchor = 'r6' AND NOT up"))
        boards.unplug("gateway")
        boards.plug("gateway")
        assert is_tracked_to(15, 8)
        assert eventually(lambda: query("SELECT DISTINCT tag, millivolts FROM batteries"), 180) == [("keys", 2950)]

    assert query("SELECT count(*) FROM runs") == [(2,)]
    assert query("SELECT DISTINCT tag FROM readings ORDER BY tag") == [("keys",), ("phone",)]
    assert len(query("SELECT DISTINCT anchor FROM readings")) == 12

    report = run("doctor", "lab", "--port", gateway, check=False).splitlines()
    assert [line.split()[1] for line in report if line.startswith("PROBLEM")] == ["r6"]
    assert sum(line.startswith("ok") and line.split()[1] in READERS for line in report) == 11

    key = Secrets("lab").get("network", "key")
    with zipfile.ZipFile("lab.rayfix") as model:
        stored = [model.read(name) for name in model.namelist()]
    stored += [
        path.read_bytes() for path in [*tmp_path.glob("lab.db*"), tmp_path / "monitor.txt", *tmp_path.glob("lab/site*")]
    ]
    everything = b"".join(stored) + "".join(said).encode()
    for secret in (bytes.fromhex(key), IRK, PASSER_BY):
        assert not any(form in everything for form in (secret, secret.hex().encode(), secret.hex(":").encode()))

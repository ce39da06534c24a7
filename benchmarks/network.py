"""A gateway's capacity when its readings come from readers, on the emulated Pico. docs/radios.md explains the figures.

python benchmarks/network.py [--tags 50 100] [--board picow] [--pass-through] [--care-home]      with RAYFIX_SITES set
"""

import argparse
import itertools
import json
import logging
import math
import os
import struct
import tempfile
from bisect import bisect_left
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest import mock

from gateway import PACKETS_PER_S, keeps_up, survey_rows  # also puts the test support on the path

# isort: split
import rayfix
from emulated.lockstep import LockstepWire
from emulated.pico import Pico
from rayfix.deploy import radio_settings
from rayfix.deploy.flashing import FlashOptions, flash_model, flash_role
from rayfix.deploy.roles import RadioOptions
from rayfix.device.ports import open_port
from rayfix.device.repl import Repl
from rayfix.gateway.real_time import LiveSource
from rayfix.methods.options import Options
from rayfix.methods.radiomap.budget import memory_used
from rayfix.radio.simulator import Simulator
from rayfix.records import Fix, Heartbeat, Reading, Run
from rayfix.site import keys
from rayfix.site.editing import save_site, site_data
from rayfix.site.lookup import secrets_of
from rayfix.site.schema import Site
from rayfix_codegen.boards import BOARDS
from rayfix_codegen.mpy.cross import cross_compile
from rayfix_firmware.radio import members
from support.gateways import only
from support.radios import DRIVERS, Network, address

JOINING_PER_S = 6
"""A recording can't wait for answers, as real readers do, so they get time to join before the tags start."""
WARM_UP_S = 2
MEASURED_S = 5
MOST_LOAD = 0.6
CARE_HOME = Path(__file__).parent / "care-home"


def record_readers(site, packet_of, packets_per_s):
    """Run the real readers on a simulated network. Return their packets, and the number of readings in them.

    `packet_of(tag, turn)` gives what each reader hears of one advertisement.
    """
    tokens = (count.to_bytes(8) for count in itertools.count(1))
    tags, sent, recording = len(site.tags), [], bytearray()
    steps = 1000 // packets_per_s // Network.STEP_MS
    with mock.patch.object(members, "os", mock.Mock(urandom=lambda size: next(tokens))):
        network = Network(site, site_keys=keys.site_keys(secrets_of(site)))
        readers = [network.add(name) for name in site.anchor_ids]
        carry = network.carry

        def record(packet, sender, to=None):
            if sender != "gateway":
                recording.extend(struct.pack("<IBH", network.now_ms, sender, len(packet)) + packet)
            carry(packet, sender, to)

        def advertise():
            turn, step = divmod(network.now_ms // Network.STEP_MS, steps)
            for tag in (tag for tag in range(tags) if tag * steps // tags == step):
                for reader, rssi_dbm in zip(readers, packet_of(tag, turn).tolist(), strict=True):
                    if not math.isnan(rssi_dbm):
                        network.advertise(reader, address(tag), int(rssi_dbm))
                        sent.append(rssi_dbm)

        network.carry = record
        network.run(math.ceil(len(readers) / JOINING_PER_S))
        network.run(WARM_UP_S + MEASURED_S + 1, advertise)
        network.run(3)
    return bytes(recording), len(sent)


def install(pico, model, board, site, recording):
    """The emulated board has no Wi-Fi, so the RAM that the driver would take on `board` is set aside."""
    driver_bytes = BOARDS["pico"].ram_bytes - BOARDS[board].ram_bytes
    with open_port(pico.port) as port:
        repl = Repl(port)
        source = (DRIVERS / "recorded_socket.py").read_text(encoding="utf-8")
        repl.write_file("socket.mpy", cross_compile("socket.py", source, None))
        repl.write_file("boot.py", f"driver = bytearray({driver_bytes})".encode())
        repl.write_file("readers.bin", recording)
    with mock.patch.multiple(radio_settings, VIRTUAL_BOARD="pico", WIRELESS_BOARDS=("pico",)):
        if model:
            flash_model(model, pico.port, FlashOptions(radio=RadioOptions(site=site.folder)))
        else:
            flash_role(site, "gateway", pico.port)


def measure(pico, tags, readings, passes_through):
    """A gateway that passes readings through has given a tag's fix once it has sent the readings for it."""
    pico.power_cycle()
    with pico.paused():
        pico.run(2)
        wire = LockstepWire(pico)
        source = LiveSource(wire, wire)
        records, arrived, marks = [], {}, []

        def take(batch):
            if only(Reading, batch) and not only(Reading, records):
                for after_s in (WARM_UP_S, WARM_UP_S + MEASURED_S):
                    wire.at(wire.now + after_s, lambda: marks.append((pico.time_s, pico.busy_s)))
                wire.at(wire.now + WARM_UP_S + MEASURED_S + 5.5, source.stop)
            records.extend(batch)
            for record in only(Reading if passes_through else Fix, batch):
                arrived[record.time // 1 + passes_through, record.tag] = wire.time()

        source.run(take)
    arrivals = [(time_s, arrived_s) for (time_s, _), arrived_s in arrived.items()]
    first_s = arrivals[0][0] + WARM_UP_S
    delays = [arrived_s - time_s for time_s, arrived_s in arrivals if first_s <= time_s < first_s + MEASURED_S]
    (began_s, busy_before_s), (ended_s, busy_s) = marks
    heartbeat = only(Heartbeat, records)[-1]
    return {
        "tags": tags,
        "load": round((busy_s - busy_before_s) / (ended_s - began_s), 3),
        "fixes_per_s": round(len(delays) / MEASURED_S, 1),
        "latest_fix_s": round(max(delays), 3),
        "readings_not_logged": readings - len(only(Reading, records)),
        "restarts": len(only(Run, records)) - 1,
        "free_bytes": heartbeat.free_bytes,
        "drops": heartbeat.drops,
    }


def tag_names(count):
    return [f"tag-{number:03}" for number in range(count)]


def listing(site, names):
    return site_data(site) | {"tags": [{"id": name, "mac": address(n).hex()} for n, name in enumerate(names)]}


def play(site, model, board, packet_of, packets_per_s=PACKETS_PER_S):
    """With no model, the gateway passes readings through."""
    recording, readings = record_readers(site, packet_of, packets_per_s)
    with Pico() as pico:
        install(pico, model, board, site, recording)
        figures = measure(pico, len(site.tags), readings, model is None)
    figures["keeps_up"] = keeps_up(figures) and not figures["restarts"]
    print(json.dumps(figures), flush=True)
    return figures


@cache
def tetam():
    site = rayfix.load_site(Path(os.environ.get("RAYFIX_SITES", "")) / "tetam")
    return site, survey_rows(site)


@cache
def tetam_model():
    """Its cells are the finest for any number of tags that fits."""
    return rayfix.train(tetam()[0], board="picow")


def tetam_figures(tags, board, passes_through=False):
    site, rows = tetam()
    model = None if passes_through else replace(tetam_model(), tags=tags, board=board)
    with tempfile.TemporaryDirectory() as folder:
        site = save_site(Path(folder), listing(site, tag_names(tags)))
        return play(site, model, board, lambda tag, turn: rows[(tag * len(rows) // tags + turn) % len(rows)])


def care_home_figures(board):
    """Simulated tags that all walk, and send once a second."""
    plan = rayfix.load_site(CARE_HOME)
    with tempfile.TemporaryDirectory() as folder:
        site = save_site(Path(folder), listing(plan, plan.tag_ids))
        simulator = Simulator(site)
        model = rayfix.train(site, survey=simulator.survey(spacing_m=3, dwell_s=5), board=board, folds=0)
        print(model.locator.notes[0])
        walks = [simulator.truth({"tag": simulator.walk(20, floor=tag % 3)}) for tag in range(len(site.tags))]
        heard = [simulator.hear(walk[["x", "y"]].to_numpy(), tag % 3) for tag, walk in enumerate(walks)]
        return play(site, model, board, lambda tag, turn: heard[tag][turn], packets_per_s=1)


def radio_figures():
    """Find the most tags, in tens, that `train` accepts for a Pico W and that it serves within MOST_LOAD."""

    def is_too_many(tags):
        site = Site(**listing(tetam()[0], tag_names(tags)))
        return memory_used(tetam_model().program, site, Options("picow", tags)) > 1

    for tags in range(10 * bisect_left(range(10, 1000, 10), True, key=is_too_many), 0, -10):
        figures = tetam_figures(tags, "picow")
        is_whole = figures["fixes_per_s"] >= 0.99 * tags and not (figures["readings_not_logged"] or figures["restarts"])
        if is_whole and figures["load"] <= MOST_LOAD:
            return {"picow_radio_tags": tags, "picow_radios": figures}
    return {"picow_radio_tags": 0}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tags", type=int, nargs="+", help="of tetam; by default, the most that a Pico W serves")
    parser.add_argument("--board", choices=["pico", "picow"], default="picow", help="whose RAM the gateway has")
    parser.add_argument("--pass-through", action="store_true", help="flash no model, as for --port with --on-host")
    parser.add_argument("--care-home", action="store_true", help="the simulated care home, with its 75 tags")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    if arguments.care_home:
        care_home_figures(arguments.board)
    elif not arguments.tags:
        print(json.dumps(radio_figures()))
    for tags in arguments.tags or ():
        tetam_figures(tags, arguments.board, arguments.pass_through)


if __name__ == "__main__":
    main()

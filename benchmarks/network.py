"""A gateway's capacity when its readings come from readers, on the emulated Pico. docs/radios.md explains the figures.

python benchmarks/network.py [--tags 50 100] [--board picow] [--pass-through]      with RAYFIX_SITES set
"""

import argparse
import itertools
import json
import logging
import os
import struct
import tempfile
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
from rayfix.records import Fix, Heartbeat, Reading, Run
from rayfix.site import keys
from rayfix.site.editing import save_site, site_data
from rayfix.site.lookup import secrets_of
from rayfix_codegen.boards import BOARDS
from rayfix_codegen.mpy.cross import cross_compile
from rayfix_firmware.radio import members
from support.gateways import only
from support.radios import DRIVERS, Network, address

JOINING_S = 2
WARM_UP_S = 2
MEASURED_S = 5


def record_readers(site, rows):
    """Run the real readers on a simulated network. Return their packets, and the number of readings in them."""
    tokens = (count.to_bytes(8) for count in itertools.count(1))
    tags, sent, recording = len(site.tags), [], bytearray()
    steps = 1000 // PACKETS_PER_S // Network.STEP_MS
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
                row = rows[(tag * len(rows) // tags + turn) % len(rows)].tolist()
                for reader, rssi_dbm in zip(readers, row, strict=True):
                    network.advertise(reader, address(tag), rssi_dbm)
                    sent.append(rssi_dbm)

        network.carry = record
        network.run(JOINING_S)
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


def figures_for(tags, board, passes_through=False):
    tetam = rayfix.load_site(Path(os.environ.get("RAYFIX_SITES", "")) / "tetam")
    listed = [{"id": f"tag-{number:03}", "mac": address(number).hex()} for number in range(tags)]
    with tempfile.TemporaryDirectory() as folder, Pico() as pico:
        site = save_site(Path(folder), site_data(tetam) | {"tags": listed})
        recording, readings = record_readers(site, survey_rows(tetam))
        install(pico, None if passes_through else rayfix.train(tetam, tags=tags, board=board), board, site, recording)
        figures = measure(pico, tags, readings, passes_through)
    return figures | {"keeps_up": keeps_up(figures) and not figures["restarts"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tags", type=int, nargs="+", default=[50, 75, 100])
    parser.add_argument("--board", choices=["pico", "picow"], default="pico", help="whose RAM the gateway has")
    parser.add_argument("--pass-through", action="store_true", help="flash no model, as for --port with --on-host")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    for tags in arguments.tags:
        print(json.dumps(figures_for(tags, arguments.board, arguments.pass_through)), flush=True)


if __name__ == "__main__":
    main()

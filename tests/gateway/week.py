"""Run under unix MicroPython by test_week.py: seven days of radios, with a host that comes and goes."""

import gc
import json
from binascii import b2a_base64

import kernels

from rayfix_firmware import protocol, readings
from rayfix_firmware.gateway.core import Gateway
from rayfix_firmware.gateway.locator import Locator
from rayfix_firmware.gateway.server import Server
from support.scripted_host import ScriptedHost

DAY_MS = 86_400_000
LISTED = ["keys", "bag"]


class Host(ScriptedHost):
    """Away every other day. Otherwise it acknowledges what it has seen, and counts the listed tags' fixes."""

    def __init__(self):
        super().__init__()
        self.listed_fixes = self.listed_aways = 0

    def write(self, line):
        line = bytes(line)
        self.listed_fixes += line.count(b" keys,") + line.count(b" bag,")
        self.listed_aways += line.count(b" keys away") + line.count(b" bag away")


with open("config.json") as file:
    config = json.load(file)
period_ms, elapsed_ms = config["period_ms"], 0
locator = Locator(getattr(kernels, config["program"]), config["slots"], config["state_bytes"], config["work_bytes"], 4)
gateway = Gateway(config, kernels, locator, lambda: (elapsed_ms - 3 * DAY_MS) & 0x3FFFFFFF, 1)
host = Host()
host.connect(gateway.outbox)
server = Server(gateway, config, host, dict)
gateway.set_tags(LISTED)
host.command(protocol.BEGIN, b"live")
records, heap_bytes = bytearray(8), [0] * 7
for period in range(7 * DAY_MS // period_ms):
    elapsed_ms = period * period_ms + period_ms // 2
    if period % 7 == 0:  # a passer-by whom nobody will hear again
        host.command(protocol.NAME_TAG, b"%d passer-by-%07d 0" % (period % 64, period))
        readings.pack(records, 0, period % 64, 1, -70, 0)
        host.command(protocol.HEAR, b2a_base64(records[:4], newline=False))
    if period % 20 == 1:
        for tag in range(2):
            readings.pack(records, 4 * tag, tag, 0, -50 - period % 31, 0)
        gateway.hear(records, period % config["anchors"], 0)
        if elapsed_ms // DAY_MS % 2 == 0:
            host.acknowledge()
    while not server.poll() or host.lines:
        pass
    if (elapsed_ms + period_ms) // DAY_MS > elapsed_ms // DAY_MS:
        gc.collect()
        heap_bytes[elapsed_ms // DAY_MS] = gc.mem_alloc()
result = {"heap_bytes": heap_bytes, "fixes": host.listed_fixes, "aways": host.listed_aways, "periods": period + 1}
print(json.dumps(dict(result, drops=gateway.drops.counts, uptime_s=gateway.clock.uptime_s)))

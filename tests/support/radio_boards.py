"""Virtual boards whose radios hear a simulated air."""

import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor

from rayfix.device.emulator import virtual_board
from rayfix.sources import SourceOptions, open_session
from support.boards import change_launcher
from support.radios import DRIVERS
from support.tools import need

ADVERTISING_S = 0.25


@contextlib.contextmanager
def following(port, kind):
    """Give a running session, and a list that fills with its records of one kind."""
    records = []
    session = open_session(SourceOptions([port]))
    session.subscribe(lambda batch: records.extend(record for record in batch if isinstance(record, kind)))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(session.run)
        try:
            yield session, records
        finally:
            session.stop()
            running.result()


class Boards(contextlib.ExitStack):
    """`senders` holds functions that each return an advertisement: address, payload, and dBm by board."""

    def __init__(self, folder, monkeypatch):
        super().__init__()
        need("micropython")
        monkeypatch.setenv("MICROPYPATH", f"{DRIVERS}:.frozen")
        change_launcher(monkeypatch, TRIAL_MS=100)
        self.folder = folder
        self.senders = {}
        self._plugged = {}
        self._stop = threading.Event()
        air = threading.Thread(target=self._advertise, daemon=True)
        air.start()
        self.callback(air.join)
        self.callback(self._stop.set)

    def plug(self, name):
        """Return the port, which keeps its name when the board is unplugged and plugged in again."""
        power = self.enter_context(contextlib.ExitStack())
        port = self.folder / f"{name}.port"
        port.symlink_to(power.enter_context(virtual_board(self.folder / name)))
        power.callback(port.unlink)
        self._plugged[name] = power
        return str(port)

    def unplug(self, name):
        """Kill its process."""
        self._plugged.pop(name).close()

    def surround(self, name, **wifi):
        (self.folder / name / "wifi.json").write_text(json.dumps(wifi))

    def _advertise(self):
        while not self._stop.wait(ADVERTISING_S):
            for address, payload, strengths in [send() for send in list(self.senders.values())]:
                for name in strengths.keys() & set(self._plugged):
                    with (self.folder / name / "air").open("a") as air:
                        air.write(f"1,{address.hex()},{strengths[name]},{payload.hex()}\n")

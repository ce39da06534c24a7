"""Small versions to install on a board, for testing the installer and the launcher without the real firmware."""

import contextlib
import re
import time

from rayfix.deploy import installing
from rayfix.deploy.bundle import Bundle
from rayfix.deploy.installing import Installer, start
from rayfix.device.ports import NoBoardError, open_port
from rayfix.device.repl import Repl

ROLE = """
import time
from parts import first, second

def main(config, feed):
    while True:
        print("version", config["name"], first.NAME, second.NAME)
        {body}
        time.sleep_ms(50)
"""


def change_launcher(monkeypatch, **constants):
    """For boards that this process flashes. The commands still install the launcher as it is."""
    for name, value in constants.items():
        changed, count = re.subn(rf"(?m)^{name} = .*".encode(), f"{name} = {value}".encode(), installing.LAUNCHER)
        assert count == 1
        monkeypatch.setattr(installing, "LAUNCHER", changed)


def toy_version(name, body="feed()", padding=0):
    """Every file holds the name, and the running version prints them all, so that a mixture would show."""
    part = f"{'#' * padding}\nNAME = {name!r}\n".encode()
    return {
        "role.py": ROLE.format(body=body).encode(),
        "parts/first.py": part,
        "parts/second.py": part,
        "bundle.json": Bundle("role", {"name": name}).manifest(),
    }


def install(port, files, replace_main=False):
    with open_port(port) as connection:
        repl = Repl(connection)
        Installer(repl, replace_main).install(files, lambda message: None)
        start(repl)


def read_line(port, beginning, timeout_s=120):
    """Return the next whole line from the board that starts so."""
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        # A real board's port goes away for a moment when it resets.
        with contextlib.suppress(NoBoardError, OSError), open_port(port, timeout_s=5) as connection:
            while time.monotonic() < deadline:
                line = connection.readline().decode(errors="replace")
                if line.startswith(beginning) and line.endswith("\n"):
                    return line.strip()
        time.sleep(0.1)
    raise AssertionError(f"the board printed no line starting {beginning!r}")


def running_version(port):
    names = set(read_line(port, "version ").split()[1:])
    assert len(names) == 1, f"the board runs a mixture of {names}"
    return names.pop()

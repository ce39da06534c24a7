"""The real Home Assistant, in a process of its own, with rayfix's integration installed."""

import json
import shutil
import subprocess
from functools import partial
from pathlib import Path

from rayfix_codegen.mpy.headers import cache_folder
from support.tools import need

COMPONENTS = Path(__file__).parents[2] / "custom_components"


class HomeAssistant:
    """Its other methods are the commands of `House`, in home_assistant_process.py."""

    def __init__(self, folder):
        self._folder, self._log = folder, folder / "home-assistant.log"
        shutil.copytree(COMPONENTS, folder / "custom_components")
        (folder / "configuration.yaml").touch()

    def __enter__(self):
        python = need(str(cache_folder() / "home-assistant/bin/python"))
        command = [python, "-I", Path(__file__).with_name("home_assistant_process.py"), self._folder]
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
            )
        return self

    def __exit__(self, *_):
        self.stop()

    def __getattr__(self, command):
        return partial(self._ask, command)

    def stop(self):
        if self.process.returncode is None:
            self.process.communicate(timeout=120)

    def connect(self, broker):
        answer = {
            "broker": "127.0.0.1",
            "port": broker.port,
            "other_settings": {"set_ca_cert": "off", "set_client_cert": False},
        }
        assert (steps := self.flow("mqtt", answer)) == ["form", "create_entry"], (steps, self.complaints())

    def complaints(self):
        """Return what it has logged, but for the warning that every custom integration gets."""
        return [line for line in self._log.read_text().splitlines() if "We found a custom integration" not in line]

    def _ask(self, command, *arguments, **options):
        print(json.dumps([command, arguments, options]), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, self._log.read_text()
        return json.loads(answer)

"""A command ends on a signal whichever thread the kernel gives it to, even after it has been stopped for a while."""

import ctypes
import os
import signal
import subprocess
import sys
import time

import pytest

from rayfix.live.session import TICK_S
from support.broker import Mosquitto
from support.tools import eventually, need, started

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can signal another process's thread")


def other_threads(process):
    return set(map(int, os.listdir(f"/proc/{process.pid}/task"))) - {process.pid}


def signal_thread(process, thread, number):
    assert ctypes.CDLL(None).tgkill(process.pid, thread, number) == 0


def is_stopped(process):
    return os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOHANG)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_collector_ends_on_a_signal_that_came_while_it_was_stopped(tmp_path, number):
    with (
        Mosquitto(tmp_path) as broker,
        started("-m", "rayfix", "monitor", "--mqtt", broker.url, "--log", tmp_path / "log.db") as collector,
    ):
        assert "collecting" in collector.stderr.readline()
        collector.send_signal(signal.SIGSTOP)
        eventually(lambda: is_stopped(collector))
        time.sleep(2 * TICK_S)  # the dispatcher's timeout runs out meanwhile
        for thread in other_threads(collector):
            signal_thread(collector, thread, number)
        collector.send_signal(signal.SIGCONT)
        assert collector.wait(60) == 0


def test_a_command_that_waits_with_no_timeout_ends_on_a_signal_to_another_thread():
    need("micropython")
    with started("-m", "rayfix", "emulate", stdout=subprocess.DEVNULL) as emulator:
        assert "is running" in emulator.stderr.readline()
        signal_thread(emulator, other_threads(emulator).pop(), signal.SIGTERM)
        assert emulator.wait(60) == 0

# rayfix launcher: `rayfix flash` installs this file as main.py, and replaces it without asking while this line is here.
"""Choose a version, run it under the watchdog, and go back to the one before if it fails to start.

Each version is a folder, rayfix/a or rayfix/b. One small file says which is good and which is new, and it only ever
changes by an atomic rename, so a power cut leaves one whole version or the other.
"""

import gc
import json
import os
import sys
import time

if sys.implementation.name == "micropython":  # the host imports this file for its constants
    import machine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = "rayfix"
STATE = FOLDER + "/state.json"
WATCHDOG_MS = 8000
TRIAL_MS = 1000
STARTING_GARBAGE_BYTES = 8192
RESTART_DELAY_MS = 2000
RESTART_STATUS = 75  # unix MicroPython has no reset: it exits with this, and `rayfix emulate` starts it again

STARTED = "rayfix: the new version started"
FAILED = "rayfix: the new version failed to start"


def state_of(good: "str | None", new: "str | None", tried: bool = False) -> "dict[str, object]":
    return {"good": good, "new": new, "tried": tried}


def save(good: "str | None", new: "str | None" = None, tried: bool = False) -> None:
    with open(STATE + ".new", "w") as file:
        json.dump(state_of(good, new, tried), file)
    os.rename(STATE + ".new", STATE)


def choose() -> "tuple[str, bool]":
    """Return the slot to run, and whether it is on trial. A new version gets one try, unless it is the only one."""
    with open(STATE) as file:
        state = json.load(file)
    good, new = state["good"], state["new"]
    if new and good and state["tried"]:
        print(FAILED + ": back to the one before")
        save(good)
        return good, False
    if new and good:
        save(good, new, True)
    return new or good, bool(new)


class Watch:
    """Feeds the watchdog, and keeps a version once it has done so for a while."""

    def __init__(self, slot: str, on_trial: bool) -> None:
        self.slot = slot
        self.on_trial = on_trial
        self.first_fed_ms: "Any" = None
        self.watchdog = machine.WDT(timeout=WATCHDOG_MS) if hasattr(machine, "WDT") else None

    def feed(self) -> None:
        if self.watchdog:
            self.watchdog.feed()
        if self.first_fed_ms is None:
            self.first_fed_ms = time.ticks_ms()
            gc.threshold(-1)
        if self.on_trial and time.ticks_diff(time.ticks_ms(), self.first_fed_ms) >= TRIAL_MS:
            save(self.slot)
            self.on_trial = False
            delete_configuration("a" if self.slot == "b" else "b")
            print("\n" + STARTED)


def delete_configuration(slot: str) -> None:
    """A reader that becomes a beacon mustn't carry the site's key and the Wi-Fi password out of the building."""
    if slot in os.listdir(FOLDER):
        for name in os.listdir(FOLDER + "/" + slot):
            if name.endswith(".json"):
                os.remove(FOLDER + "/" + slot + "/" + name)


def stop_watchdog() -> None:
    """MicroPython has no call for this, but someone at the REPL, or `rayfix flash`, needs the board to stay up."""
    if sys.platform == "rp2":
        control_register = 0x40058000 if "RP2040" in os.uname().machine else 0x400D8000
        machine.mem32[control_register] = 0
    elif hasattr(machine, "WDT"):
        machine.WDT(timeout=24 * 3600 * 1000)


def run(watch: Watch) -> None:
    # Until the first feed, collect often: else what lasts is scattered among the garbage, and no large block is left.
    gc.threshold(STARTING_GARBAGE_BYTES)
    folder = FOLDER + "/" + watch.slot
    sys.path.insert(0, folder)
    with open(folder + "/bundle.json") as file:
        bundle = json.load(file)
    for name, argument in bundle.pop("start_first", {}).items():  # the version to go back to may have none
        __import__(name)
        sys.modules[name].start(argument)
    for name in bundle["load_first"] + [bundle["entry"]]:
        __import__(name)
    sys.modules[bundle["entry"]].main(bundle.pop("config"), watch.feed)


def launch() -> None:
    watch = Watch(*choose())
    try:
        run(watch)
    except Exception as error:
        print()
        sys.print_exception(error)
    print(FAILED if watch.on_trial else "rayfix: restarting")
    time.sleep_ms(RESTART_DELAY_MS)
    if hasattr(machine, "reset"):
        machine.reset()
    sys.exit(RESTART_STATUS)


if __name__ == "__main__":
    try:
        launch()
    except KeyboardInterrupt:
        stop_watchdog()
        print("\nrayfix: stopped by Ctrl-C; Ctrl-D starts it again")

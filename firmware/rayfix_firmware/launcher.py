# rayfix launcher: `rayfix flash` installs this file as main.py, and replaces it without asking while this line is here.
"""Choose a version, run it under the watchdog, and go back to the one before if it fails to start.

Each version is a folder, rayfix/a or rayfix/b. One small file says which is good and which is new, and it only ever
changes by an atomic rename, so a power cut leaves one whole version or the other. Updates through the gateway
never replace this file, so later versions must keep to that file's format.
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
FAILURE = FOLDER + "/failure.txt"
WATCHDOG_MS = 8000
TRIAL_MS = 1000
STARTING_GARBAGE_BYTES = 8192
RESTART_DELAY_MS = 2000
RESTART_STATUS = 75  # unix MicroPython has no reset: it exits with this, and `rayfix emulate` starts it again

STARTED = "rayfix: the new version started"
FAILED = "rayfix: the new version failed to start"


def state_of(good: "str | None", new: "str | None" = None, keep_within_ms: int = 0) -> "dict[str, Any]":
    """With `keep_within_ms`, the new version must call `keep` in that time. Without, it need only run."""
    return {"good": good, "new": new, "tried": False, "keep_within_ms": keep_within_ms}


def load() -> "dict[str, Any]":
    with open(STATE) as file:
        return json.load(file)  # type: ignore[no-any-return]


def save(state: "dict[str, Any]") -> None:
    with open(STATE + ".new", "w") as file:
        json.dump(state, file)
    os.rename(STATE + ".new", STATE)


def other_slot(slot: str) -> str:
    return "a" if slot == "b" else "b"


def keep(slot: str) -> None:
    save(state_of(slot))
    delete_configuration(other_slot(slot))


def choose() -> "tuple[str, bool, int]":
    """Return the slot to run, whether it is on trial, and its `keep_within_ms`.

    A new version gets one try, unless it is the only one.
    """
    state = load()
    good, new = state["good"], state["new"]
    if new and good and state["tried"]:
        print(FAILED + ": back to the one before")
        save(state_of(good))
        return good, False, 0
    if new and good:
        save(dict(state, tried=True))
    return new or good, bool(new), state.get("keep_within_ms", 0)


class Watch:
    """Feeds the watchdog, and ends a new version's trial."""

    def __init__(self, slot: str, on_trial: bool, keep_within_ms: int) -> None:
        self.slot = slot
        self.on_trial = on_trial
        self.keep_within_ms = keep_within_ms
        self.first_fed_ms: "Any" = None
        self.watchdog = machine.WDT(timeout=WATCHDOG_MS) if hasattr(machine, "WDT") else None

    def feed(self) -> None:
        if self.watchdog:
            self.watchdog.feed()
        if self.first_fed_ms is None:
            self.first_fed_ms = time.ticks_ms()
            gc.threshold(-1)
        if self.on_trial and time.ticks_diff(time.ticks_ms(), self.first_fed_ms) >= (self.keep_within_ms or TRIAL_MS):
            if not self.keep_within_ms:
                keep(self.slot)
            elif load()["good"] != self.slot:
                raise RuntimeError("it didn't reach the gateway and its host")
            self.on_trial = False
            print("\n" + STARTED)


def delete_configuration(slot: str) -> None:
    """A reader that becomes a beacon mustn't carry its keys and the Wi-Fi password out of the building."""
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


def note_failure(error: Exception) -> None:
    """Nobody reads the USB port of a board on a ceiling, so the version before tells the host."""
    try:
        with open(FAILURE, "w") as file:
            file.write(str(error) if type(error) is RuntimeError else repr(error))
    except OSError:
        pass


def launch() -> None:
    watch = Watch(*choose())
    try:
        run(watch)
    except Exception as error:
        print()
        sys.print_exception(error)
        if watch.on_trial and watch.keep_within_ms:
            note_failure(error)
    print(FAILED if watch.on_trial and load()["good"] != watch.slot else "rayfix: restarting")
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

"""What `serve` holds doesn't grow with the tags that have come and gone."""

import gc
import tracemalloc
from types import SimpleNamespace

from rayfix import load_model
from rayfix.alerts.watcher import Watcher
from rayfix.live.state import LiveState
from rayfix.records import Event, Fix, Reading, Run
from rayfix.site.alerts import AlertRule
from rayfix.surveying.file import SurveyFile
from rayfix.surveying.recorder import Recorder


def test_memory_is_flat_while_visitors_come_and_go(trained):
    model, now = load_model(trained / "model.rayfix"), 1e9
    site = model.site.model_copy(update={"alerts": (AlertRule(when="enter", zone="study"),)})
    clock = SimpleNamespace(time=lambda: now, monotonic=lambda: now)
    state = LiveState(site, clock)
    watcher, recorder = Watcher(state), Recorder(SurveyFile(trained), lambda: site, clock.time)
    watcher.follow_model(model)
    watcher(state.apply("usb", [Run(now, "usb", model.hash, model.legend)]))

    def bytes_after(visitors):
        nonlocal now
        for number in visitors:
            now, tag = now + 60, f"visitor-{number}"
            records = [Reading(now - 0.5, tag, "a1", -60), Fix(now, tag, 8, 1, "1", "study", 1, 0)]
            records += [Event(now, tag, "away", None)] * (number % 2)  # else its gateway restarted
            watcher(state.apply("usb", records) + [event for _, events in state.tick() for event in events])
            recorder(records)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        settled, later = bytes_after(range(200)), bytes_after(range(200, 1200))
    finally:
        tracemalloc.stop()
    assert later - settled < 20_000  # one name kept for each would be 60,000

"""A live gateway and its host, in simulated time."""

import io
import random
from collections import Counter
from unittest.mock import Mock

import pytest

import rayfix
from rayfix.fixes import write_fixes
from rayfix.gateway.real_time import LiveSource
from rayfix.live.state import LiveState
from rayfix.log.exporting import export_fixes, export_readings
from rayfix.log.writer import LogWriter
from rayfix.records import Battery, Contact, Event, Fix, Health, Heartbeat, RadioNews, Reading, Run
from rayfix_firmware import protocol, readings
from support.gateways import Cable, Clock, follow, only, readings_now

TAGS = ["bag", "keys", "zoë's phone"]


@pytest.fixture(scope="module")
def tracker(site_folder):
    return rayfix.train(site_folder, "tracker", no_survey=True)


class Scene:
    def __init__(self, model, start_s=0.0, site=None, **options):
        self.model, self.clock, self.rng = model, Clock(start_s), random.Random(0)
        self.cable = Cable(model, self.clock, site, **options)
        self.anchors = (site or model.site).anchor_ids
        self.source = LiveSource(self.cable, self.clock)
        self.fed = []

    def feed(self, tags=TAGS, interval_s=0.37, start_s=1, end_s=1e9):
        def feed():
            heard = readings_now(self.clock, tags, self.anchors, self.rng)
            self.fed += heard
            self.source.feed(heard)

        self.clock.every(interval_s, feed, start_s, end_s)

    def radios(self, tags=TAGS, interval_s=0.37, start_s=1, end_s=1e9, oldest_ms=600):
        def hear():
            self.cable.gateway.set_tags(tags) if len(self.cable.gateway.intake.names) <= 512 else None
            for anchor in range(len(self.anchors)):
                records = bytearray(4 * len(tags))
                for tag in range(len(tags)):
                    readings.pack(records, 4 * tag, tag, 0, self.rng.randrange(-90, -40), self.rng.randrange(oldest_ms))
                self.cable.gateway.hear(bytes(records), anchor, 30)

        self.clock.every(interval_s, hear, start_s, end_s)

    def outage(self, start_s, end_s):
        self.clock.at(start_s, self.cable.unplug)
        self.clock.at(end_s, lambda: self.cable.unplug(plugged=True))

    def run(self, seconds):
        self.arrivals = []

        def take(records):
            self.arrivals += [(self.clock.time(), record) for record in records]

        self.clock.at(self.clock.now - self.clock.start + seconds, self.source.stop)
        self.source.run(take)
        return [record for _, record in self.arrivals]

    def delays(self, since_s=0):
        since = self.clock.time() - (self.clock.now - self.clock.start) + since_s
        return [now - record.time for now, record in self.arrivals if isinstance(record, Fix) and now > since]


def times_of(tag, records):
    return [fix.time for fix in only(Fix, records) if fix.tag == tag]


def is_unbroken(times):
    return times == [times[0] + second for second in range(len(times))]


def assert_reproduced(model, records, folder):
    """Each run's logged readings, exported and given to `locate`, give its logged fixes from its start on."""
    log = LogWriter(folder / "log.db")
    log.add("cable", records)
    log.close()
    for number, run in enumerate(only(Run, records), 1):
        with (folder / "readings.csv").open("w", encoding="utf-8") as file:
            export_readings(folder / "log.db", file, number)
        export_fixes(folder / "log.db", logged := io.StringIO(), number)
        lines = [line for line in logged.getvalue().splitlines()[1:] if float(line.split(",")[0]) > run.time]
        last = float(lines[-1].split(",")[0])
        write_fixes((fix for fix in model.fixes(folder / "readings.csv") if fix.time <= last), located := io.StringIO())
        assert located.getvalue().splitlines()[1:] == lines


def test_fed_readings_and_health_reproduce_the_fixes(tracker, tmp_path):
    scene = Scene(tracker)
    scene.feed(end_s=20)
    for at, up in (5.2, False), (11.75, True), (14, False):
        scene.clock.at(at, lambda up=up: scene.source.feed([Health(scene.clock.time(), "a2", up)]))
    records = scene.run(30)
    assert sorted(reading[1:] for reading in only(Reading, records)) == sorted(reading[1:] for reading in scene.fed)
    assert (
        max(
            abs(logged.time - fed.time)
            for logged, fed in zip(only(Reading, records)[200:], scene.fed[200:], strict=True)
        )
        < 0.1
    )
    assert [health.up for health in only(Health, records) if health.anchor == "a2"] == [True, False, True, False]
    assert min(scene.delays(3)) > 0.1
    assert max(scene.delays(3)) < 0.25
    assert_reproduced(tracker, records, tmp_path)


def test_more_tags_than_a_reading_has_numbers_for_are_told_apart_even_when_some_get_no_slot(model, tmp_path):
    scene, tags = Scene(model, slots=1100, host_numbers=2048), [f"tag-{number}" for number in range(1105)]
    scene.anchors = scene.anchors[:2]
    scene.feed(tags, interval_s=1, start_s=1.2, end_s=3)
    records = scene.run(4)
    assert sorted(one[1:] for one in only(Reading, records)) == sorted(
        one[1:] for one in scene.fed if int(one.tag[4:]) < 1100
    )
    assert_reproduced(model, records, tmp_path)


def test_a_run_that_joins_a_busy_gateway_is_reproduced_with_its_late_readings(tracker, tmp_path):
    scene = Scene(tracker)
    scene.radios()
    scene.clock.at(2, lambda: scene.cable.gateway.set_health(3, False))
    scene.cable.run_alone(10.4)
    records = scene.run(15)
    (run,) = only(Run, records)
    assert is_unbroken(times_of("keys", [fix for fix in only(Fix, records) if fix.time <= run.time]))
    assert len([event for event in only(Event, records) if event.kind == "away"]) == 0
    assert only(Heartbeat, records)[-1].drops["late"] > 0
    assert_reproduced(tracker, records, tmp_path)


@pytest.mark.parametrize("hear", [Scene.feed, Scene.radios])
@pytest.mark.parametrize("step_s", [-7, 60])
def test_each_run_is_reproduced_after_restarts_of_either_end_and_a_step_of_the_clock(tracker, tmp_path, hear, step_s):
    scene = Scene(tracker)
    hear(scene, interval_s=0.11)
    scene.clock.every(1, lambda: scene.cable.gateway.set_health(1, False), 2.5)
    scene.clock.at(5.4, scene.cable.restart)
    scene.clock.at(15, lambda: scene.clock.step(step_s))
    records = scene.run(10.3)
    scene.source = LiveSource(scene.cable, scene.clock)  # within the same period
    records += scene.run(14)
    assert len(only(Run, records)) == 4
    assert_reproduced(tracker, records, tmp_path)


def test_a_noisy_line_loses_nothing_and_logs_no_wrong_fix(tracker, tmp_path):
    scene = Scene(tracker, noise=0.001)
    scene.feed(start_s=5, end_s=40)
    scene.clock.at(45, lambda: setattr(scene.cable, "noise", 0))
    records = scene.run(50)
    drops = only(Heartbeat, records)[-1].drops
    assert drops["bad_lines"] > 5
    assert drops["damaged_lines"] > 5
    assert len(only(Reading, records)) + drops.get("stale_readings", 0) == len(scene.fed)
    assert is_unbroken(times_of("keys", records))
    assert_reproduced(tracker, records, tmp_path)


def test_the_backlog_arrives_after_an_outage_with_its_own_times(model, tmp_path):
    scene = Scene(model)
    scene.radios()
    scene.outage(5, 45)
    records = scene.run(50)
    assert [contact.up for contact in only(Contact, records)] == [False, True]
    assert is_unbroken(times_of("keys", records))
    assert max(scene.delays()) > 39
    assert_reproduced(model, records, tmp_path)


def test_a_backlogs_events_and_fixes_arrive_in_order_of_time(hasty_model):
    """Otherwise a tag's last fixes would follow its going away, and leave it at home in Home Assistant."""
    scene = Scene(hasty_model, bytes_per_s=2000)
    scene.radios(end_s=5)
    scene.outage(3, 9)
    records = [record for record in scene.run(14) if isinstance(record, Fix | Event)]
    assert records == sorted(records, key=lambda record: (record.time, isinstance(record, Fix)))
    assert records[-1].kind == "away"
    assert max(when for when, record in scene.arrivals if isinstance(record, Event)) < scene.clock.time() - 1


def test_after_events_were_lost_a_new_run_puts_right_who_is_present_and_what_is_down(hasty_model):
    scene = Scene(hasty_model, backlog_bytes=[300, 500, 500])
    scene.feed(["gone"], end_s=4)
    scene.radios()
    scene.clock.at(6, lambda: scene.cable.gateway.set_health(2, False))
    scene.outage(4.1, 15)
    state, records = LiveState(clock=scene.clock), []

    def take(batch):
        records.extend(state.apply("cable", batch) + [event for _, events in state.tick() for event in events])

    scene.clock.at(27, scene.source.stop)
    scene.source.run(take)
    assert len(only(Run, records)) == 2
    assert [event.tag for event in only(Event, records) if event.kind == "away"] == ["gone"]
    assert [health.up for health in only(Health, records) if health.anchor == "a3"] == [True, False]


def test_a_port_that_fails_while_it_is_being_set_up_is_waited_for(model):
    scene = Scene(model)
    scene.radios()
    scene.cable.open = lambda: scene.cable.write(b"")  # OSError, where a missing port gives RayfixError
    scene.outage(2, 4)
    assert is_unbroken(times_of("keys", records := scene.run(8)))
    assert len(only(Run, records)) == 1
    assert [contact.up for contact in only(Contact, records)] == [False, True]


def test_a_full_backlog_keeps_the_newest_fixes_and_the_rest_are_counted(model):
    scene = Scene(model, backlog_bytes=[3000, 2000, 1000])
    scene.radios(oldest_ms=1)
    scene.outage(5, 65)
    records = scene.run(70)
    times, drops = times_of("keys", records), only(Heartbeat, records)[-1].drops
    assert len(only(Fix, records)) + drops["lost_fixes"] == len(TAGS) * (times[-1] - times[0] + 1)
    assert drops["lost_fixes"] > 100
    assert drops["readings"] > 1000
    assert is_unbroken(times[-18:])


def test_readings_fed_during_an_outage_are_dropped_rather_than_taken_as_new(model):
    scene = Scene(model)
    scene.feed(end_s=10)
    scene.outage(5, 20)
    records = scene.run(25)
    assert len(only(Reading, records)) + only(Heartbeat, records)[-1].drops["stale_readings"] == len(scene.fed)
    assert only(Fix, records)[-1].age >= 18


def test_a_visitor_leaves_the_backlog_for_the_next_host(model):
    scene = Scene(model)
    scene.radios()
    scene.cable.run_alone(5)
    seen = follow(LiveSource(scene.cable, scene.clock, visiting=True), scene.clock, 5)
    assert set(only(Fix, seen)) < set(only(Fix, scene.run(2)))
    again = follow(LiveSource(scene.cable, scene.clock), scene.clock, 2)
    assert not set(only(Fix, seen)) & set(only(Fix, again))


@pytest.mark.parametrize(("bytes_per_s", "lost"), [(1500, {"readings"}), (350, {"readings", "fixes"})])
def test_a_full_link_drops_readings_before_fixes_and_fixes_before_events(model, bytes_per_s, lost):
    scene = Scene(model, bytes_per_s=bytes_per_s, backlog_bytes=[3000, 2000, 2000])
    scene.radios([f"tag-{number}" for number in range(20)], interval_s=0.2, start_s=6, oldest_ms=1)
    scene.cable.gateway.tags._change_zone = quiet_zones(scene.cable.gateway.tags)
    records = scene.run(40)
    assert set(only(Heartbeat, records)[-1].drops) & {"readings", "fixes", "events"} == lost
    assert len(only(Event, records)) >= 20


def test_a_crowd_that_arrives_at_once_is_located_no_faster_than_its_reports_go_out(model):
    scene = Scene(model, slots=100, bytes_per_s=30_000, backlog_bytes=[600, 1500, 5000])
    scene.cable.gateway.tags._stride = 4  # as on a board
    scene.feed([f"tag-{number}" for number in range(100)], start_s=1.2, end_s=1.3)
    records = scene.run(6)
    assert not {"lost_events", "lost_fixes"} & set(only(Heartbeat, records)[-1].drops)
    assert len({event.tag for event in only(Event, records)}) == 100


def quiet_zones(tags):
    """Random readings would change zone every second, so report only each tag's first."""
    change = tags._change_zone
    return lambda slot, zone: change(slot, zone) if tags._zones[slot] < 0 else None


def test_a_restart_begins_a_new_run_with_the_health_that_was_fed(model):
    scene = Scene(model)
    scene.feed()
    scene.clock.at(2, lambda: scene.source.feed([Health(0, "a1", False)]))
    scene.clock.at(8, scene.cable.restart)
    records = scene.run(16)
    second = only(Run, records)[1]
    after = records[records.index(second) :]
    assert [health.up for health in only(Health, after) if health.anchor == "a1"][-1] is False
    assert len(times_of("keys", after)) >= 6
    assert max(map(abs, scene.delays())) < 1


@pytest.mark.parametrize("drift", [-0.01, 0.01])
def test_a_drifting_crystal_is_steered_without_skipping_a_period(model, drift):
    scene = Scene(model, drift=drift)
    scene.feed(["keys"], interval_s=20)
    records = scene.run(200)
    assert len(only(Run, records)) == 1
    assert is_unbroken(times_of("keys", records))
    assert min(scene.delays(3)) > 0
    assert max(scene.delays(3)) < 0.3


@pytest.mark.parametrize("step_s", [-3600, -2, 3, 86_400])
def test_a_step_of_the_hosts_clock_neither_expires_tags_nor_stalls(model, step_s):
    scene = Scene(model)
    scene.feed()
    scene.clock.at(10, lambda: scene.clock.step(step_s))
    records = scene.run(30)
    assert not [event for event in only(Event, records) if event.kind == "away"]
    assert len(only(Run, records)) == (2 if abs(step_s) > 5 else 1)
    assert len(times_of("keys", records)) >= 25
    assert all(0 < delay < 0.3 for delay in scene.delays()[-15:])


def test_wild_readings_are_counted_and_disturb_nothing(model):
    scene = Scene(model)
    scene.feed(["keys"])
    wild = [(0, "keys", "a1", -50), (float("nan"), "keys", "a1", -50), (9e15, "keys", "a1", -50)]
    wild += [(9e15, "keys", "a1", 40), (9e15, "x" * 999, "a1", -50), (9e15, "keys", "elsewhere", -50)]
    scene.clock.at(5, lambda: scene.source.feed([Reading(*reading) for reading in wild]))
    records = scene.run(10)
    assert only(Heartbeat, records)[-1].drops == {"stale_readings": 2, "impossible_readings": 2}
    assert is_unbroken(times_of("keys", records))
    assert max(reading.time for reading in only(Reading, records)) <= scene.clock.time()


def test_ticks_periods_and_sequence_numbers_all_wrap(model, tmp_path):
    scene = Scene(model, start_s=2**30 / 1000 - 6)
    gateway = scene.cable.gateway
    gateway.clock.period = gateway.tags.oldest_open = protocol.MASK - 8
    scene.cable.server._received = scene.cable.server._done = protocol.MASK - 10
    for queue in gateway.outbox.queues:
        queue.oldest = queue.sent = queue.next = protocol.MASK - 10
    scene.feed()
    records = scene.run(20)
    assert gateway.clock.period < 20
    assert len(times_of("keys", records)) >= 18
    assert only(Heartbeat, records)[-1].drops == {}
    assert_reproduced(model, records, tmp_path)


def test_listed_tags_push_strangers_out_and_never_the_reverse(model):
    scene = Scene(model, slots=3)
    scene.source = LiveSource(scene.cable, scene.clock, listed_tags=["keys", "bag"])
    scene.feed([f"stranger-{number}" for number in range(6)])
    scene.feed(["keys", "bag"], interval_s=10, start_s=4)
    records = scene.run(30)
    assert all(
        is_unbroken(times) and len(times) >= 24 for times in (times_of("keys", records), times_of("bag", records))
    )
    assert len([event for event in only(Event, records) if event.kind == "away"]) == 2
    drops = only(Heartbeat, records)[-1].drops
    assert drops["evicted"] == 2
    assert drops["no_slot"] > 1000


def test_a_gateway_with_no_model_passes_readings_health_batteries_and_news_through(model):
    scene = Scene(None, site=model.site)
    scene.radios(end_s=3, oldest_ms=1)
    scene.clock.at(2, lambda: scene.cable.gateway.battery(2, 2900, -1))
    scene.clock.at(2, lambda: scene.cable.gateway.tell({"seen": "é"}))
    scene.clock.at(2, lambda: scene.cable.gateway.set_health(5, False))
    records = scene.run(6)
    assert len(only(Reading, records)) == 6 * len(TAGS) * len(scene.anchors)
    assert {reading.tag for reading in only(Reading, records)} == set(TAGS)
    assert only(Battery, records)[0][1:] == (TAGS[2], 2900, None)
    assert only(RadioNews, records)[0].data == {"seen": "é"}
    assert only(Health, records)[-1][1:] == ("a6", False)
    assert not only(Fix, records)


def test_a_long_request_reaches_the_radios_whole_over_a_noisy_line(model):
    class Radios:
        def __init__(self):
            self.requests, self.drops = [], {"forged": 3}
            self.command = self.requests.append

        def facts(self):
            return {"wifi": "up"}

    scene = Scene(model, noise=0.001)
    scene.cable.server.radios = radios = Radios()
    request = {"tags": [f"tag {number}" for number in range(500)]}
    scene.source.ask_radios(request)
    heartbeat = only(Heartbeat, scene.run(20))[-1]
    assert radios.requests == [request]
    assert (heartbeat.drops["forged"], heartbeat.facts["wifi"]) == (3, "up")


def test_a_request_that_the_radios_have_no_memory_for_is_counted_and_stops_nothing(model):
    scene = Scene(model)
    scene.cable.server.radios = Mock(drops={}, facts=dict, command=Mock(side_effect=[MemoryError, None, None]))
    scene.source.ask_radios({"tags": ["many"]})
    scene.source.ask_radios({"tags": []})
    assert only(Heartbeat, scene.run(6))[-1].drops == {"bad_lines": 1}
    scene.cable.server.radios.command.assert_called_with({"tags": []})


def test_with_no_host_a_terminal_shows_readable_fixes(model):
    scene = Scene(model, backlog_bytes=[500, 500, 500])
    scene.radios(["keys"])
    lines = scene.cable.run_alone(60).decode("ascii").splitlines()
    assert len([line for line in lines if line.startswith("F ") and " keys," in line]) >= 58
    assert len([line for line in lines if line.startswith("H ") and f"model={model.hash}" in line]) >= 12


@pytest.mark.parametrize("most_waiting", [50_000, 500], ids=["too old", "too many"])
def test_a_gateway_that_cannot_keep_up_misses_whole_periods_of_every_tag_in_turn(model, monkeypatch, most_waiting):
    """A tag of which it had only some anchors' readings would seem to have moved."""
    monkeypatch.setattr("rayfix.gateway.feeding.MOST_WAITING", most_waiting)
    scene, tags = Scene(model, slots=60), [f"tag-{number}" for number in range(60)]
    write = scene.cable.write
    scene.cable.write = lambda data: (write(data), [scene.clock.sleep(0.01) for _ in data[::8]])
    monkeypatch.setattr("rayfix.gateway.real_time.LINES_AT_ONCE", 1)

    def feed():
        scene.source.feed([Reading(scene.clock.time(), tag, anchor, -60) for anchor in scene.anchors for tag in tags])

    scene.clock.every(0.25, feed, 1)
    records = scene.run(30)
    heard = Counter((reading.tag, reading.anchor) for reading in only(Reading, records))
    assert only(Heartbeat, records)[-1].drops["stale_readings"] > heard.total() / 2
    for tag in tags:
        counts = [heard[tag, anchor] for anchor in scene.anchors]
        assert min(counts) > 3 and max(counts) - min(counts) <= 1  # the run may end between two lines

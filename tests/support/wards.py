"""The live state and its alerts, on a clock that the test moves."""

from contextlib import closing

from rayfix.alerts.past import recall
from rayfix.alerts.watcher import Watcher
from rayfix.live.state import LiveState
from rayfix.live.tags import SETTLING_S
from rayfix.log.writer import LogWriter
from rayfix.records import Alert, Event, Fix, Heartbeat, Run
from rayfix.site.editing import site_data
from rayfix.site.schema import Site
from support.sites import small_plan

TAGS = [{"id": "t1", "name": "Trolley"}, {"id": "t2"}]


def site_with(*rules, tags=TAGS, floors=("1",), **settings):
    return Site.model_validate(site_data(small_plan(floors)) | {"tags": tags, "alerts": rules} | settings)


def fix(tag, zone, age=0):
    return Fix, tag, 1, 1, "1", zone, 1, age


def heartbeat(gateway="usb", **facts):
    return Heartbeat, gateway, "", "", None, 0, None, 0, 0, {}, facts


class Ward:
    """Records are given without their time, as (kind, *fields). It passes them on as a session does."""

    def __init__(self, *rules, replay=None, model="model", now=1000.0, **site):
        self.now, self.site, self.gateway = now, site_with(*rules, **site), "usb"
        self.events, self._alerts, self._unlogged, self._stepped_s = [], [], [], 0
        self._begin()
        self.tell([Run(0 if replay else self.now, "usb", model, self.site.legend(), replay)])

    def time(self):
        return self.now

    def monotonic(self):
        return self.now - self._stepped_s

    def set_clock(self, by_s):
        self.now, self._stepped_s = self.now + by_s, self._stepped_s + by_s

    def edit(self, site):
        self.site = self.state.site = site
        self.tell([])

    def settle(self, *fixes):
        """Begin these tracks, and let them settle in no zone."""
        roomless = [fix(tag, None) for _, tag, *_ in fixes]
        return self.after(0.5, *roomless) + self.after(SETTLING_S, *fixes)

    def after(self, seconds, *records):
        """Return the alerts since the last call."""
        self.now += seconds
        self.tell([kind(self.now, *fields) for kind, *fields in records])
        alerts, self._alerts = self._alerts, []
        return [("on " if alert.active else "off ") + alert.message for alert in alerts]

    def restart(self, log, down_s=60, gateway="usb", answers=True, model="model"):
        """Keep nothing but the log."""
        with closing(LogWriter(log)) as writer:
            writer.add(self.gateway, self._unlogged)
        self.now, self._unlogged, self.gateway = self.now + down_s, [], gateway
        self._begin()
        self.watcher.resume(recall(log, self.state, is_collector=True))
        if answers:
            self.tell([Run(self.now, gateway, model, self.site.legend())])

    def tell(self, records):
        self._pass_on(self.state.apply(self.gateway, records))
        for _, events in self.state.tick():
            self._pass_on(events)

    def _begin(self):
        self.state = LiveState(self.site, self)
        self.state.expect([self.gateway])
        self.watcher = Watcher(self.state)

    def _pass_on(self, records):
        records += self.watcher(records)
        self._unlogged += records
        self._alerts += [record for record in records if isinstance(record, Alert)]
        self.events += [record[1:] for record in records if isinstance(record, Event)]

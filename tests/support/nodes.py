"""ESPresense nodes that report resting tags, and a session that runs meanwhile."""

import contextlib
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

from rayfix.radio.simulator import Simulator
from support.broker import Listener


@contextlib.contextmanager
def running(session):
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(session.run)
        try:
            yield session
        finally:
            session.stop()
        result.result()


class Nodes(Listener):
    """They take turns, each reporting once in `every_s`, except for those that are `offline`."""

    def __init__(self, broker, site, places, every_s=0.6):
        super().__init__(broker, "rayfix/+/none")
        self.offline = set()
        self._site, self._every_s, self._stop = site, every_s, threading.Event()
        self.move(places)
        self._thread = threading.Thread(target=self._report)
        self._thread.start()

    def move(self, places):
        levels = Simulator(self._site).mean_dbm(list(places.values()), [0] * len(places))
        self._levels = dict(zip(places, levels.round().astype(int).tolist(), strict=True))

    def set_online(self, anchors, is_online):
        self.offline = self.offline - set(anchors) if is_online else self.offline | set(anchors)
        self._stop.wait(self._every_s / 2)  # a dead node's last report can't follow its last will
        for anchor in anchors:
            self.publish(f"espresense/rooms/{anchor}/status", "online" if is_online else "offline", retain=True)

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        super().__exit__()

    def _report(self):
        anchors = self._site.anchor_ids
        for index, anchor in itertools.cycle(enumerate(anchors)):
            if self._stop.wait(self._every_s / len(anchors)):
                return
            for tag, levels in self._levels.items() if anchor not in self.offline else ():
                self.client.publish(f"espresense/devices/{tag}/{anchor}", f'{{"rssi": {levels[index]}}}')

"""A member's ways to its gateway: the Wi-Fi network and link in its settings, and those that an update came by.

An update must bring a new password or port before the network has it. So until the new route has led to the
gateway, the member takes turns with the old one.
"""

import json
import os

from rayfix_firmware.radio.ticks import Timer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OLD_ROUTE = "/route.json"


class Routes:
    def __init__(self, config: "dict[str, Any]", folder: str) -> None:
        self.current = self._new = {key: config.get(key) for key in ("wifi", "links", "route_ms")}
        self._path = folder + _OLD_ROUTE
        self._patience = Timer()
        try:
            with open(self._path) as file:
                self._other = json.load(file)
        except OSError:
            self._other = None

    def is_old(self) -> bool:
        return self.current != self._new

    def start(self, now_ms: int) -> None:
        route: Any = self.current
        self._patience.start(now_ms, route["route_ms"])

    def has_changed(self, now_ms: int, is_joined: bool) -> bool:
        """Forget the old route once the new one works, and take the other when one has long led nowhere."""
        if self._other is None:
            return False
        if is_joined:
            self.start(now_ms)
            if not self.is_old():
                self._other = None
                os.remove(self._path)
        elif self._other != self.current and self._patience.due(now_ms):
            self.current, self._other = self._other, self.current
            return True
        return False

    def hand_on(self, folder: str) -> None:
        """Give the route that works now to the version in this folder."""
        with open(folder + _OLD_ROUTE, "w") as file:
            json.dump(self.current, file)

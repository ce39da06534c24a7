"""The live state of gateways, anchors and connections, and from that, who is listening."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from rayfix.records import Connection, Contact, Health, Heartbeat, Reading, Record, Run

NEVER = math.inf


@dataclass
class GatewayState:
    """A gateway that another host follows is `remote`, and has no `run`."""

    status: Literal["connecting", "up", "silent"]
    since: float
    is_remote: bool = False
    run: Run | None = None
    heartbeat: Heartbeat | None = None

    @property
    def anchors(self) -> tuple[str, ...]:
        return self.run.legend.anchors if self.run else ()

    @property
    def locates(self) -> bool:
        return self.is_remote or bool(self.run and self.run.model)

    @property
    def readers(self) -> int | None:
        """How many readers and scanning tags are connected to it. None if it has no radios."""
        members = self.heartbeat.facts.get("members") if self.heartbeat else None
        return None if members is None else int(members)

    def awaited_anchors(self) -> set[str]:
        """Return the anchors whose readers haven't called since the gateway started."""
        bits = int(self.heartbeat.facts.get("awaited", "0"), 16) if self.heartbeat else 0
        return {anchor for index, anchor in enumerate(self.anchors) if bits >> index & 1}


@dataclass
class AnchorState:
    status: Literal["unknown", "up", "down"] = "unknown"
    listening_since: float = NEVER
    newest: Reading | None = None
    is_reported_up: bool = True
    """By its gateway, which says so of any anchor until it knows better."""
    is_heard: bool = False
    """Since its gateway's run began."""
    has_recovered: bool = False


class Equipment:
    def __init__(self) -> None:
        self.gateways: dict[str, GatewayState] = {}
        self.anchors: dict[str, AnchorState] = {}
        self.connections: dict[str, Connection] = {}
        self.fed: set[str] = set()
        """The anchors whose health comes from an input."""
        self.installed: set[str] | None = None
        """The anchors that have ever worked, if that is known. Any other's reader is taken to be yet unflashed."""
        self.listening_since = NEVER
        """Since when any gateway has been able to hear tags."""

    def expect(self, names: Collection[str], now: float) -> None:
        """Wait for these gateways in place of the earlier ones. One that is silent stays so."""
        kept = {name: one for name, one in self.gateways.items() if one.is_remote}
        for name in names:
            before = self.gateways.get(name)
            is_silent = before and before.status == "silent"
            kept[name] = GatewayState("silent" if is_silent else "connecting", now)
        self.gateways = kept

    def hear(self, reading: Reading) -> None:
        anchor = self.anchors.get(reading.anchor) or self.anchors.setdefault(reading.anchor, AnchorState())
        anchor.newest, anchor.is_heard = reading, True

    def take(self, record: Record, now: float) -> None:
        match record:
            case Run():
                self._begin(record, now)
            case Contact():
                status: Literal["up", "silent"] = "up" if record.up else "silent"
                gateway = self.gateways.setdefault(record.gateway, GatewayState(status, now, is_remote=True))
                if gateway.status != status:
                    gateway.status, gateway.since = status, now
            case Heartbeat() if record.gateway in self.gateways:
                self.gateways[record.gateway].heartbeat = record
            case Health():
                anchor = self.anchors.setdefault(record.anchor, AnchorState())
                anchor.has_recovered |= record.up and not anchor.is_reported_up
                anchor.is_reported_up = record.up
            case Connection():
                self.connections[record.name] = record

    def update(self, time: float) -> bool:
        """Work out each anchor's status. Return whether any has stopped listening."""
        awaited = {name: gateway.awaited_anchors() for name, gateway in self.gateways.items()}
        carriers: dict[str, list[tuple[GatewayState, bool]]] = {name: [] for name in self.anchors}
        for name, gateway in self.gateways.items():
            for anchor_name in gateway.anchors:
                carriers[anchor_name].append((gateway, anchor_name not in awaited[name]))
        has_stopped = False
        for name, anchor in self.anchors.items():
            is_listening = self._update_anchor(name, anchor, carriers[name])
            has_stopped |= not is_listening and anchor.listening_since < NEVER
            anchor.listening_since = min(anchor.listening_since, time) if is_listening else NEVER
        # A collector's own gateway has no model, and is no stand-in for a remote one.
        relevant = [name for name, gateway in self.gateways.items() if gateway.locates] or list(self.gateways)
        is_listening = any(self.in_contact_since(name) < NEVER > self.hearing_since(name) for name in relevant)
        self.listening_since = min(self.listening_since, time) if is_listening else NEVER
        return has_stopped

    def hearing_since(self, gateway: str, anchors: Iterable[str] = ()) -> float:
        """Return since when any of these anchors, or else of the gateway's, has been listening without a break."""
        if not (known := self.gateways.get(gateway)):
            return self.listening_since
        if known.is_remote:
            return self.in_contact_since(gateway)
        own = set(known.anchors)
        return min((self.anchors[name].listening_since for name in own.intersection(anchors) or own), default=NEVER)

    def in_contact_since(self, gateway: str) -> float:
        if not (known := self.gateways.get(gateway)):
            return self.listening_since
        return known.since if known.status == "up" else NEVER

    def errors(self) -> list[str]:
        return [connection.error for connection in self.connections.copy().values() if connection.error]

    def runs(self) -> list[Run]:
        return [gateway.run for gateway in self.gateways.copy().values() if gateway.run]

    def silent_gateways(self) -> list[str]:
        return sorted(name for name, gateway in self.gateways.copy().items() if gateway.status == "silent")

    def shift(self, by_s: float) -> None:
        self.listening_since += by_s
        for gateway in self.gateways.values():
            gateway.since += by_s
        for anchor in self.anchors.values():
            anchor.listening_since += by_s

    def _begin(self, run: Run, now: float) -> None:
        if run.model:  # a host that locates doesn't collect
            self.gateways = {name: one for name, one in self.gateways.items() if not one.is_remote}
        for name in run.legend.anchors:
            self.anchors[name] = AnchorState(newest=self.anchors.get(name, AnchorState()).newest)
        self.gateways[run.gateway] = GatewayState("up", now, run=run)

    def _update_anchor(self, name: str, anchor: AnchorState, carriers: list[tuple[GatewayState, bool]]) -> bool:
        """Set its status, and return whether it is listening. `carriers` are its gateways, and if it called each."""
        radios = [(one, has_called) for one, has_called in carriers if one.readers is not None and name not in self.fed]
        in_contact = any(gateway.status == "up" for gateway, _ in radios or carriers)
        if radios:
            works = anchor.is_reported_up and (anchor.is_heard or any(has_called for _, has_called in radios))
            # A board that locates goes on listening with no host.
            is_listening = works and (in_contact or any(gateway.locates for gateway, _ in radios))
            is_down = not works and (self.installed is None or name in self.installed)
        else:
            is_down = not anchor.is_reported_up or (name in self.fed and bool(self.errors()))
            works = not is_down and (anchor.is_heard or anchor.has_recovered or name in self.fed)
            # Nothing tells of an anchor that only gives readings, so it has the benefit of the doubt while all is well.
            is_presumed = not self.errors() and all(one.status == "up" for one in self.gateways.values())
            is_listening = in_contact and not is_down and (works or is_presumed)
        if works and self.installed is not None:
            self.installed.add(name)
        anchor.status = "unknown" if not in_contact else "up" if works else "down" if is_down else "unknown"
        return is_listening

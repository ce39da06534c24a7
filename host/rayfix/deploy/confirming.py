"""While a board is on USB: did it reach its network and its gateway, and if not, why not?"""

import json
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from serial import Serial

from rayfix.errors import RayfixError
from rayfix.gateway.heartbeat import await_heartbeat
from rayfix.gateway.lines import MEMBER_SUMMARY
from rayfix.site.secrets import Secrets

SILENCE_S = 20


class Trouble(NamedTuple):
    message: str
    patience: int
    """For how many of the board's reports, a second apart, it may be a passing state."""
    is_about_wifi_details: bool = False


@dataclass(frozen=True)
class WifiAccount:
    store: Secrets
    is_new: bool

    def doubt(self) -> str:
        """Details that have never worked aren't kept. Return the next step."""
        if not self.is_new:
            return f"correct [wifi] in {self.store.path}, and flash again"
        for key in ("ssid", "password"):
            self.store.set("wifi", key, None)
        return "flash again, and you will be asked for the details afresh"


_WIFI_TROUBLES = {
    "wrong-password": Trouble("the Wi-Fi network refused the password", 8, True),
    "not-found": Trouble(
        "the Wi-Fi network wasn't found (boards see only 2.4 GHz, and may miss channels 12 and 13)", 20, True
    ),
    "joining": Trouble(
        "it couldn't join the Wi-Fi network: the password may be wrong, which an ESP32 doesn't report, or it was "
        "given no address",
        35,
        True,
    ),
}
_NO_GATEWAY = {
    "udp": "is on the same network. If that blocks broadcasts, set discovery in [network] to the gateway's address",
    "espnow": "is in range, and has the same channel",
    "uart": "is wired to this board, TX to RX, RX to TX and ground to ground",
}


def find_trouble(summary: Mapping[str, Any]) -> Trouble | None:
    """Explain a board's summary of itself. Return None if all is well."""
    if summary.get("fault"):
        return Trouble(f"its radio doesn't work: {summary['fault']}", 3)
    if summary.get("wifi", "connected") != "connected":
        return _WIFI_TROUBLES[summary["wifi"]]
    uplink = summary.get("uplink", "joined")
    if uplink == "unlisted":
        return Trouble(
            f"the gateway answered, but doesn't list {summary.get('name')!r}: for a new anchor, flash the gateway "
            "again with `rayfix flash SITE --role gateway`; for a new tag, run `rayfix enrol SITE`",
            3,
        )
    if uplink == "struck-off":
        return Trouble(f"this board is struck off: flash it again as {summary.get('name')!r} to give it new keys", 2)
    if uplink == "replaced":
        return Trouble(f"a board flashed later is also called {summary.get('name')!r}: rename or unplug one", 2)
    if uplink != "joined":
        return Trouble(
            "no gateway answered, and it will keep calling: check that the gateway is powered, was flashed from "
            f"this site's folder by rayfix 0.3 or later, and {_NO_GATEWAY[summary.get('link', 'udp')]}",
            10,
        )
    return None


def confirm_member(port: Serial, config: Mapping[str, Any], account: WifiAccount | None) -> str:
    summary = _settle(member_summaries(port), config["name"], account)
    if summary.get("advertising"):
        return f"{config['name']} is advertising as an iBeacon."
    address = f" from {summary['address']}" if "address" in summary else ""
    return f"{config['name']} reached the gateway{address}."


def confirm_gateway(port: Serial, config: Mapping[str, Any], account: WifiAccount | None) -> str:
    summary = _settle(_gateway_summaries(port), "the gateway", account)
    if not config["links"]:
        return f"{config['name']} is listening with its own radio."
    places = [_describe_link(link, summary) for link in config["links"]]
    return f"The gateway is listening for readers on {' and '.join(places)}."


def _describe_link(link: Mapping[str, Any], summary: Mapping[str, Any]) -> str:
    if link["kind"] == "udp":
        return f"UDP {summary.get('address', link['host'])}:{link['port']}"
    return f"ESP-NOW channel {link['channel']}" if link["kind"] == "espnow" else f"UART {link['id']}"


def _settle(summaries: Iterator[dict[str, Any]], name: str, account: WifiAccount | None) -> dict[str, Any]:
    seen: Counter[Trouble] = Counter()
    for summary in summaries:
        trouble = find_trouble(summary)
        if trouble is None:
            return summary
        seen[trouble] += 1
        if seen[trouble] >= trouble.patience:
            step = f": {account.doubt()}" if account and trouble.is_about_wifi_details else ""
            raise RayfixError(f"{name} is installed, but {trouble.message}{step}")
    raise RayfixError(f"{name} is installed, but has gone silent: replug it, and run `rayfix doctor`")


def parse_summary(line: bytes) -> dict[str, Any] | None:
    try:
        summary = json.loads(line.removeprefix(MEMBER_SUMMARY)) if line.startswith(MEMBER_SUMMARY) else None
    except ValueError:
        return None
    return summary if isinstance(summary, dict) else None


def member_summaries(port: Serial) -> Iterator[dict[str, Any]]:
    """Yield what a reader or tag prints about itself, until it falls silent."""
    line = b""
    deadline = time.monotonic() + SILENCE_S
    while time.monotonic() < deadline:
        line += port.readline()
        if line.endswith(b"\n"):
            if summary := parse_summary(line):
                yield summary
                deadline = time.monotonic() + SILENCE_S
            line = b""


def _gateway_summaries(port: Serial) -> Iterator[dict[str, Any]]:
    """A heartbeat has room only to say that the gateway's own radio has a fault, not which."""
    while True:
        facts = await_heartbeat(port, SILENCE_S).facts
        yield {**facts, "fault": "`rayfix doctor` says why" if facts.get("fault") == "1" else ""}
        time.sleep(1)

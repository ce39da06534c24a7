"""Where the server listens, and how other devices can reach it."""

import contextlib
import ipaddress
import re
import socket
from urllib.parse import urlsplit

import ifaddr

from rayfix.errors import RayfixError

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8000
_ORIGIN = re.compile(r"(https?://[a-z0-9][a-z0-9.-]*(:\d{1,5})?)([/?#]|\Z)", re.IGNORECASE | re.ASCII)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_address(host: str) -> bool:
    try:
        return bool(ipaddress.ip_address(host))
    except ValueError:
        return False


def parse_listen(listen: str) -> tuple[str, int]:
    """Read HOST:PORT. A missing host means loopback, never every address."""
    try:
        parts = urlsplit(f"//:{listen}" if listen.isdecimal() else f"//{listen}")
        if parts.path or parts.username:
            raise ValueError(listen)
        return parts.hostname or LOOPBACK, DEFAULT_PORT if parts.port is None else parts.port
    except ValueError:
        raise RayfixError(f"--listen {listen}: give HOST:PORT, such as 127.0.0.1:8000 or 0.0.0.0:8000") from None


def parse_allowed_host(given: str) -> tuple[str, str | None]:
    """Return the name and, if it comes with a port or as a URL, the page's address. Only a URL can say https."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(given if "://" in given else f"http://{given}")
        if parts.hostname and "*" not in given and parts.scheme in ("http", "https"):
            return parts.hostname, parts.geturl().rstrip("/") + "/" if parts.port or "://" in given else None
    raise RayfixError(f"--allow-host {given}: give one name, such as map.example.org or https://map.example.org")


def parse_dashboard(given: str) -> str:
    """Return the origin of a dashboard's address."""
    if found := _ORIGIN.match(given):
        return found[1].lower()
    raise RayfixError(f"--embed-in {given}: give the dashboard's address, such as http://homeassistant.local:8123")


def bind(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise RayfixError(f"can't listen on {host}:{port}: {error.strerror}. Choose another with --listen") from error


def page_urls(address: str, port: int) -> list[str]:
    """Return the page's addresses, the likeliest to be on the phone's Wi-Fi first."""
    hosts = [address]
    if ipaddress.ip_address(address).is_unspecified:
        hosts = _own_addresses(ipv6=":" in address) or ["localhost"]
    return [f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/" for host in hosts]


def own_names() -> set[str]:
    name = socket.gethostname().lower()
    return {name, name.partition(".")[0] + ".local"}


def _own_addresses(ipv6: bool) -> list[str]:
    listed = [ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips if ip.is_IPv6 == ipv6]
    addresses = [ipaddress.ip_address(ip if isinstance(ip, str) else ip[0]) for ip in listed]
    usable = [str(address) for address in addresses if not address.is_loopback and not address.is_link_local]
    # Containers take 172.x and VPNs mostly 10.x or 100.x, while home networks are 192.168.x.
    return sorted(usable, key=lambda address: (not address.startswith("192.168."), not address.startswith("10.")))

"""The container's entry point, also as a Home Assistant add-on: `python -m rayfix.container [ARGUMENTS]`.

With no arguments, or options only, it serves the site. `health` is the health check. Anything else is a rayfix command.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from rayfix.mqtt.address import PASSWORD_VARIABLE

PORT = "8000"
RETRY_S = 3
TIMEOUT_S = 10
NO_BROKER = (
    "Waiting for an MQTT broker. Install and start the Mosquitto broker add-on, "
    "or name another broker in this add-on's configuration."
)

_open = build_opener(ProxyHandler({})).open  # Docker passes on the host's proxy, which reaches neither of our peers


def main(arguments: list[str]) -> None:
    port = os.environ.get("RAYFIX_PORT", PORT)
    if arguments == ["health"]:
        sys.exit(_health_fault(port))
    if arguments and (not arguments[0].startswith("-") or arguments[0] in ("--help", "--version")):
        _run(arguments)
    site = Path(os.environ.get("RAYFIX_SITE", "home"))
    site.mkdir(parents=True, exist_ok=True)
    if token := os.environ.pop("SUPERVISOR_TOKEN", None):
        arguments = [*_add_on_options(json.loads(Path("options.json").read_bytes()), token), *arguments]
    if user := os.environ.get("RAYFIX_USER"):
        _hand_over(site, user)
    _run(["serve", str(site), "--listen", f"0.0.0.0:{port}", *arguments])


def _run(arguments: list[str]) -> None:
    os.execv(sys.executable, [sys.executable, "-P", "-m", "rayfix", *arguments])


def _health_fault(port: str) -> str | None:
    """Return a fault that a restart might cure. Having no model yet, or the readers off, is none."""
    try:
        _open(f"http://127.0.0.1:{port}/healthz", timeout=TIMEOUT_S).close()
    except HTTPError as answer:
        return "stalled" if answer.code != 503 or json.load(answer)["status"] == "stalled" else None
    except OSError as error:
        return f"no answer: {error}"
    return None


def _add_on_options(options: dict[str, Any], token: str) -> list[str]:
    """Return `serve`'s options. The broker's password goes in the environment, which other users can't see."""
    url, password = (options["mqtt"], options.get("mqtt_password")) if options.get("mqtt") else _wait_for_broker(token)
    if password:
        os.environ[PASSWORD_VARIABLE] = str(password)
    os.environ["RAYFIX_EDITORS"] = "\n".join(options.get("editors", []))
    kept = [f"--{name.replace('_', '-')}={options[name]}" for name in ("keep_days", "max_readings") if name in options]
    dashboards = options.get("embed_in", [])
    # A dashboard is on the add-on's own computer, so the frame calls that by the same name.
    names = [f"--allow-host={urlsplit(one).netloc.rsplit(':', 1)[0]}:{PORT}" for one in dashboards]
    return [f"--mqtt={url}", *kept, *(f"--embed-in={one}" for one in dashboards), *names]


def _wait_for_broker(token: str) -> tuple[str, str | None]:
    """Return the URL and password of the broker that another add-on provides. At boot it may come later than we do."""
    request = Request(f"{os.environ['SUPERVISOR_API']}/services/mqtt", headers={"Authorization": f"Bearer {token}"})
    told = None
    while True:
        try:
            with _open(request, timeout=TIMEOUT_S) as answer:
                broker = json.load(answer)["data"]
        except OSError as error:
            is_absent = isinstance(error, HTTPError) and error.code == 400
            if (news := NO_BROKER if is_absent else f"Can't ask the Supervisor for a broker: {error}") != told:
                print(told := news, file=sys.stderr, flush=True)
            time.sleep(RETRY_S)
            continue
        user = f"{quote(broker['username'], safe='')}@" if broker.get("username") else ""
        url = f"{'mqtts' if broker.get('ssl') else 'mqtt'}://{user}{broker['host']}:{broker['port']}"
        return url, broker.get("password")


def _hand_over(site: Path, name: str) -> None:
    """Give the site to the user and become that user, if this is root, as it is in the add-on."""
    import pwd

    if os.geteuid():
        return
    user = pwd.getpwnam(name)
    for path in [site, *site.rglob("*")]:
        os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)
    os.setgroups([])
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
    os.environ["HOME"] = user.pw_dir


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except PermissionError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}. Give the data folder to user {os.geteuid()}, with chown")

"""Training, the expected error, and flashing."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from rayfix.deploy.flashing import FlashOptions, flash_model, flash_role
from rayfix.deploy.roles import RadioOptions
from rayfix.device.ports import board_ports, device_of
from rayfix.errors import RayfixError
from rayfix.methods.radiomap import advice
from rayfix.service.jobs import Job, Report
from rayfix.service.learner import Learning
from rayfix.service.station import Station
from rayfix.service.training import Training
from rayfix.site.fields import Name, Table
from rayfix.web.api import answers
from rayfix.web.grids import floor_grids
from rayfix.web.http import Endpoint


class _Flash(Table):
    role: Literal["gateway", "reader"] = "gateway"
    anchor: Name | None = None
    ssid: str | None = None
    password: str = ""


def _train(station: Station) -> Job:
    """Start training."""
    if station.sites.problem:
        raise RayfixError(station.sites.problem)
    site, models, traffic = station.site, station.models, station.traffic
    traffic.save()
    has_traffic = site.learning and traffic.path.exists() and not traffic.problem
    options = models.options(site, bool(station.survey.revision), station.adoption.place())
    training = Training(station.sites.folder, options, traffic.path if has_traffic else None)

    def work(report: Report) -> str:
        models.install(training.run(report))
        return f"Saved as {models.path.name}."

    return station.jobs.start("train", work, training.cancel)


def _learn(station: Station) -> Learning:
    """Learn from the traffic now, in the background."""
    return station.learner.learn_now()


def _return(station: Station) -> Job:
    """Start going back to the previous model."""
    if not station.models.has_previous():
        raise RayfixError("there is no previous model")
    return station.jobs.start("return", station.adoption.go_back)


def _cancel(station: Station) -> Job | None:
    """Cancel the training, and give the latest job."""
    return station.jobs.cancel()


def _errors(station: Station) -> list[dict[str, Any]]:
    """Map the model's expected error."""
    model = station.models.current()
    if not model or not (errors := advice.error_map(model.locator)):
        return []
    return floor_grids(errors.cell_m, errors.xy, np.array(model.site.floor_ids, object)[errors.floor], errors.error_m)


def _flash(station: Station, body: _Flash) -> Job:
    """Start flashing the gateway or a reader."""
    port = _gateway_port(station) if body.role == "gateway" else _reader_port(station)

    def ask(question: str, hidden: bool) -> str:
        return body.password if hidden else body.ssid or ""

    def work(report: Report) -> str:
        options = FlashOptions(radio=RadioOptions(anchor=body.anchor), ask=ask if body.ssid else None)
        if body.role == "gateway" and station.models.current() and not station.supervisor.runs_on_host():
            with_site = replace(options, radio=replace(options.radio, site=station.sites.folder))
            flash_model(station.models.path, port, with_site, progress=report)
        else:
            flash_role(station.site, body.role, port, options, progress=report)
        return station.jobs.latest.message if station.jobs.latest else ""  # what the last check found

    return station.jobs.start("flash", work)


def _gateway_port(station: Station) -> str | None:
    if not station.supervisor.needs_board():
        raise RayfixError("there is no board to flash: the model runs on this computer as soon as it is trained")
    if len(ports := station.supervisor.ports.known()) > 1:
        raise RayfixError("there are several gateways: flash each with `rayfix flash MODEL --port PORT`")
    return ports[0] if ports else None


def _reader_port(station: Station) -> str:
    gateways = {device_of(port) for port in station.supervisor.ports.known()}
    others = [port for port in board_ports() if device_of(port) not in gateways]
    if len(others) != 1:
        raise RayfixError(f"plug in one board besides the gateway: there are {len(others)}")
    return others[0]


ENDPOINTS = [
    Endpoint("POST", "/api/train", _train, Job),
    Endpoint("POST", "/api/cancel", _cancel, Job | None),
    Endpoint("POST", "/api/learn", _learn, Learning),
    Endpoint("POST", "/api/model/return", _return, Job),
    Endpoint("GET", "/api/model/errors", _errors, answers.Grids),
    Endpoint("POST", "/api/flash", _flash, Job),
]

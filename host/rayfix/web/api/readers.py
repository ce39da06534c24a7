"""Updating the readers through the gateway, and striking one off."""

import threading

from rayfix.deploy import updating
from rayfix.errors import RayfixError
from rayfix.service.jobs import Job, Report
from rayfix.service.station import Station
from rayfix.site.fields import Name, Table
from rayfix.web.http import Endpoint


class _StrikeOff(Table):
    name: Name


def _update(station: Station) -> Job:
    """Start bringing every reader to this version and today's settings."""
    if station.sites.problem:
        raise RayfixError(station.sites.problem)
    site, stop = station.site, threading.Event()

    def work(report: Report) -> str:
        updating.tell_gateways(site, station.session, station.tag_sender)
        result = updating.update_readers(site, station.session, report, stop=stop)
        if not (result.is_complete or stop.is_set()):
            raise RayfixError(" ".join(result.lines()))
        return " ".join(result.lines())

    return station.jobs.start("update", work, stop.set)


def _strike_off(station: Station, body: _StrikeOff) -> Job:
    """Refuse every board that has been flashed as this reader so far."""
    site = station.site
    name = updating.member_named(site, body.name).name

    def work(report: Report) -> str:
        [member] = updating.strike_off(site, [name])
        report("Telling the gateway")
        updating.tell_gateways(site, station.session, station.tag_sender)
        return updating.struck_off_message(member)

    return station.jobs.start("update", work)


ENDPOINTS = [Endpoint("POST", "/api/update", _update, Job), Endpoint("POST", "/api/strike-off", _strike_off, Job)]

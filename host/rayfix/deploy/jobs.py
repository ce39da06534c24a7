"""What `flash` puts on a board, and how it then checks the board."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

from serial import Serial

from rayfix.deploy.building import Build, DoesNotFitError, Format, build_programs, kilobytes
from rayfix.deploy.bundle import Bundle, gateway_bundle
from rayfix.deploy.roles import RolePlan
from rayfix.errors import RayfixError
from rayfix.gateway.config import FEWEST_HOST_NUMBERS
from rayfix.gateway.heartbeat import await_heartbeat
from rayfix.gateway_memory import Radios, with_radios_bytes
from rayfix.model.model import Model
from rayfix.site.schema import Site
from rayfix_codegen.boards import Board
from rayfix_firmware.readings import TAG_NUMBERS

logger = logging.getLogger(__name__)

HEARTBEAT_TIMEOUT_S = 60.0
MOST_READERS_TAGS = TAG_NUMBERS - FEWEST_HOST_NUMBERS


@dataclass(frozen=True)
class Job:
    bundle: Bundle
    checks: list[Callable[[Serial], str]]
    """Each reads the restarted board's port, and says what it found or raises."""
    smaller: Bundle | None = None
    """To install instead if there isn't RAM for a slot for each of the site's tags."""

    def build(self, board: Board, wanted: Format | None = None) -> Build:
        if "radio" in self.bundle.config:
            board = board.networked()
        try:
            return build_programs(self.bundle, board, wanted)
        except DoesNotFitError:
            if self.smaller is None:
                raise
        build = build_programs(self.smaller, board, wanted)
        logger.warning("The board has room for only the tags that the model was trained for, not all that are listed.")
        return build


def member_job(plan: RolePlan) -> Job:
    """For a reader, or a tag that holds no model."""
    assert plan.entry
    return Job(Bundle(plan.entry, {"radio": plan.config}, modules=plan.modules), [plan.confirm])


def gateway_job(model: Model | None, site: Site, plan: RolePlan | None, role: str = "gateway") -> Job:
    bundle = gateway_bundle(model, site, slots=1 if role == "tag" else None)
    checks = [lambda port: _check_heartbeat(port, model)]
    if plan is None:
        return Job(bundle, checks)
    checks.append(plan.confirm)
    listed = len(plan.config["tags"])
    if model and listed > model.tags:  # tags were added after training
        return Job(_with_radios(gateway_bundle(model, site, listed), plan), checks, _with_radios(bundle, plan))
    return Job(_with_radios(bundle, plan), checks)


def _with_radios(bundle: Bundle, plan: RolePlan) -> Bundle:
    listed = len(plan.config["tags"])
    if listed > MOST_READERS_TAGS:
        raise RayfixError(
            f"the site lists {listed:,} tags, and a gateway's readers can tell {MOST_READERS_TAGS} apart at most: "
            "split the site between gateways"
        )
    unlisted = max(0, bundle.config["slots"] - listed)
    host_numbers = min(bundle.config["host_numbers"], TAG_NUMBERS - listed)
    return replace(
        bundle,
        config=bundle.config | {"radio": plan.config, "host_numbers": host_numbers},
        modules=bundle.modules + plan.modules,
        data_bytes=bundle.data_bytes + with_radios_bytes(bundle.config["slots"], plan.radios),
        spare_bytes=with_radios_bytes(unlisted, Radios(name_bytes=0, tags=unlisted)),
    )


def _check_heartbeat(port: Serial, model: Model | None) -> str:
    heartbeat = await_heartbeat(port, HEARTBEAT_TIMEOUT_S)
    if heartbeat.model != (model and model.hash):
        raise RayfixError(f"the gateway on {port.name} reports model {heartbeat.model}, not the new one: flash again")
    running = f"model {model.hash}" if model else "with no model, passing readings through"
    return f"The gateway on {port.name} is running {running}; {kilobytes(heartbeat.free_bytes or 0)} of RAM is free"

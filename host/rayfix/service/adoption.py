"""Put another model to work where the present one runs: on this computer, or by flashing the gateway."""

from functools import partial
from importlib.metadata import version
from typing import Literal

from rayfix.deploy.flashing import replace_model
from rayfix.errors import RayfixError
from rayfix.live.session import Session
from rayfix.model.model import Model
from rayfix.service.jobs import Report
from rayfix.service.model_store import ModelFile, site_changes
from rayfix.service.supervisor import Supervisor


class Adoption:
    def __init__(self, models: ModelFile, supervisor: Supervisor, session: Session) -> None:
        self._models, self._supervisor, self._session = models, supervisor, session

    def place(self) -> Literal["host", "board", "unknown"]:
        """Say where the model runs."""
        if self._supervisor.runs_on_host():
            return "host"
        return "board" if self._supervisor.ports.known() else "unknown"

    def obstacle(self) -> str | None:
        """Say why no model can be put to work unattended now."""
        model, gateways = self._models.current(), list(self._session.state.equipment.gateways.copy().values())
        if not model and any(gateway.is_remote for gateway in gateways):
            return "this server collects other hosts' fixes, and they do the learning"
        if (source := self._supervisor.target.source) and source.replay:
            return "a replay teaches nothing"
        if self.place() == "host":
            return None
        if len(self._supervisor.ports.known()) > 1:
            return "there are several gateways, which you flash yourself. Train again takes in the traffic"
        if not (beat := next((one.heartbeat for one in gateways if one.status == "up" and one.heartbeat), None)):
            return "the gateway isn't connected"
        if beat.model != (model and model.hash):
            return f"the gateway doesn't run {self._models.path.name}"
        if not beat.runtime.startswith("micropython"):
            return "the server can't flash this kind of gateway. Train again takes in the traffic"
        if beat.firmware != version("rayfix"):
            return f"the gateway has rayfix {beat.firmware}. Flash it once yourself"
        return None

    def adopt(self, model: Model, report: Report) -> str:
        """Start the model, and then make it the file's. Return what to tell the user."""
        self._models.stage(model)
        self._hold_tags(model)
        if self.place() != "host":
            self._flash(model, report)
        self._models.promote()
        return "A model that learnt from the traffic is running." if model.locator.lesson else "A new model is running."

    def go_back(self, report: Report) -> str:
        """Exchange the model for the previous one, and flash that if the gateway ran this one."""
        model, can_flash = self._models.previous(), self.place() != "host" and not self.obstacle()
        self._hold_tags(model)
        self._models.install(model, is_return=True)
        if can_flash:
            self._flash(model, report)
        return "The previous model is back."

    def _hold_tags(self, model: Model) -> None:
        """Keep resting tags in their zones, or the change of model would look like a move. Redrawn zones do count."""
        if (current := self._models.current()) and "zones" not in site_changes(current.site, model.site):
            self._session.call(partial(self._session.state.tags.hold_through, model.hash))

    def _flash(self, model: Model, report: Report) -> None:
        ports, site = self._supervisor.ports.known(), self._session.state.site
        if not (ports and site):
            raise RayfixError("the gateway isn't connected")
        replace_model(model, site, ports[0], report)

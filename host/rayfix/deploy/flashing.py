"""`rayfix flash`: from a model or a site to a running board."""

import contextlib
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from serial import Serial

from rayfix.deploy import esp32
from rayfix.deploy.building import Format, version_files
from rayfix.deploy.compiling import device_program
from rayfix.deploy.installing import Installer, start
from rayfix.deploy.jobs import Job, gateway_job, member_job
from rayfix.deploy.radio_settings import Prompt
from rayfix.deploy.roles import RadioOptions, plan_model, plan_site
from rayfix.device.identity import identify
from rayfix.device.images import blank_board_advice, install_image
from rayfix.device.lending import borrowed
from rayfix.device.ports import NoBoardError, find_port, open_port
from rayfix.device.repl import NoAnswerError, Repl
from rayfix.errors import RayfixError
from rayfix.model.model import Model, load_model
from rayfix.site.keys import has_site_key
from rayfix.site.loading import load_site
from rayfix.site.lookup import secrets_of
from rayfix.site.schema import Site
from rayfix_codegen.boards import Board

logger = logging.getLogger(__name__)

Progress = Callable[[str], None]
Prepare = Callable[[Board, Installer], Job]

RADIO_SETTINGS = ("key", "links", "wifi", "radio", "name")


@dataclass(frozen=True)
class FlashOptions:
    format: Format | None = None
    """Without one, native C if it can be compiled, else viper."""
    replace_main: bool = False
    image: Path | None = None
    """MicroPython itself, to install first."""
    radio: RadioOptions = field(default_factory=RadioOptions)
    ask: Prompt | None = None
    """For the Wi-Fi details, if they aren't stored."""


DEFAULTS = FlashOptions()


def flash_model(
    model: Model | str | Path,
    port: str | None = None,
    options: FlashOptions = DEFAULTS,
    *,
    role: str = "gateway",
    progress: Progress = logger.info,
) -> str:
    """Make a board locate with this model. Return its port."""
    path = Path.cwd() / "model" if isinstance(model, Model) else Path(model)
    loaded = model if isinstance(model, Model) else load_model(path)
    device_program(loaded)

    def prepare(board: Board, installer: Installer) -> Job:
        plan = plan_model(loaded.site, path, role, board.name, options.radio, options.ask)
        return gateway_job(loaded, loaded.site, plan, role)

    return _flash(prepare, port, options, progress)


def replace_model(model: Model, site: Site, port: str, progress: Progress = logger.info) -> None:
    """Give a running gateway another model and today's tags. Refuse if its way to its readers would change too."""
    device_program(model)
    refusal = f"the site's keys or network settings aren't those of the gateway on {port}: flash it once yourself"

    def prepare(board: Board, installer: Installer) -> Job:
        if not (radio := installer.running_config().get("radio")):
            return gateway_job(model, site, None)
        if not has_site_key(secrets_of(site)):
            raise RayfixError(refusal)
        plan = plan_model(model.site, Path(), "gateway", board.name, RadioOptions(site=site.folder))
        if not plan or any(plan.config.get(name) != radio.get(name) for name in RADIO_SETTINGS):
            raise RayfixError(refusal)
        return gateway_job(model, model.site, plan)

    _flash(prepare, port, DEFAULTS, progress)


def flash_role(
    site: Site | str | Path,
    role: str,
    port: str | None = None,
    options: FlashOptions = DEFAULTS,
    *,
    progress: Progress = logger.info,
) -> str:
    """Make a board a reader, a tag, or a gateway that passes readings through. Return its port."""
    loaded = site if isinstance(site, Site) else load_site(site)

    def prepare(board: Board, installer: Installer) -> Job:
        plan = plan_site(loaded, role, board.name, options.radio, options.ask)
        if plan and plan.entry:
            return member_job(plan)
        # Planning may have added the gateway to the site as an anchor.
        return gateway_job(None, load_site(loaded.folder) if loaded.folder else loaded, plan)

    return _flash(prepare, port, options, progress)


def _flash(prepare: Prepare, port: str | None, options: FlashOptions, progress: Progress) -> str:
    if options.image:
        port = install_image(options.image, port, progress)
    try:
        port = find_port(port)
    except NoBoardError as error:
        raise NoBoardError(f"{error}.\n{blank_board_advice()}") from None
    with borrowed(port), open_port(port) as connection:
        try:
            repl = _connect(connection)
            job, board = _install(repl, prepare, options, progress)
            start(repl)
            if esp32.shares_heap(job, board):
                progress("Resetting the board, to check that it starts from cold too")
                esp32.start_cold(connection)
            for check in job.checks:
                progress(check(connection))
        except OSError as error:
            if error.filename:
                raise
            raise RayfixError(
                f"the board on {port} was unplugged or reset. It starts either the version it had or the whole new "
                "one: plug it in and flash again"
            ) from error
    return port


def _connect(connection: Serial) -> Repl:
    try:
        return Repl(connection)
    except NoAnswerError as error:
        raise NoAnswerError(f"{error}: press its reset button, or check the port.\n{blank_board_advice()}") from None


def _install(repl: Repl, prepare: Prepare, options: FlashOptions, progress: Progress) -> tuple[Job, Board]:
    try:
        identity = identify(repl)
        board = identity.board()
        progress(f"Found a {board.name} board with MicroPython {identity.version_text} on {repl.port.name}")
        installer = Installer(repl, options.replace_main)
        job = prepare(board, installer)
        build = esp32.build_job(job, board, options.format)
        if build.modules:
            progress(f"Compiled to {build.kind} for {board.architecture}: in RAM it takes {build.share()}")
        installer.install(version_files(build), progress)
    except NoAnswerError:
        raise
    except BaseException:
        with contextlib.suppress(RayfixError, OSError):
            Repl(repl.port).restart()  # a refusal, or Ctrl-C, mustn't leave the board stopped
        raise
    return job, board

"""Updating one member: send the files, let it restart, and keep the new version only if that answers."""

import contextlib
import time
from dataclasses import dataclass
from enum import Enum, auto

from rayfix.deploy import radio_settings
from rayfix.deploy.building import build_programs, version_files
from rayfix.deploy.jobs import member_job
from rayfix.deploy.mailing import Dialogue, Facts, Mailer, Member, NoAnswerError
from rayfix.deploy.roles import RolePlan, plan_member
from rayfix.errors import RayfixError
from rayfix.site import keys
from rayfix.site.lookup import secrets_of
from rayfix.site.schema import Site
from rayfix_codegen.boards import BOARDS
from rayfix_firmware.radio import updater

TRIES = 3
TRIAL_ROUTES = 4
"""A trial lasts as long as this many turns of a route: two each for the new one and the old."""
RESTART_S = 30.0
"""More than a restart takes, even by the watchdog."""


class State(Enum):
    CURRENT = auto()
    OUTDATED = auto()
    UPDATED = auto()
    SILENT = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Outcome:
    state: State
    text: str
    is_on_old_route: bool = False

    @property
    def is_good(self) -> bool:
        return self.state in (State.CURRENT, State.UPDATED)


class MemberUpdate:
    def __init__(self, site: Site, member: Member, mailer: Mailer) -> None:
        self.member = member
        self._site, self._mailer = site, mailer
        self._keys = keys.site_keys(secrets_of(site))
        self._has_been_reset = False

    def check(self) -> Outcome:
        """Ask what it runs, and change nothing."""
        try:
            facts = self._greet().facts
            if facts.build == self._plan(facts).config["build"] and not facts.is_on_trial:
                return Outcome(State.CURRENT, "is up to date", facts.is_on_old_route)
        except NoAnswerError:
            is_struck_off = self.member in keys.struck_off(secrets_of(self._site))
            return Outcome(
                State.SILENT, "was struck off, and no replacement answers" if is_struck_off else "doesn't answer"
            )
        except RayfixError as error:
            return Outcome(State.FAILED, f"can't be updated: {error}")
        return Outcome(State.OUTDATED, "is out of date")

    def run(self) -> Outcome:
        """Update it, starting again if it restarts or falls silent on the way."""
        try:
            for _ in range(TRIES):
                with contextlib.suppress(NoAnswerError):
                    return self._try()
        except RayfixError as error:
            return Outcome(State.FAILED, f"keeps the version it had: {error}")
        return Outcome(State.SILENT, "stopped answering, and runs either the whole old version or the whole new one")

    def _try(self) -> Outcome:
        dialogue = self._greet()
        trial_ms = TRIAL_ROUTES * radio_settings.longest_route_ms(dialogue.facts.board)
        if dialogue.facts.is_on_trial:  # an update was interrupted, and there is nothing to compare this version with
            dialogue = self._restart(dialogue, updater.GO_BACK, b"", trial_ms)
        before = dialogue.facts
        plan = self._plan(before)
        build = plan.config["build"]
        if before.build != build:
            dialogue.ask(updater.BEGIN)
            for path, content in version_files(build_programs(member_job(plan).bundle, BOARDS[before.board])).items():
                dialogue.send_file(path, content)
            dialogue = self._restart(dialogue, updater.SWITCH, b"%d" % trial_ms, trial_ms)
        after = dialogue.facts
        if after.build != build and after.failure:
            return Outcome(State.FAILED, f"went back to the version it had: {after.failure}")
        if after.build != build:
            if self._has_been_reset:
                return Outcome(State.FAILED, "went back to the version it had: the new one hung, or lost power")
            self._has_been_reset = True
            raise NoAnswerError("it lost power")
        if after.has_fault and not before.has_fault:
            self._restart(dialogue, updater.GO_BACK, b"", trial_ms)
            return Outcome(State.FAILED, "went back to the version it had: its radio didn't work with the new one")
        dialogue.ask(updater.KEEP)
        return Outcome(State.UPDATED, "is updated", after.is_on_old_route)

    def _restart(self, dialogue: Dialogue, action: int, data: bytes, trial_ms: int) -> Dialogue:
        """Ask for what ends in a restart, and greet whichever version runs after it."""
        with contextlib.suppress(NoAnswerError):  # it may restart before its answer gets through
            dialogue.ask(action, data)
        deadline = time.monotonic() + trial_ms / 1000 + 2 * RESTART_S
        while time.monotonic() < deadline:
            with contextlib.suppress(NoAnswerError):
                return self._greet()
        raise NoAnswerError("it didn't come back")

    def _greet(self) -> Dialogue:
        dialogue = Dialogue(self._mailer, self.member, self._keys)
        # The gateway refuses it too, but a new Wi-Fi password mustn't depend on that alone.
        if dialogue.facts.flashed < keys.struck_off(secrets_of(self._site)).get(self.member, ""):
            raise RayfixError("the board that answers is struck off")
        return dialogue

    def _plan(self, facts: Facts) -> RolePlan:
        if facts.board not in BOARDS or not BOARDS[facts.board].architecture:
            raise RayfixError(f"this rayfix has no firmware for a {facts.board}")
        return plan_member(self._site, *self.member, facts.radio, facts.board, facts.own_link, facts.flashed)

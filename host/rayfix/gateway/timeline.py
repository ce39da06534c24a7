"""A gateway's periods, as UTC."""

from rayfix.gateway.link import Link
from rayfix.gateway.wires import Clock
from rayfix_firmware import protocol
from rayfix_firmware.protocol import ahead

CLOSE_ENOUGH_S = 0.02
LARGEST_CORRECTION_S = 5.0
SLOWEST_ANSWER_S = 0.5
CORRECT_EVERY_S = 3.0


class Timeline:
    """The gateway's clock is steered to the host's, so one offset holds for a whole run and no period is skipped."""

    def __init__(self, link: Link, clock: Clock) -> None:
        self._link = link
        self._clock = clock
        self._period_s = link.description.legend.period_ms / 1000
        self._period = self._absolute = 0
        self._next_check = self._allowed_s = 0.0

    def start(self) -> None:
        """Take the offset from the link's latest status."""
        self._period = self._link.status.period
        self._absolute = round(self._period_start() / self._period_s)
        self._allowed_s = LARGEST_CORRECTION_S + self._period_s / 2
        self._correct()

    def absolute(self, period: int) -> int:
        return self._absolute + ahead(period, self._period)

    def keep_in_step(self) -> float:
        """Steer by the latest status. Return the seconds between the clocks if they are too many to steer away."""
        status = self._link.status
        if status.asked_at < self._next_check or status.answered_at - status.asked_at > SLOWEST_ANSWER_S:
            return 0
        self._period, self._absolute = status.period, self.absolute(status.period)
        if abs(error_s := self._error_s()) > self._allowed_s:
            return error_s
        self._correct()
        return 0

    def _correct(self) -> None:
        status, error_s = self._link.status, self._error_s()
        if abs(error_s) > CLOSE_ENOUGH_S + (status.answered_at - status.asked_at) / 2:
            self._link.send(protocol.CORRECT_CLOCK, b"%d" % round(1000 * error_s))
        self._next_check = self._clock.monotonic() + CORRECT_EVERY_S

    def _error_s(self) -> float:
        """How far the gateway is behind."""
        return self._period_start() - self._absolute * self._period_s

    def _period_start(self) -> float:
        """When, by the host's calendar, the period of the latest status began."""
        status = self._link.status
        ago_s = self._clock.monotonic() - (status.asked_at + status.answered_at) / 2
        return self._clock.time() - ago_s - status.phase_ms / 1000

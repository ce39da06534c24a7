"""The hours and days in which a rule holds, by the clock on the site's wall."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator

_DayName = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS = get_args(_DayName)
_CLOCK = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
_HOURS = re.compile(rf"{_CLOCK}\s*[-\u2013]\s*{_CLOCK}")
_DAY_MINUTES = 24 * 60


def _minutes(hours: str) -> tuple[int, int]:
    """Return the start and the end, in minutes after midnight."""
    if not (found := _HOURS.fullmatch(hours.strip())):
        raise ValueError(f'{hours!r} isn\'t a span of the 24-hour clock, such as "22:00-06:00"')
    start, end = (60 * int(hour) + int(minute) for hour, minute in (found.group(1, 2), found.group(3, 4)))
    if start in (end, _DAY_MINUTES):
        raise ValueError(f"{hours!r} must start before 24:00, and end at another time. For all day, leave it out")
    return start, end


def _spell_hours(hours: str) -> str:
    return "-".join(f"{minutes // 60:02}:{minutes % 60:02}" for minutes in _minutes(hours))


def _spell_day(day: Any) -> Any:
    """Take "Monday" as "mon"."""
    is_name = isinstance(day, str) and (len(day) == 3 or re.fullmatch(r"(?i)[a-z]+day", day))
    return day[:3].lower() if is_name else day


def _check_time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'there is no time zone {name!r}: give a name such as "Europe/London"') from None
    return name


Hours = Annotated[str, AfterValidator(_spell_hours)]
Day = Annotated[_DayName, BeforeValidator(_spell_day)]
TimeZone = Annotated[str, AfterValidator(_check_time_zone)]


class Schedule(NamedTuple):
    time_zone: ZoneInfo
    start: int
    end: int
    """Minutes after midnight. An end before the start is on the next day."""
    weekdays: frozenset[int]
    """Those on which it starts. Monday is 0."""

    @classmethod
    def of(cls, hours: str | None, days: tuple[str, ...], time_zone: str) -> "Schedule":
        return cls(ZoneInfo(time_zone), *_minutes(hours or "00:00-24:00"), frozenset(map(DAYS.index, days or DAYS)))

    def holds(self, time: float) -> bool:
        local = datetime.fromtimestamp(time, self.time_zone)
        minute = 60 * local.hour + local.minute
        is_within = self.start <= minute < self.end if self.start < self.end else not self.end <= minute < self.start
        return is_within and (local.weekday() - (minute < self.start)) % 7 in self.weekdays

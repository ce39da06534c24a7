"""What a gateway's small integers stand for."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rayfix.fixes import Fix


@dataclass(frozen=True)
class Legend:
    site: str
    anchors: tuple[str, ...]
    floors: tuple[str, ...]
    zones: tuple[str, ...]
    period_ms: int
    away_periods: int
    origin_m: tuple[int, int] = (0, 0)
    has_position: bool = True
    knows_gains: bool = True
    """False for a model that has seen none of the anchors' readings, and so takes their receivers to be alike."""

    def fix(self, period: int, tag: str, numbers: Sequence[int], age_periods: int) -> Fix:
        """Spell out a program's five numbers. Periods count from time zero."""
        x_cm, y_cm, floor, zone, radius_cm = numbers
        placed = self.has_position
        return Fix(
            time=(period + 1) * self.period_ms / 1000,
            tag=tag,
            x=(100 * self.origin_m[0] + x_cm) / 100 if placed else None,
            y=(100 * self.origin_m[1] + y_cm) / 100 if placed else None,
            floor=self.floors[floor],
            zone=self.zones[zone] if zone >= 0 else None,
            radius=radius_cm / 100 if placed else None,
            age=age_periods * self.period_ms / 1000,
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Legend":
        fields: dict[str, Any] = {key: tuple(item) if isinstance(item, list) else item for key, item in data.items()}
        return cls(**fields)

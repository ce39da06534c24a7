"""The configuration of a gateway, on a board or on the host."""

from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from rayfix.errors import RayfixError
from rayfix.gateway.description import Description
from rayfix.gateway_memory import FIX_BACKLOG_BYTES, MOST_HOST_NUMBERS
from rayfix_codegen.ops.decimals import writing_program
from rayfix_codegen.ops.fold import fold_program
from rayfix_codegen.ops.unpack import unpack_program
from rayfix_codegen.program import Program
from rayfix_firmware import readings
from rayfix_firmware.gateway.locator import FIX_NUMBERS

if TYPE_CHECKING:
    from rayfix.model.model import Model
    from rayfix.site.schema import Site

FEWEST_HOST_NUMBERS = 64
"""Of the tag numbers, those that stay the host's however many tags the readers follow."""
KERNELS = "rayfix_kernels"
BACKLOG_BYTES = [3 * 1024, FIX_BACKLOG_BYTES, 5 * 1024]
"""For events, fixes and raw readings."""
PASS_THROUGH_BACKLOG_BYTES = [3 * 1024, 256, 21 * 1024 - 256]
"""With no model there are no fixes, and readings get their room."""


def gateway_config(model: "Model | None", site: "Site", slots: int | None = None) -> dict[str, Any]:
    """With no model, the gateway passes readings through. With one, it keeps to the site that the model holds."""
    legend = model.legend if model else site.legend()
    if not 0 < len(legend.anchors) <= readings.ANCHOR_NUMBERS:
        raise RayfixError(
            f"site {legend.site} has {len(legend.anchors)} anchors; a gateway takes 1 to {readings.ANCHOR_NUMBERS}: "
            + ("split the site between gateways" if legend.anchors else "add [[anchors]] to site.toml")
        )
    program = model.program if model else None
    slots = (slots or model.tags) if model else 1
    return {
        "firmware": version("rayfix"),
        "model": model.hash if model else "none",
        "description": Description(legend, site.tag_ids).encode(),
        "period_ms": legend.period_ms,
        "away_periods": legend.away_periods,
        "anchors": len(legend.anchors),
        "slots": slots,
        "host_numbers": min(MOST_HOST_NUMBERS, max(FEWEST_HOST_NUMBERS, slots + 16)),
        "backlog_bytes": BACKLOG_BYTES if model else PASS_THROUGH_BACKLOG_BYTES,
        "kernels": KERNELS,
        "program": program.name if program else None,
        "state_bytes": program.bytes("state") if program else 0,
        "work_bytes": program.bytes("scratch") if program else 0,
    }


def gateway_programs(config: dict[str, Any]) -> list[Program]:
    """Return the kernels that every gateway has, whatever its model."""
    fold = fold_program(readings.PACKED_BATCH, config["slots"], config["anchors"])
    return [fold, unpack_program(readings.PACKED_BATCH), writing_program(FIX_NUMBERS)]

"""Whether a program leaves a board room for its tags.

The sums are `flash`'s own. What isn't known until then, such as the size of the compiled code, is rounded up.
"""

from rayfix.gateway_memory import (
    LONG_NAME_BYTES,
    Radios,
    avr_bytes,
    backlog_cut_bytes,
    micropython_bytes,
    with_radios_bytes,
)
from rayfix.methods.base import Unsupported
from rayfix.methods.options import Options
from rayfix.site.schema import Site
from rayfix_codegen.boards import AVR_OBJECT_BYTES, AVR_TABLES_BYTES, KB, Board
from rayfix_codegen.ops.atlas import PAGE_BYTES, without_atlas
from rayfix_codegen.ops.zones import FindPolygon
from rayfix_codegen.program import Program

CODE_BYTES = 2 * KB
OPERATION_BYTES = 185
"""Compiled for size, which is what `flash` falls back on."""
VIPER_OPERATION_BYTES = 1100
"""For the one architecture that pip brings no compiler for."""
PAGE_ENTRY_BYTES = 4
OTHER_FILES_BYTES = 192 * KB
"""The blocks that a version's code, firmware and configuration take."""


class TooLarge(Unsupported):
    """The model doesn't fit the board."""


def memory_used(program: Program, site: Site, options: Options) -> float:
    """Return the fraction of the board's memory that the program and its tags would take."""
    board = options.device
    table_bytes = program.bytes("constant") + _polygon_bytes(program, site)
    if board.core == "avr":
        ram = avr_bytes(program, options.tags, len(site.anchors)) / board.budget_bytes
        largest_bytes = max(buffer.bytes for buffer in program.buffers)
        return max(ram, (table_bytes + _name_bytes(site)) / AVR_TABLES_BYTES, largest_bytes / AVR_OBJECT_BYTES)
    board, flash_used = _as_gateway(board, site), 0.0
    if board.maps_flash:
        paged, pages = without_atlas(program)
        table_bytes += paged.bytes("constant") - program.bytes("constant") + PAGE_ENTRY_BYTES * len(pages)
        flash_used = PAGE_BYTES * len(pages) / (board.flash_bytes - OTHER_FILES_BYTES)
    ram_bytes = _code_bytes(program, board) + table_bytes + _data_bytes(program, site, options.tags, board)
    return max(ram_bytes / max(board.budget_bytes + backlog_cut_bytes(options.tags), 1), flash_used)


def _as_gateway(board: Board, site: Site) -> Board:
    """Return the board as `flash` sees it, given this site."""
    network = site.network
    if network.link == "uart" or network.gateway_uarts or network.gateway_anchor:
        board = board.networked()
    bluetooth = bool(network.gateway_anchor) and network.gateway_radio == "ble"
    return board.beside_radios(True, bluetooth) if bluetooth or network.link != "uart" else board


def _code_bytes(program: Program, board: Board) -> int:
    operation_bytes = VIPER_OPERATION_BYTES if board.architecture == "xtensawin" else OPERATION_BYTES
    return board.counted_code_bytes(CODE_BYTES + operation_bytes * len(program.ops))


def _polygon_bytes(program: Program, site: Site) -> int:
    """Unless the method has its own, the operation that finds zones is added to its program later."""
    if any(isinstance(op, FindPolygon) for op in program.ops):
        return 0
    return sum(4 * len(zone.polygon or ()) + 9 for zone in site.zones)


def _name_bytes(site: Site) -> int:
    """Enough for the gateway's description of the site too, which is compressed."""
    return sum(len(name.encode()) + 4 for name in (*site.anchor_ids, *site.floor_ids, *site.zone_names, *site.tag_ids))


def _data_bytes(program: Program, site: Site, slots: int, board: Board) -> int:
    anchors, description_bytes = len(site.anchors), _name_bytes(site)
    gateway_bytes = micropython_bytes(program, slots, anchors, description_bytes)
    if board != board.networked():
        return gateway_bytes + LONG_NAME_BYTES * slots
    name_bytes = sum(len(name.encode()) for name in (*site.anchor_ids, *site.tag_ids))
    access_points = sum(bool(anchor.mac) for anchor in site.anchors)
    tags = max(slots, len(site.tags))  # more can be enrolled later, with no flash
    radios = Radios(name_bytes, tags, anchors - access_points, access_points > 0, bool(site.network.gateway_anchor))
    gateway_bytes += with_radios_bytes(slots, radios)
    if not access_points:
        return gateway_bytes
    scanner = Radios(name_bytes, tags=1, listens_itself=True)  # the model may go on a tag that locates itself
    return max(gateway_bytes, micropython_bytes(program, 1, anchors, description_bytes) + scanner.bytes)

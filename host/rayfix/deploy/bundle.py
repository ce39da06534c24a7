"""What goes on a board: a role's firmware modules, its compiled programs and its configuration."""

import ast
import json
import threading
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import rayfix_firmware
from rayfix.gateway.config import KERNELS, gateway_config, gateway_programs
from rayfix.gateway_memory import LONG_NAME_BYTES, micropython_bytes
from rayfix_codegen.ops.atlas import without_atlas
from rayfix_firmware.readings import PACKED_BATCH

if TYPE_CHECKING:
    from rayfix.model.model import Model
    from rayfix.site.schema import Site
    from rayfix_codegen.program import Program

FIRMWARE_ROOT = Path(rayfix_firmware.__file__).parent.parent
GATEWAY_ENTRY = "rayfix_firmware.gateway.main"
FLASH_PAGES = "rayfix_firmware.gateway.flash_pages"
_PARSING = threading.Lock()
"""In Python 3.11, `ast.parse` fails if two threads are in it, as when several readers are updated."""


@dataclass(frozen=True)
class Bundle:
    entry: str
    """The firmware module whose `main(config, feed)` the launcher calls."""
    config: dict[str, Any] = field(repr=False)
    """Plain JSON. It may hold secrets, so it goes to the board and nowhere else."""
    programs: Mapping[str, Sequence["Program"]] = field(default_factory=dict)
    """Each item becomes a module of that name, native or viper."""
    modules: tuple[str, ...] = ()
    """Firmware modules to ship though no import statement leads to them."""
    data_bytes: int = 0
    """RAM for the tables that grow with the model, the tags and the anchors."""
    spare_bytes: int = 0
    """RAM that tags may take later, which faster code shouldn't."""
    start_first: Mapping[str, Any] = field(default_factory=dict)
    """Firmware modules whose `start` the launcher calls before it loads anything else, each with its argument."""
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """Data, by its path in the version's folder."""

    def with_atlas_in_flash(self) -> "Bundle":
        """Return the bundle with its model's atlas, if it has one, as files that the program reads in place."""
        *others, program = self.programs[KERNELS]
        program, pages = without_atlas(program)
        if not pages:
            return self
        return replace(
            self,
            config=self.config | {"atlas": [len(pages), zlib.crc32(b"".join(pages))]},
            programs={KERNELS: [*others, program]},
            modules=(*self.modules, FLASH_PAGES),
            files={f"atlas/{number}": page for number, page in enumerate(pages)},
        )

    def with_backlog_cut(self, cut_bytes: int) -> "Bundle":
        events, fixes, readings = self.config["backlog_bytes"]
        return replace(self, config=self.config | {"backlog_bytes": [events, fixes - cut_bytes, readings]})

    def manifest(self) -> bytes:
        """Return bundle.json. Programs load first, while the heap still has room for them in one piece."""
        order = {"start_first": self.start_first, "load_first": list(self.programs), "entry": self.entry}
        return json.dumps({**order, "config": self.config}).encode()


def gateway_bundle(model: "Model | None", site: "Site", slots: int | None = None) -> Bundle:
    config = gateway_config(model, site, slots)
    config["packed"] = PACKED_BATCH
    program = model.program if model else None
    programs = [*gateway_programs(config), *([program] if program else [])]
    data_bytes = micropython_bytes(program, config["slots"], config["anchors"], len(config["description"]))
    spare_bytes = LONG_NAME_BYTES * config["slots"]
    return Bundle(GATEWAY_ENTRY, config, {KERNELS: programs}, data_bytes=data_bytes, spare_bytes=spare_bytes)


def firmware_sources(roots: Iterable[str]) -> dict[str, str]:
    """Return these firmware modules and all that they import, as text by path."""
    sources: dict[str, str] = {}
    wanted = list(roots)
    while wanted:
        module = wanted.pop()
        path = _path_of(module)
        if path and path not in sources:
            sources[path] = (FIRMWARE_ROOT / path).read_text(encoding="utf-8")
            wanted += [module.rpartition(".")[0], *_imports(sources[path])]
    return dict(sorted(sources.items()))


def _path_of(module: str) -> str | None:
    if module.partition(".")[0] != rayfix_firmware.__name__:
        return None
    stem = module.replace(".", "/")
    return next((path for path in (f"{stem}.py", f"{stem}/__init__.py") if (FIRMWARE_ROOT / path).is_file()), None)


@cache
def _imports(source: str) -> tuple[str, ...]:
    with _PARSING:
        tree = ast.parse(source)
    modules: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return tuple(modules)

"""The imports run the way that docs/architecture.md says."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import rayfix

ROOT = Path(__file__).parents[1]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)


def test_the_hosts_modules_import_only_from_the_rows_below():
    table = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").split("## The host")[1].split("\n## ")[0]
    rows = [re.findall(r"`(\w+)`", line.split("|")[1]) for line in table.splitlines() if line.startswith("| `")]
    row_of = {module: row for row, modules in enumerate(rows) for module in modules}
    paths = {path: path.relative_to(ROOT / "host/rayfix").parts[0] for path in ROOT.glob("host/rayfix/**/*.py")}
    modules = {path: top.removesuffix(".py") for path, top in paths.items() if not top.startswith("__")}
    assert set(modules.values()) == set(row_of)
    upward = []
    for path, module in modules.items():
        for package, name, *_ in (parts for parts in imports(path) if len(parts) > 1):
            if package == "rayfix" and name != module:
                home = name if name in row_of else getattr(rayfix, name).__module__.split(".")[1]
                upward += [f"{path.relative_to(ROOT)}: {home}"] * (row_of[home] <= row_of[module])
    assert not upward


@pytest.mark.parametrize("folder", ["codegen", "firmware"])
def test_the_other_packages_stand_alone(folder):
    packages = {parts[0] for path in ROOT.glob(f"{folder}/**/*.py") for parts in imports(path)}
    assert packages & {"rayfix", "rayfix_codegen", "rayfix_firmware"} == {f"rayfix_{folder}"}


def test_the_host_has_no_import_circle():
    """Imports inside functions, and those only for type checkers, count too."""
    files = {path.relative_to(ROOT / "host").with_suffix(""): path for path in ROOT.glob("host/**/*.py")}
    paths = {".".join(stem.parts).removesuffix(".__init__"): path for stem, path in files.items()}

    def module_of(parts):
        return next((name for end in range(len(parts), 0, -1) if (name := ".".join(parts[:end])) in paths), None)

    graph = {name: {module_of(parts) for parts in imports(path)} - {None, name} for name, path in paths.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(paths)  # it raises on a circle, and names it

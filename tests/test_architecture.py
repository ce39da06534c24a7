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


@pytest.mark.parametrize("folder", ["evaluation", "importers", "methods", "model", "site"])
def test_no_modules_import_each_other_in_a_circle(folder):
    graph = {}
    for path in ROOT.glob(f"host/rayfix/{folder}/**/*.py"):
        module = tuple(part for part in path.relative_to(ROOT / "host").with_suffix("").parts if part != "__init__")
        graph[module] = {tuple(parts[:end]) for parts in imports(path) for end in (len(parts), -1)}
    assert set(TopologicalSorter(graph).static_order()) > set(graph)  # it raises on a circle, and names it

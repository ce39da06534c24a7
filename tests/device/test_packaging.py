"""What someone with only pip gets, on any system."""

import ast
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

from support.demos import assert_ran_natively_and_logged_what_locate_gives
from support.tools import need

ROOT = Path(__file__).parents[2]
PACKAGES = [ROOT / "host/rayfix", ROOT / "codegen/rayfix_codegen", ROOT / "firmware/rayfix_firmware"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DEPENDENCIES = PROJECT["dependencies"]
HOST_FILES = [path for package in PACKAGES[:2] for path in package.rglob("*.py")]
POSIX_ONLY = {"rayfix.device.pseudo_terminal", "rayfix.device.unix_board", "rayfix.container"}
POSIX_MODULES = {"curses", "fcntl", "grp", "posix", "pty", "pwd", "readline", "resource", "syslog", "termios", "tty"}


def imports(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def tree(path):
    return ast.parse(path.read_text(encoding="utf-8"))


def test_only_emulate_and_the_container_import_what_windows_lacks():
    others = [
        path for path in HOST_FILES if ".".join(path.with_suffix("").relative_to(ROOT).parts[1:]) not in POSIX_ONLY
    ]
    assert len(others) == len(HOST_FILES) - len(POSIX_ONLY)
    for path in others:
        assert not POSIX_MODULES & set(imports(ast.walk(tree(path)))), path
        assert not POSIX_ONLY & set(imports(tree(path).body)), path


def test_everything_imported_is_a_declared_dependency():
    def canonical(name):
        return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-")

    declared = set(map(canonical, DEPENDENCIES + PROJECT["optional-dependencies"]["postgres"]))
    providers = importlib.metadata.packages_distributions()
    for path in HOST_FILES:
        for name in {module.partition(".")[0] for module in imports(ast.walk(tree(path)))}:
            if name not in sys.stdlib_module_names and not name.startswith("rayfix"):
                assert declared & set(map(canonical, providers[name])), f"{path} imports {name}"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation", "-w", folder, ROOT]
    subprocess.run(command, check=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_packages(wheel):
    files = [(path, package) for package in PACKAGES for path in package.rglob("*") if "__pycache__" not in path.parts]
    expected = {path.relative_to(package.parent).as_posix() for path, package in files if path.is_file()}
    assert expected <= set(zipfile.ZipFile(wheel).namelist())


def install(wheel, folder, *options):
    venv.create(folder)
    subprocess.run([sys.executable, "-m", "pip", "--python", folder, "install", "--quiet", *options, wheel], check=True)


def assert_demo_runs_natively(environment, folder):
    """With no compiler on PATH and an empty cache."""
    (folder / "bin").mkdir()
    for tool in (need("micropython"), shutil.which("sh")):
        (folder / "bin" / Path(tool).name).symlink_to(tool)
    variables = os.environ | {"PATH": str(folder / "bin"), "RAYFIX_CACHE": str(folder / "cache")}
    command = [environment / "bin/rayfix", "demo"]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert_ran_natively_and_logged_what_locate_gives(folder / "rayfix-demo", done.stdout, done.stderr)


def test_the_wheel_runs_the_demo_outside_the_checkout(wheel, tmp_path):
    install(wheel, tmp_path / "venv", "--no-deps")
    # Borrow the dependencies. A folder named in a .pth file isn't searched for more, so the checkout stays hidden.
    [site_packages] = tmp_path.glob("venv/lib/*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    # From Python 3.12, emlearn gets distutils through this file of setuptools.
    shutil.copy(Path(sysconfig.get_path("purelib"), "distutils-precedence.pth"), site_packages)
    assert_demo_runs_natively(tmp_path / "venv", tmp_path)


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the oldest libraries have no wheels for this Python")
def test_the_wheel_runs_the_demo_with_the_oldest_dependencies(wheel, tmp_path):
    install(wheel, tmp_path / "venv", *(bound.replace(">=", "==") + ".*" for bound in DEPENDENCIES if ">=" in bound))
    assert_demo_runs_natively(tmp_path / "venv", tmp_path)


@pytest.mark.slow
def test_the_wheel_runs_the_demo_with_the_newest_dependencies(wheel, tmp_path):
    install(wheel, tmp_path / "venv")
    assert_demo_runs_natively(tmp_path / "venv", tmp_path)

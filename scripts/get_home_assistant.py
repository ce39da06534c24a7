"""Put Home Assistant in rayfix's cache, with a Python of its own from conda-forge, unless it is there already."""

import asyncio
import shutil
import subprocess
from pathlib import Path

import rattler

from rayfix_codegen.mpy.headers import cache_folder

PYTHON = "python=3.14.8"
REQUIREMENTS = Path(__file__).with_name("home-assistant.txt")


async def install(folder: Path) -> None:
    virtual_packages = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [PYTHON, "pip"], virtual_packages=virtual_packages)
    await rattler.install(records, folder, show_progress=False)
    pip = [folder / "bin/python", "-I", "-m", "pip", "install", "--quiet", "--root-user-action=ignore"]
    subprocess.run([*pip, "--no-deps", "--no-compile", "--requirement", REQUIREMENTS], check=True)


folder = cache_folder() / "home-assistant"
stamp, versions = folder / "installed", PYTHON + REQUIREMENTS.read_text()
if not (stamp.exists() and stamp.read_text() == versions):
    print("Fetching Home Assistant into", folder)
    shutil.rmtree(folder, ignore_errors=True)
    asyncio.run(install(folder))
    stamp.write_text(versions)

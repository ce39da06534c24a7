"""Run the command in a process of its own, forked from one that has done the imports, which take a second or two."""

import gc
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

STREAMS = ("stdin", "stdout", "stderr")

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        "pytest",  # a child imports the main script
        "rayfix.cli",
        "rayfix.deploy.flashing",
        "rayfix.methods.choosing",
        "rayfix.model.training",
        "rayfix.sources",
        "sklearn.neural_network",
    ]
)


def run_forked(arguments, timeout, cwd=".", input=""):
    """Return what `subprocess.run` would, with the output captured as text."""
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, name) for name in STREAMS]
        paths[0].write_text(input, encoding="utf-8")
        process = _context.Process(target=_main, args=(arguments, cwd, dict(os.environ), paths))
        process.start()
        try:
            process.join(timeout)
            if process.is_alive():
                raise subprocess.TimeoutExpired(arguments, timeout)
        finally:
            process.kill()
            process.join()
        printed, said = (path.read_text(encoding="utf-8") for path in paths[1:])
    return subprocess.CompletedProcess(arguments, process.exitcode, printed, said)


def _main(arguments, cwd, environment, paths):
    gc.freeze()  # or a collection would copy every shared page
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(paths):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), number)
    sys.stdin = os.fdopen(0, encoding="utf-8")
    sys.argv = ["rayfix", *arguments]
    runpy.run_module("rayfix", run_name="__main__")

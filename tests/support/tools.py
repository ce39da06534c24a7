import contextlib
import os
import shutil
import subprocess
import sys
import time

import pytest

from support.forking import run_forked


def need(tool):
    """Return a tool's path. Without it, skip the test, or fail under CI."""
    path = shutil.which(tool)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed: `make test` installs it")
    return path


def eventually(check, timeout_s=120):
    """Return the first true result of `check`."""
    deadline = time.monotonic() + timeout_s
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


@contextlib.contextmanager
def started(*arguments, **streams):
    """Run Python in the background."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    with subprocess.Popen([sys.executable, *map(str, arguments)], text=True, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def rayfix(*arguments, check=True, timeout=300, **options):
    """Run the real command. Options that Python may read as it starts, such as `env`, get a new interpreter."""
    arguments = list(map(str, arguments))
    if options.keys() <= {"cwd", "input"}:
        done = run_forked(arguments, timeout, **options)
    else:
        command = [sys.executable, "-m", "rayfix", *arguments]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=timeout, **options)
    assert not check or done.returncode == 0, done.stderr
    return done

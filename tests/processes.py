"""Run Python and the command line in processes of their own."""

import os
import subprocess
import sys
import textwrap
import time

VOPTIM = [sys.executable, "-m", "voptim.lab"]


def run(command, folder, **environment):
    command, environment = list(map(str, command)), os.environ | environment
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=200
    )


def python(code, folder, **environment):
    """The output of a program that must succeed."""
    result = run([sys.executable, "-c", textwrap.dedent(code)], folder, **environment)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the awaited event never came"
        time.sleep(0.002)

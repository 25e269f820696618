"""Run Python in a process that starts with voptim imported, which saves a second or two each time.

On Linux it is forked from a server that has done nothing but those imports. Elsewhere it starts
afresh. A test of what is imported, or of how Python starts, must use `processes` instead.
"""

import gc
import multiprocessing
import os
import sys
import tempfile
import types
from pathlib import Path

from threadpoolctl import threadpool_limits

from voptim.optim import thread_limit

IMPORTS = [
    "voptim.lab.checker",
    "voptim.lab.cli",
    "voptim.lab.experiments",
    "voptim.lab.reports.files",
    "voptim.nets.kernels",
    "voptim.optim.compiler.fusing.step",
    "matplotlib.backends.backend_agg",
    "numba.np.arraymath",
    "scipy.stats",
]
_LOGS = "output.txt", "errors.txt"
_CONTEXT = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
if sys.platform == "linux":
    _CONTEXT.set_forkserver_preload(IMPORTS)


class Program(_CONTEXT.Process):
    """As `python -c CODE ARGUMENTS` in a folder, on one thread. It starts at once.

    As a context manager, it is killed at the end.
    """

    def __init__(self, code, folder, arguments=()):
        super().__init__()
        self.code, self.folder, self.arguments = code, str(folder), list(arguments)
        self.environment = os.environ | {"OMP_NUM_THREADS": "1"}
        self.logs = Path(tempfile.mkdtemp(dir=Path(folder).parent))
        self.start()

    def run(self):
        gc.freeze()  # Or each collection would copy the server's memory.
        os.chdir(self.folder)
        os.environ.update(self.environment)
        threadpool_limits(1)
        sys.stdout, sys.stderr = ((self.logs / n).open("w", 1, "utf-8") for n in _LOGS)
        here = Path(__file__).parent
        for_tests = here, here.parent / "examples"
        sys.path[:] = [self.folder, *(each for each in sys.path if Path(each) not in for_tests)]
        sys.argv[:] = ["-c", *self.arguments]
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        try:
            with thread_limit(1):
                exec(self.code, vars(main))
        finally:
            for worker in multiprocessing.active_children():  # joblib keeps idle ones for minutes.
                worker.terminate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.join()

    def finish(self):
        """Its status, and what it wrote to standard output and standard error."""
        with self:
            self.join(timeout=200)
            assert not self.is_alive(), f"{self.arguments or self.code} did not end"
        return self.exitcode, *((self.logs / n).read_text("utf-8", "replace") for n in _LOGS)

    def output(self):
        """That of a program that must succeed."""
        status, output, errors = self.finish()
        assert status == 0, f"{self.arguments}\n{errors}"
        return output


def voptim(arguments, folder):
    return Program("from voptim.lab.cli import main; main()", folder, arguments)

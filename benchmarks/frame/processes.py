"""The product's commands as real processes. `env` is a database's, with anything more."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
MANAGE = [sys.executable, str(CHECKOUT / "manage.py")]

# A child's peak memory starts from its parent's, so a small process has to be the parent.
_METER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{usage.ru_maxrss}", end="", file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float  # Starting Python and Django included.
    megabytes: float  # The peak of its resident memory.


def manage(env: Mapping[str, str], *arguments: str | Path) -> Finished:
    """Run a command to its end. Raises if it fails."""
    command = [sys.executable, "-S", "-c", _METER, *MANAGE, *arguments]
    began = time.perf_counter()
    done = subprocess.run(command, env={**os.environ, **env}, capture_output=True, text=True)
    seconds = time.perf_counter() - began
    errors, _, peak = done.stderr.rpartition("\n")
    if done.returncode:
        raise ChildProcessError(f"{arguments[0]} failed:\n{done.stdout}{errors}")
    return Finished(done.stdout, seconds, int(peak) * _BYTES_PER_UNIT / 1e6)


@dataclass(frozen=True)
class Running:
    process: subprocess.Popen[bytes]
    output: Callable[[], str]

    def wait_until(self, ready: Callable[[], object], seconds: float = 300) -> None:
        """Raises if the process ends first, or if it takes longer than that."""
        deadline = time.monotonic() + seconds
        while not ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise ChildProcessError(f"Waited in vain for {self.process}:\n{self.output()}")
            time.sleep(0.05)


@contextmanager
def running(env: Mapping[str, str], *arguments: str | Path) -> Iterator[Running]:
    """A command that runs beside the block, and is stopped at its end."""
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            [*MANAGE, *arguments],
            env={**os.environ, **env},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            yield Running(process, Path(log.name).read_text)
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def forked() -> ProcessPoolExecutor:
    """For work that must not share this process's interpreter. It forks at the first `submit`."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("fork"))

"""Start child processes, and leave none behind."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Protocol

GRACE_SECONDS = 8
TICK_SECONDS = 0.25

_PARENT = "SWEEPS_PARENT_PID"


class Child:
    """A Python process in its own process group, so that Ctrl-C reaches only the parent."""

    def __init__(
        self, *arguments: str, fds: Sequence[int] = (), env: Mapping[str, str] | None = None
    ) -> None:
        inherited = {"PYTHONPATH": os.pathsep.join(sys.path), _PARENT: str(os.getpid())}
        self.process = subprocess.Popen(
            [sys.executable, *arguments],
            stdin=subprocess.DEVNULL,
            env={**os.environ, **inherited, **(env or {})},
            pass_fds=fds,
            start_new_session=True,
        )

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        """Signal only the group's leader, so that work can finish. Then kill the whole group."""
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(GRACE_SECONDS + 1)
        self.kill()

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def is_orphaned() -> bool:
    """Whether this `Child`'s parent has died, even if that was before the child had started up."""
    return os.getppid() != int(os.environ[_PARENT])


class Every:
    """Limits how often a loop does something: `due` is true at most once per `seconds`."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.next_at = float("-inf")

    def due(self) -> bool:
        if (now := time.monotonic()) < self.next_at:
            return False
        self.next_at = now + self.seconds
        return True


class Part(Protocol):
    def tick(self) -> None:
        """Start or restart whatever should be running. Must not block for long."""

    def stop(self) -> None: ...


def supervise(*parts: Part) -> None:
    """Keep the parts going until Ctrl-C, SIGTERM or a hang-up, then stop them all."""
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda number, _: received.append(number))
    try:
        while not received:
            for part in parts:
                part.tick()
            time.sleep(TICK_SECONDS)
    finally:
        for part in parts:
            part.stop()

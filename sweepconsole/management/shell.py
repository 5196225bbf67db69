"""For the commands that read files: opening one, who is asking, and listing notes about it."""

import getpass
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from sweeps.formats.base import Notes
from sweeps.problems import Problem
from sweeps.text.escaping import one_line, storable


@contextmanager
def opened(name: str) -> Iterator[IO[bytes]]:
    """A file that can be read several times. A pipe is copied to one."""
    try:
        given = nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb")  # noqa: SIM115
    except OSError as error:
        raise Problem(f"Cannot read {name}: {error.strerror}.") from error
    with given as file:
        if file.seekable():
            yield file
        else:
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(file, copy)
                yield copy


def label(name: str) -> str:
    return "standard input" if name == "-" else name


def system_user() -> str:
    """The operating system's user. Under sudo, the person who ran sudo."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user that has no name.
        return f"user {os.getuid()}"


def listed(notes: Notes) -> str:
    rest = notes.count - len(notes.first)
    lines = [*notes.first, f"... and {rest:,} more"] if rest else notes.first
    return "\n".join(f"  {one_line(storable(line))}" for line in lines)

"""Show how far the runner is, although an import is one transaction that nobody else can see.

A thread publishes the figures through its own connection. SQLite has only one writer, but also only
one machine, so there they go to a file beside the database.
"""

import io
import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from django.db import Error, connection

from sweepconsole.uploads.models import Upload
from sweeps.db import scope

EVERY_SECONDS = 0.5
SCANNING = "Scanning"  # Counted in bytes: a table is read through before its first record is known.

Report = Callable[[str, int, int | None], None]


class Scanned(io.FileIO):
    """A second handle on a file. It reports how far it has been read, until `reporting` is off."""

    def __init__(self, file: IO[bytes], report: Report) -> None:
        file.flush()
        super().__init__(file.fileno(), closefd=False)
        self.report, self.size, self.reporting = report, os.fstat(self.fileno()).st_size, True

    def readinto(self, buffer: Any) -> int:
        if self.reporting:
            self.report(SCANNING, self.tell(), self.size)
        return super().readinto(buffer)


@contextmanager
def published(upload: Upload) -> Iterator[Report]:
    latest: dict[str, Any] = {}
    ended = threading.Event()

    def publish() -> None:
        while not ended.wait(EVERY_SECONDS):
            try:
                _write(upload, dict(latest))
            except (Error, OSError):  # The work goes on without its progress bar.
                connection.close()
        connection.close()

    thread = threading.Thread(target=publish, daemon=True)
    thread.start()
    try:
        yield lambda step, done, total: latest.update(step=step, done=done, total=total)
    finally:
        ended.set()
        thread.join()
        if file := _file():
            file.unlink(missing_ok=True)


def read(upload: Upload) -> dict[str, Any]:
    """`step`, `done` and `total`, or nothing if the runner has yet to report any."""
    if (file := _file()) is None:
        return dict(upload.progress)
    with suppress(OSError, ValueError):
        return dict(json.loads(file.read_bytes()).get(_key(upload), {}))
    return {}


def _write(upload: Upload, figures: dict[str, Any]) -> None:
    if file := _file():
        draft = file.with_name(f"{file.name}-draft")
        draft.write_text(json.dumps({_key(upload): figures}))
        draft.replace(file)
    else:
        with scope.within_background(upload.workspace_id):
            upload.unchanged.update(progress=figures)


def _file() -> Path | None:
    is_sqlite = connection.vendor == "sqlite"
    return Path(f"{connection.settings_dict['NAME']}-progress") if is_sqlite else None


def _key(upload: Upload) -> str:
    return f"{upload.pk} {upload.status}"

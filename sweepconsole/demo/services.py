"""The demo's outside services: a sandbox in this process, whose books are saved across restarts."""

import json
import os
from dataclasses import asdict
from pathlib import Path

from sweepconsole.sandbox.books import Books
from sweepconsole.sandbox.server import Sandbox
from sweeps.runner.processes import Every


class Services:
    def __init__(self, folder: Path) -> None:
        self.file = folder / "sandbox.json"
        books = Books(**json.loads(self.file.read_text())) if self.file.exists() else Books()
        self.sandbox = Sandbox(books=books)
        self.sandbox.start()
        os.environ.update(self.sandbox.environment)  # For the console and the runner to inherit.
        self.saving = Every(30)

    def tick(self) -> None:
        if self.saving.due():
            self._save()

    def stop(self) -> None:
        self.sandbox.stop()
        self._save()

    def _save(self) -> None:
        draft = self.file.with_suffix(".draft")
        with self.sandbox.lock:
            draft.write_text(json.dumps(asdict(self.sandbox.books)))
        draft.replace(self.file)

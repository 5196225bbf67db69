"""The demo's outside services: sandboxes in this process, whose books are saved across restarts."""

import json
import os
from dataclasses import asdict
from pathlib import Path

from django.utils import timezone

from sweepconsole.demo.connections import connect, sandbox_beside
from sweepconsole.demo.shops import SHOPS
from sweepconsole.sandbox.books import Books
from sweepconsole.sandbox.server import Sandbox
from sweeps import Context
from sweeps.runner.processes import Every


class Services:
    def __init__(self, folder: Path) -> None:
        self.file = folder / "sandbox.json"
        books = Books(**json.loads(self.file.read_text())) if self.file.exists() else Books()
        self.sandbox = Sandbox(books=books)
        self.own = [(shop, sandbox_beside(self.sandbox)) for shop in SHOPS if shop.own_services]
        for sandbox in self._sandboxes:
            sandbox.start()
        os.environ.update(self.sandbox.environment)  # For the console and the runner to inherit.
        self.saving = Every(30)

    @property
    def _sandboxes(self) -> list[Sandbox]:
        return [self.sandbox, *(sandbox for _, sandbox in self.own)]

    def connect_shops(self) -> None:
        for shop, sandbox in self.own:
            connect(shop, sandbox, Context(timezone.now()))

    def tick(self) -> None:
        if self.saving.due():
            self._save()

    def stop(self) -> None:
        for sandbox in self._sandboxes:
            sandbox.stop()
        self._save()

    def _save(self) -> None:
        draft = self.file.with_suffix(".draft")
        with self.sandbox.lock:
            draft.write_text(json.dumps(asdict(self.sandbox.books)))
        draft.replace(self.file)

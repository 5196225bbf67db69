"""A shop that is not ours: a SQLite database, which the demo sweeps from a rules file."""

import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from sweepconsole.demo.staging import load
from sweepconsole.sandbox.server import Sandbox
from sweeps.runner.processes import Every

WORKSPACE = "old-town-tea"
DATABASE, _AWAY = "tea_shop.sqlite3", "tea_shop.sqlite3.away"
TEAS = ("ASSAM", "SENCHA", "OOLONG")

SCHEMA = """
CREATE TABLE stock (sku TEXT PRIMARY KEY, reserved INTEGER NOT NULL CHECK (reserved >= 0));
CREATE TABLE reservations (
  id INTEGER PRIMARY KEY, sku TEXT, quantity INTEGER, status TEXT, created_at DATETIME
);
CREATE TABLE orders (
  id INTEGER PRIMARY KEY, number TEXT, status TEXT, intent TEXT, total NUMERIC, currency TEXT,
  email TEXT, created_at DATETIME
);
CREATE TABLE jobs (id INTEGER PRIMARY KEY, name TEXT, state TEXT, started_at INTEGER);
CREATE INDEX reservation_status ON reservations (status);
CREATE INDEX order_status ON orders (status);
CREATE INDEX job_state ON jobs (state);
"""

RULES = f"""\
[sources.tea_shop]
workspace = "{WORKSPACE}"
url = "sqlite:///{DATABASE}"
write_url = "sqlite:///{DATABASE}"
time_zone = "UTC"

[sources.tea_shop.rules.expired_reservations]
about = "Release reservations that outlived their checkout."
table = "reservations"
key = "id"
at = "created_at"
after = "30 minutes"
when."It is still held" = "status = 'held'"
show = ["sku", "quantity"]
repair.sql = [
  "UPDATE reservations SET status = 'released' WHERE id = :id",
  "UPDATE stock SET reserved = reserved - :quantity WHERE sku = :sku",
]
mode = "automatic"

[sources.tea_shop.rules.paid_but_pending]
about = "The buyer paid, but the shop never heard of it."
table = "orders"
key = "id"
ref = "number"
at = "created_at"
after = "10 minutes"
value = ["total", "currency"]
when."It is pending" = "status = 'pending'"
payment = {{ column = "intent", is = "paid" }}
repair.sql = "UPDATE orders SET status = 'paid' WHERE id = :id"
mode = "approve"

[sources.tea_shop.rules.hung_jobs]
about = "A job has been running for over an hour."
table = "jobs"
key = "id"
ref = "name"
at = "started_at"
after = "1 hour"
when."It is running" = "state = 'running'"
"""


def write_rules(folder: Path) -> Path:
    """Only the first time, so that a person can try changes to the file."""
    folder.mkdir(mode=0o700, exist_ok=True)
    if not (path := folder / "rules.toml").exists():
        path.write_text(RULES)
    return path


def go_down(folder: Path) -> None:
    with suppress(FileNotFoundError):
        (folder / DATABASE).rename(folder / _AWAY)


def come_back(folder: Path) -> None:
    with suppress(FileNotFoundError):
        (folder / _AWAY).rename(folder / DATABASE)


class ForeignShop:
    def __init__(self, folder: Path, sandbox: Sandbox) -> None:
        self.path = folder / DATABASE
        self.sandbox = sandbox
        self.rng = random.Random()
        self.visiting = Every(45)

    def open(self) -> None:
        load([{"type": "workspace", "slug": WORKSPACE, "name": "Old Town Tea"}])
        come_back(self.path.parent)
        self.path.touch()
        with self._database() as shop:
            if shop.execute("SELECT 1 FROM sqlite_master").fetchone():
                return
            shop.executescript(f"BEGIN; {SCHEMA}")
            shop.executemany("INSERT INTO stock VALUES (?, 0)", [(sku,) for sku in TEAS])
            for minutes in range(5, 95, 6):
                self._reserve(shop, minutes)
            for number, status in enumerate(("succeeded", "succeeded", "succeeded", "pending")):
                self._order(shop, f"T-{4810 + number}", status)
            started_at = int((timezone.now() - timedelta(hours=5)).timestamp())
            shop.execute("INSERT INTO jobs VALUES (1, 'send-invoices', 'running', ?)", [started_at])

    def tick(self) -> None:
        if self.visiting.due():
            with suppress(sqlite3.OperationalError), self._database() as shop:
                self._reserve(shop, minutes=29)

    def stop(self) -> None:
        """There is nothing to stop: visitors arrive only on a tick."""

    def _reserve(self, shop: sqlite3.Connection, minutes: int) -> None:
        sku, quantity = self.rng.choice(TEAS), self.rng.randint(1, 3)
        held = "INSERT INTO reservations VALUES (NULL, ?, ?, 'held', datetime('now', ?))"
        shop.execute(held, [sku, quantity, f"-{minutes} minutes"])
        shop.execute("UPDATE stock SET reserved = reserved + ? WHERE sku = ?", [quantity, sku])

    def _order(self, shop: sqlite3.Connection, number: str, status: str) -> None:
        """The shop's webhook was lost, so the order is pending whatever its payment's status."""
        intent, total = f"tea-{number}", f"{self.rng.randint(12, 90)}.50"
        shop.execute(
            "INSERT INTO orders VALUES (NULL, ?, 'pending', ?, ?, 'GBP', ?, datetime('now', ?))",
            [number, intent, total, "buyer@example.com", "-2 hours"],
        )
        names = {"workspace": WORKSPACE, "order": number, "ref": intent}
        with self.sandbox.lock:
            self.sandbox.books.pay(names | {"amount": total, "currency": "GBP", "status": status})

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        """It never creates the file, which would hide an outage behind an empty database."""
        with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True)) as shop, shop:
            yield shop

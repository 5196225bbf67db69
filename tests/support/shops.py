"""Another application's database, on each kind of server, and a rules file about it."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, timedelta
from uuid import uuid4

import psycopg
from django.utils import timezone

from sweepconsole.sources import passes
from sweepconsole.sources.models import Finding
from tests.support.product import run
from tests.support.records.tickets import WorkspaceFactory

PASSWORD = "pass-that-nobody-may-see"
PRIVATE = "private@example.com"  # In a column that no rule lists.

SCHEMA = (
    "CREATE TABLE stock (sku varchar(40) PRIMARY KEY, reserved int CHECK (reserved >= 0),"
    " owner varchar(80))",
    "CREATE TABLE holds (id int PRIMARY KEY, sku varchar(40), quantity int, status varchar(20),"
    " email varchar(80), created_at {time})",
    "CREATE TABLE orders (id int PRIMARY KEY, number varchar(80), status varchar(20),"
    " intent varchar(40), total numeric(10, 2), currency char(3), created_at {time})",
    f"INSERT INTO stock VALUES ('MUG', 1000, '{PRIVATE}'), ('DRIFTED', 0, '{PRIVATE}')",
)
HOLDS = {
    "table": "holds",
    "key": "id",
    "at": "created_at",
    "after": "30 minutes",
    "when": {"It is held": "status = 'held'"},
    "show": ["sku", "quantity"],
}
RELEASE = [
    "UPDATE holds SET status = 'released' WHERE id = :id",
    "UPDATE stock SET reserved = reserved - :quantity WHERE sku = :sku",
]
RELEASING = HOLDS | {"repair": {"sql": RELEASE}, "mode": "automatic"}
APPROVING = RELEASING | {"mode": "approve"}
ORDERS = {
    "table": "orders",
    "key": "id",
    "ref": "number",
    "at": "created_at",
    "value": ["total", "currency"],
    "when": {"It is pending": "status = 'pending'"},
}


def ago(**delta):
    """In UTC, with no zone."""
    return f"{(timezone.now() - timedelta(**delta)).astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def toml(value):
    if isinstance(value, dict):
        pairs = (f"{toml(name)} = {toml(v)}" for name, v in value.items() if v is not None)
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


class Shop:
    """Statements are written with `?` for a value and double quotes for a name."""

    def __init__(self, folder, server=None, kind="sqlite"):
        self.kind, self.server, self.folder = kind, server, folder
        self.name, self.path = f"shop_{uuid4().hex[:12]}", folder / "rules.toml"
        self.url = f"sqlite:///{folder}/shop.db"
        if server:
            with closing(self.connect("postgres" if kind == "postgresql" else "mysql")) as admin:
                admin.cursor().execute(f"CREATE DATABASE {self.name}")
            self.url = server.url("postgres" if kind == "postgresql" else "root", self.name)
        self.connection = self.connect()
        for statement in SCHEMA:
            self.sql(statement.format(time="timestamp" if kind == "postgresql" else "datetime"))
        self.workspace = WorkspaceFactory(slug="acme")

    def connect(self, database=None):
        """As the application does. It commits each statement, unless it begins a transaction."""
        if self.kind == "postgresql":
            return psycopg.connect(
                self.server.url("postgres", database or self.name), autocommit=True
            )
        if self.kind == "mysql":
            mode = "SET sql_mode = 'ANSI_QUOTES', time_zone = '+00:00'"
            return self.server.connect(database or self.name, init_command=mode)
        return sqlite3.connect(
            self.folder / "shop.db", isolation_level=None, check_same_thread=False
        )

    def sql(self, statement, *values):
        cursor = self.connection.cursor()
        if self.kind != "sqlite":
            statement = statement.replace("%", "%%").replace("?", "%s")
        cursor.execute(statement, values)
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else None

    def user(self, *grants):
        """The URL of a new user, with these grants."""
        name = f"user_{uuid4().hex[:12]}"
        how = "PASSWORD" if self.kind == "postgresql" else "IDENTIFIED BY"
        self.sql(f"CREATE USER {name} {how} '{PASSWORD}'")
        for grant in grants:
            self.sql(f"GRANT {grant} TO {name}")
        return self.server.url(f"{name}:{PASSWORD}", self.name)

    def hold(self, *ids, sku="MUG", minutes=60):
        for each in ids:
            row = each, sku, PRIVATE, ago(minutes=minutes)
            self.sql("INSERT INTO holds VALUES (?, ?, 1, 'held', ?, ?)", *row)

    def order(self, pk, number=None, intent=None):
        row = pk, number or f"A-{pk}", intent or f"p{pk}", ago(hours=1)
        self.sql("INSERT INTO orders VALUES (?, ?, 'pending', ?, 40, 'usd', ?)", *row)

    def ids(self, status, table="holds"):
        return [
            pk for (pk,) in self.sql(f"SELECT id FROM {table} WHERE status = ? ORDER BY id", status)
        ]

    @property
    def released(self):
        """How many mugs have been given back."""
        return 1000 - self.sql("SELECT reserved FROM stock WHERE sku = 'MUG'")[0][0]

    def write(self, source=None, **rules):
        usual = {"workspace": "acme", "url": self.url, "write_url": self.url, "time_zone": "UTC"}
        self.path.write_text(f"sources.shop = {toml(usual | (source or {}) | {'rules': rules})}\n")

    def use(self, source=None, **rules):
        """Write the rules file, and read it as a starting process does."""
        self.write(source, **rules)
        passes.install(self.path)

    def sweep(self, **plan):
        return run("shop", **{"drain": True} | plan)

    def close(self):
        self.connection.close()


def found(**where):
    """The refs of the open findings."""
    return sorted(Finding.objects.filter(closed_at=None, **where).values_list("ref", flat=True))

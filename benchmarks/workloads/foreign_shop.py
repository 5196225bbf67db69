"""Somebody else's shop, the rule for its expired reservations, and the same work done by hand."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import psycopg
from django.utils import timezone

from benchmarks.frame.bench import Bench
from benchmarks.frame.databases import PostgreSQL
from tests.support.servers.postgres import OWNER

SKUS = 500
AFTER = timedelta(minutes=30)
RULE = "shop.expired"
RULES = """
[sources.shop]
workspace = "shop-0"
url = "{url}"
write_url = "{url}"

[sources.shop.rules.expired]
table = "reservations"
key = "id"
at = "created_at"
after = "30 minutes"
when = {{ "It is still held" = "status = 'held'" }}
show = ["sku", "quantity"]
repair.sql = [
  "UPDATE reservations SET status = 'released' WHERE id = :id",
  "UPDATE stock SET reserved = reserved - :quantity WHERE sku = :sku",
]
mode = "{mode}"
"""
_TABLES = """
CREATE TABLE reservations AS SELECT
  i AS id, 'SKU-' || i / {one_in} % {skus} AS sku, 1 + i % 3 AS quantity, md5(i::text) AS buyer,
  CASE WHEN i % {one_in} = 0 THEN 'held' ELSE 'sold' END AS status,
  now() - interval '1 hour' - ({rows} - i) * interval '1 second' AS created_at
FROM generate_series(1, {rows}) i;
ALTER TABLE reservations ADD PRIMARY KEY (id);
CREATE TABLE stock AS SELECT sku, sum(quantity) AS reserved
FROM reservations WHERE status = 'held' GROUP BY sku;
ALTER TABLE stock ADD PRIMARY KEY (sku);
"""
_DUE = "FROM reservations WHERE status = 'held' AND created_at <= %s"


@contextmanager
def connected(database: PostgreSQL) -> Iterator[psycopg.Connection[Any]]:
    with psycopg.connect(url_of(database), autocommit=True) as connection:
        yield connection


def url_of(database: PostgreSQL) -> str:
    return database.server.url(OWNER, database.name)


def make(bench: Bench, rows: int, one_in: int, *, is_indexed: bool = True) -> PostgreSQL:
    """A database on the benchmark's server, in which every so many reservations is due."""
    assert isinstance(bench.empty, PostgreSQL)
    shop = bench.stack.enter_context(bench.empty.copy())
    with connected(shop) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        connection.execute(_TABLES.format(rows=rows, one_in=one_in, skus=SKUS))
        if is_indexed:
            connection.execute("CREATE INDEX ON reservations (status, created_at)")
        connection.execute("VACUUM (FREEZE, ANALYZE) reservations, stock")
    return shop


def scan_by_hand(shop: PostgreSQL, ours: PostgreSQL) -> None:
    """One query, and one COPY into the product's own table of findings, with its indexes."""
    now = timezone.now()
    with connected(shop) as theirs, connected(ours) as own:
        rows = theirs.execute(
            "SELECT id, json_build_object('id', id, 'created_at', created_at::text, 'sku', sku,"
            f" 'quantity', quantity)::text, (created_at + %s)::text {_DUE}",
            [AFTER, now - AFTER],
        ).fetchall()
        same = (1, RULE, "by hand", now.isoformat(), "open", "f", "", "", "", "")
        with own.cursor().copy(
            "COPY sources_finding (key, ref, packed, due_at, workspace_id, rule, digest, found_at,"
            " status, needs_approval, currency, payment, payment_note, approved_by) FROM STDIN"
        ) as copy:
            for pk, packed, due_at in rows:
                copy.write_row((pk, pk, packed, due_at, *same))


def repair_by_hand(shop: PostgreSQL) -> None:
    """Lock, test again and repair each row in a transaction. It keeps no record of what it did."""
    cutoff = timezone.now() - AFTER
    with connected(shop) as theirs:
        for (pk,) in theirs.execute(f"SELECT id {_DUE} ORDER BY id", [cutoff]).fetchall():
            with theirs.transaction():
                locking = f"SELECT quantity, sku {_DUE} AND id = %s FOR UPDATE"
                if row := theirs.execute(locking, [cutoff, pk]).fetchone():
                    theirs.execute(
                        "UPDATE reservations SET status = 'released' WHERE id = %s", [pk]
                    )
                    theirs.execute("UPDATE stock SET reserved = reserved - %s WHERE sku = %s", row)

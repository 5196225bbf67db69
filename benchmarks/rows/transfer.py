"""Import and export as real commands, at two sizes that are ten times apart."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.frame.bench import Bench, Figures, require, row
from benchmarks.frame.databases import Database
from benchmarks.frame.processes import manage

AT = "2026-05-04T17:00:00Z"
TYPES = ("stock", "voucher", "cart", "order", "grant")
SMALL, LARGE = "a tenth", "all"
STEPS = ("JSON Lines in", "JSON Lines out", "CSV out", "CSV in")


def _shop(size: int) -> Iterator[dict[str, Any]]:
    for n in range(size):
        line, gift = {"sku": f"S{n}", "quantity": 2}, {"sku": "GIFT", "quantity": 1}
        paid = {"ref": f"p{n}", "status": "succeeded", "amount": "20.00", "at": AT}
        terms = {"terms": "pay_now", "currency": "EUR", "total": "59.00", "created_at": AT}
        records: tuple[dict[str, Any], ...] = (
            {"sku": f"S{n}", "on_hand": 10},
            {"sku": "GIFT", "code": f"V{n}"},
            {"ref": f"c{n}", "status": "open", "expires_at": AT, "items": [line, gift]},
            {"ref": f"o{n}", "status": "pending", **terms, "lines": [line], "payments": [paid]},
            {"ref": f"g{n}", "status": "active", "holder": "Ada", "valid_until": AT},
        )
        for name, record in zip(TYPES, records, strict=True):
            yield {"type": name, "workspace": f"shop-{n % 2}", **record}


def _round_trip(empty: Database, size: int, database: Database) -> Figures:
    """JSON Lines go in, CSV comes out and goes into another database, and the two must agree."""
    with tempfile.TemporaryDirectory() as folder, empty.copy() as other:
        source, sheets = Path(folder, "shop.jsonl"), [Path(folder, name) for name in TYPES]
        source.write_text("".join(json.dumps(record) + "\n" for record in _shop(size)))
        loaded = manage(database.env(), "import_records", source)
        dumped = manage(database.env(), "export_records")
        tables = [
            manage(database.env(), "export_records", "--format=csv", "--type", t) for t in TYPES
        ]
        for sheet, table in zip(sheets, tables, strict=True):
            sheet.write_text(table.output)
        reloaded = manage(other.env(), "import_records", *sheets, "--type", ",".join(TYPES))
        require(dumped.output.count("\n") >= size * len(TYPES), "The export is short of records.")
        require(manage(other.env(), "export_records").output == dumped.output, "CSV changed them.")
    figures = {}
    for step, commands in zip(STEPS, ([loaded], [dumped], tables, [reloaded]), strict=True):
        figures[f"s {step}"] = sum(each.seconds for each in commands)
        figures[f"MB {step}"] = max(each.megabytes for each in commands)
    return figures


@row("transfer", "Import and export 50,000 records of five types, and a tenth as many")
def transfer(bench: Bench) -> None:
    size = bench.sized(1_000, least=2)
    median = bench.interleave(
        {
            name: (bench.empty, partial(_round_trip, bench.empty, size * times))
            for name, times in ((SMALL, 1), (LARGE, 10))
        }
    )
    small, large = median[SMALL], median[LARGE]
    bench.notes.append("Times include starting each command.")
    for step in STEPS:
        seconds, memory = f"s {step}", f"MB {step}"
        bench.at_most(f"{step}: time for ten times as many", large[seconds] / small[seconds], 12)
        bench.at_most(f"{step}: memory for ten times as many", large[memory] / small[memory], 1.2)
        bench.at_most(f"{step}: peak memory", large[memory], 150, "MB")

"""Keep each row's latest results in a JSON file, and print them as Markdown tables."""

import json
import os
import platform
import sqlite3
import statistics
import subprocess
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import django

from benchmarks.frame.bench import Bench, Row
from tests.support.servers import postgres


def check(path: Path) -> None:
    """Raise now what `keep` would raise after the measuring."""
    path.write_text(json.dumps(_read(path), indent=2) + "\n")


def keep(path: Path, row: Row, bench: Bench) -> None:
    result: dict[str, Any] = {
        "title": row.title,
        "at": datetime.now(UTC).isoformat(timespec="seconds"),
        "scale": bench.scale,
        "rounds": bench.rounds,
        "hardware": _hardware(),
        "figures": {
            trial: {unit: _series(values) for unit, values in figures.items()}
            for trial, figures in bench.figures.items()
        },
        "targets": [asdict(target) for target in bench.targets],
        "notes": bench.notes,
    }
    path.write_text(json.dumps(_read(path) | {row.name: result}, indent=2) + "\n")
    for trial, figures in result["figures"].items():
        print(f"  {trial}: {_medians(figures)}")
    for note in bench.notes:
        print(f"  {note}")


def summary(path: Path, names: list[str]) -> str:
    results = {name: result for name, result in _read(path).items() if name in names}
    lines = ["", "| Row | Trial | Median (least to most) |", "|---|---|---|"]
    for name, result in results.items():
        for trial, figures in result["figures"].items():
            lines.append(f"| `{name}` | {trial} | {_medians(figures)} |")
    lines += ["", "| Row | What | Measured | Target | |", "|---|---|---|---|---|"]
    for name, result in results.items():
        for target in result["targets"]:
            unit = "\N{MULTIPLICATION SIGN}" if target["unit"] == "x" else f" {target['unit']}"
            lines.append(
                f"| `{name}` | {target['what']} | {_number(target['measured'])}{unit} "
                f"| {target['bound']} {target['limit']:,g}{unit} "
                f"| {'met' if target['met'] else '**missed**'} |"
            )
    for result in list(results.values())[:1]:
        lines += ["", ", ".join(result["hardware"]) + "."]
        lines.append(f"Scale {result['scale']:g}, rounds {result['rounds']}. Kept in {path}.")
    return "\n".join(lines)


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text())) if path.exists() else {}


def _series(values: list[float]) -> dict[str, Any]:
    median = statistics.median(values)
    return {"median": median, "least": min(values), "most": max(values), "rounds": values}


def _medians(figures: dict[str, Any]) -> str:
    return "; ".join(
        f"{_number(each['median'])} {unit}"
        + f" ({_number(each['least'])} to {_number(each['most'])})" * (each["least"] < each["most"])
        for unit, each in figures.items()
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _hardware() -> list[str]:
    processor = platform.machine()
    with suppress(OSError, IndexError):
        described = Path("/proc/cpuinfo").read_text()
        processor = described.split("model name")[1].splitlines()[0].strip("\t :")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    parts = [
        f"{os.cpu_count()} cores of {processor}",
        f"{memory / 2**30:.0f} GB",
        platform.system(),
        f"Python {platform.python_version()}",
        f"Django {django.__version__}",
        f"SQLite {sqlite3.sqlite_version}",
    ]
    if folder := postgres.binaries():
        told = subprocess.check_output([folder / "postgres", "--version"], text=True)
        parts.append(f"PostgreSQL {told.split()[2]}")
    return parts

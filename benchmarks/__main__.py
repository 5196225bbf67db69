"""Measure the chosen rows. Exits 1 if one could not be measured; a missed target is only shown."""

import multiprocessing
import os
import pkgutil
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, redirect_stderr, suppress
from importlib import import_module
from pathlib import Path

import django

from benchmarks import rows
from benchmarks.frame import report
from benchmarks.frame.bench import ROWS, Bench, Row
from benchmarks.frame.databases import Database, PostgreSQL, SQLite
from benchmarks.frame.profile import Profile
from sweepconsole import service_settings
from sweeps.startup import exempt_from_gc
from tests.support.servers import postgres

THE_USERS = ("DATABASE_", "SWEEPCONSOLE_", "DJANGO_", "EMAIL_", "ALERT_", "HEARTBEAT_")
CLEARING_SECONDS = 30


def load_product(home: Path) -> None:
    """With its defaults, and never the user's real database or services."""
    for name in list(os.environ):
        if name.startswith((*THE_USERS, *service_settings.PREFIXES)):
            del os.environ[name]
    os.environ.update(DJANGO_SETTINGS_MODULE="sweepconsole.settings", SWEEPCONSOLE_HOME=str(home))
    # As in a worker: loaded once, and logging to somewhere other than the report.
    with exempt_from_gc(), redirect_stderr((home / "log").open("w")):
        django.setup()
        import_module("sweeps.engine.preflight").migrations_on_disk()
    for module in pkgutil.iter_modules(rows.__path__):
        import_module(f"{rows.__name__}.{module.name}")


def parse() -> Namespace:
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"Default: all of {', '.join(ROWS)}.")
    add("--scale", type=float, default=1, help="The share of the full size, such as 0.01.")
    add("--rounds", type=int, default=3, help="Default: %(default)s.")
    add("--output", type=Path, default=Path(__file__).with_name("results.json"), metavar="FILE")
    add("--profile", action="store_true", help="Also show where each drain's time goes.")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"Unknown row {unknown[0]!r}. Choose from {', '.join(ROWS)}.")
    if not (0 < options.scale < float("inf") and options.rounds > 0):
        parser.error("--scale and --rounds must be above 0.")
    try:
        report.check(options.output)
    except (OSError, ValueError, TypeError) as error:
        parser.error(f"Results cannot be kept in {options.output}: {error}")
    options.rows = [ROWS[name] for name in options.rows or ROWS]
    if not postgres.binaries() and not all(row.sqlite for row in options.rows):
        parser.error("These rows need PostgreSQL, and no initdb was found.")
    return options


def measure(row: Row, empty: Database, options: Namespace) -> None:
    with suppress(KeyboardInterrupt):  # The parent hears it too, and says so.
        with ExitStack() as stack:
            bench = Bench(empty, options.scale, options.rounds, stack)
            row.measure(bench)
        report.keep(options.output, row, bench)


def main(home: Path, stack: ExitStack) -> int:
    load_product(home)
    options = parse()
    Profile.is_wanted = options.profile
    empty: dict[bool, Database] = {}
    broken = []
    for row in options.rows:
        if row.sqlite not in empty:
            server = None if row.sqlite else stack.enter_context(postgres.Server(""))
            empty[row.sqlite] = PostgreSQL(home, server) if server else SQLite(home)
            empty[row.sqlite].migrate()
        scaled = "" if options.scale == 1 else f", at {options.scale:g} of that size"
        print(f"\n{row.name}: {row.title}{scaled}", flush=True)
        # A process each, since the engine keeps statements that it compiled for one database.
        child = multiprocessing.get_context("fork").Process(
            target=measure, args=(row, empty[row.sqlite], options)
        )
        child.start()
        try:
            child.join()
        except KeyboardInterrupt:
            child.join(CLEARING_SECONDS)  # It has processes of its own to stop.
            print(
                f"\nStopped. The rows before {row.name} are in {options.output}.", file=sys.stderr
            )
            return 130
        if child.exitcode:
            broken.append(row.name)
    print(report.summary(options.output, [r.name for r in options.rows if r.name not in broken]))
    if broken:
        print(f"Could not measure {', '.join(broken)}.", file=sys.stderr)
    return int(bool(broken))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="sweepconsole-bench-") as folder, ExitStack() as stack:
        sys.exit(main(Path(folder), stack))

"""Declare a row, give it data, measure in interleaved rounds, and hold it to its targets.

@row("grants", "Expire 20,000 grants")
def grants(bench: Bench) -> None:
    data = bench.database(lambda: fill(Grant, bench.sized(20_000), ...))
    median = bench.interleave({"product": (data, sweep), "loop": (data, loop)})
    bench.at_least("speed against the loop", median["loop"]["s"] / median["product"]["s"], 15)
"""

import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field

from benchmarks.frame.databases import Database

Figures = Mapping[str, float]  # By unit, such as "s", "MB" or "records/s".
Trial = Callable[[Database], Figures]


class Invalid(Exception):
    """The work was not done as it should be, so its speed means nothing."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Invalid(otherwise)


@dataclass(frozen=True)
class Target:
    what: str
    measured: float
    bound: str
    limit: float
    unit: str
    met: bool


@dataclass
class Bench:
    empty: Database
    scale: float
    rounds: int
    stack: ExitStack  # Closed when the row ends.
    figures: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    targets: list[Target] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # Printed and kept with the figures.

    def sized(self, full: int, least: int = 1) -> int:
        return max(round(full * self.scale), least)

    def database(self, seed: Callable[[], object]) -> Database:
        """A migrated database that `seed` has filled, with fresh statistics."""
        database = self.stack.enter_context(self.empty.copy())
        with database.seeding():
            seed()
        return database

    def interleave(
        self, trials: Mapping[str, tuple[Database, Trial]], *, copy: bool = True
    ) -> dict[str, Figures]:
        """Run every trial once a round, and return the medians of what each reports.

        A trial gets its own copy of its database, unless it only reads, and Django is connected
        to that as the plain role. Each round starts with another trial.
        """
        names = list(trials)
        self.figures |= {name: defaultdict(list) for name in names}
        for number in range(self.rounds):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                database, trial = trials[name]
                with ExitStack() as stack:
                    if copy:
                        database = stack.enter_context(database.copy())
                    stack.enter_context(database.connected())
                    for unit, value in trial(database).items():
                        self.figures[name][unit].append(value)
        return {
            name: {unit: statistics.median(values) for unit, values in self.figures[name].items()}
            for name in names
        }

    def at_most(self, what: str, measured: float, limit: float, unit: str = "x") -> None:
        self.targets.append(Target(what, measured, "at most", limit, unit, measured <= limit))

    def at_least(self, what: str, measured: float, limit: float, unit: str = "x") -> None:
        self.targets.append(Target(what, measured, "at least", limit, unit, measured >= limit))


Measure = Callable[[Bench], None]


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    sqlite: bool
    measure: Measure


ROWS: dict[str, Row] = {}


def row(name: str, title: str, *, sqlite: bool = False) -> Callable[[Measure], Measure]:
    def declare(measure: Measure) -> Measure:
        ROWS[name] = Row(name, title, sqlite, measure)
        return measure

    return declare

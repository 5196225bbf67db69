"""What the rounds did, whether that was enough to prove anything, and what was violated."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.chaos import checker, storm
from tests.chaos.world import World

WORK = checker.read(Path(__file__).with_name("work.sql"))
EFFECTS = (
    "deliveries",
    "voids",
    "charges",
    "invoices",
    "refunds",
    "bounces",
    "returns",
    "disputes",
    "amendments",
    "vouchers",
    "releases",
    "webhooks",
)
FAULTS_PER_EFFECT = 25  # At most, for each kind of effect.
FAULTS_PER_HIT = 4
FAULTS_TO_SEE_AN_OUTAGE = 100  # With fewer, each outage may fall between two health checks.
EXAMPLES = 5


def work(connection):
    return {each.name: connection.execute(each.sql).fetchone()[0] for each in WORK}


def open_exceptions(connection):
    """By kind, and whether a poisoned row or drifted counter is behind them."""
    query = """
        SELECT kind || CASE WHEN record_ref ~ '^(poison|drift)-' THEN ', planted' ELSE '' END
        FROM sweeps_sweepexception WHERE closed_at IS NULL AND severity <> 'info'
    """
    return Counter(kind for [kind] in connection.execute(query))


@dataclass(frozen=True)
class Outcome:
    world: World
    dealt: list
    hits: int
    seconds: tuple  # Of faults, and then of settling.
    violations: dict
    work: dict
    exceptions: Counter

    @property
    def shortfalls(self):
        """Why a round with no violation would still prove nothing."""
        plan, faults = self.world.plan, len(self.dealt)
        few = [name for name in EFFECTS if self.work[name] < max(faults // FAULTS_PER_EFFECT, 1)]
        found = [f"Too few {name}: {self.work[name]}." for name in few]
        if self.hits < faults // FAULTS_PER_HIT:
            found.append(f"Only {self.hits} of {faults} faults struck a run.")
        if plan.blackout and not self.work["late"]:
            found.append("The health route was never seen to say “late”.")
        if faults >= FAULTS_TO_SEE_AN_OUTAGE and not self.work["outage"]:
            found.append("The health route was never seen to say “database unavailable”.")
        return found

    @property
    def passed(self):
        return not (self.violations or self.shortfalls)


def summary(outcomes):
    plan, kinds = outcomes[0].world.plan, [*storm.KINDS, storm.BLACKOUT]
    opened = sorted({kind for each in outcomes for kind in each.exceptions})

    def row(label, count):
        counts = [count(each) for each in outcomes]
        totals = [sum(counts)] if len(counts) > 1 else []
        return f"{label:44}" + "".join(f"{n:>11,}" for n in counts + totals)

    names = [each.world.plan.name for each in outcomes] + ["all"] * (len(outcomes) > 1)
    title = f"Seed {plan.seed}{', hurried' * plan.hurried}"
    title += f", without {plan.without}" if plan.without else ""
    lines = [
        f"{title:44}" + "".join(f"{name:>11}" for name in names),
        row("Faults", lambda each: len(each.dealt)),
        *(row(f"  {kind}", lambda each, kind=kind: each.dealt.count(kind)) for kind in kinds),
        row("Faults that struck a run under way", lambda each: each.hits),
        "Work",
        *(row(f"  {w.promise}", lambda each, w=w: each.work[w.name]) for w in WORK),
        row("Open exceptions", lambda each: each.exceptions.total()),
        *(row(f"  {kind}", lambda each, kind=kind: each.exceptions[kind]) for kind in opened),
        row(f"Violations, by {len(checker.CHECKS)} checks", lambda each: len(each.violations)),
        "",
    ]
    return "\n".join(lines + [line for each in outcomes for line in _verdict(each)])


def _verdict(outcome):
    name = outcome.world.plan.name
    yield "{}: {:.0f} s of faults, {:.0f} s to settle. {}".format(
        name, *outcome.seconds, "Passed." if outcome.passed else "FAILED."
    )
    for check, rows in outcome.violations.items():
        yield f"  VIOLATED {check.name}, {len(rows)} times: {check.promise}"
        yield from (f"    {', '.join(map(str, row))}" for row in rows[:EXAMPLES])
    yield from (f"  TOO LITTLE: {each}" for each in outcome.shortfalls)

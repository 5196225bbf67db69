"""Word the overview's headline for an outage, a brake, or open exceptions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sweeps.models import SweepException
from sweeps.status.cause_summaries import CauseSummary, Figures
from sweeps.tenancy.access import Access
from sweeps.text import money
from sweeps.text.wording import counted


@dataclass(frozen=True)
class Verdict:
    tone: str
    sentence: str
    service: str = ""  # The unavailable service, if the verdict is about an outage.


def of_outage(service: str, waiting: Figures) -> Verdict:
    if not waiting.count:
        return Verdict("bad", f"{service} is unavailable.", service)
    records = f"{'at least ' * waiting.is_partial}{counted(waiting.count, 'record')}"
    verb = "is" if waiting.count == 1 else "are"
    sentence = f"{service} is unavailable, and {records}{_worth(waiting.stakes)} {verb} waiting"
    return Verdict("bad", f"{sentence} for it.", service)


def of_brakes(access: Access) -> list[Verdict]:
    """One verdict per braked pass. A snoozed brake counts too, as its pass is still stopped."""
    brakes = access.visible(SweepException.objects.open().filter(kind=SweepException.BRAKE_HELD))
    held: Counter[str] = Counter()
    for pass_name, count in brakes.values_list("pass_name", "payload__held"):
        held[pass_name.partition(".")[2].replace("_", " ")] += count
    return [
        Verdict(
            "bad",
            f"The brake has stopped “{name}” and holds {counted(count, 'record')}, as abnormally "
            "much is due.",
        )
        for name, count in sorted(held.items())
    ]


def of_exceptions(counts: Counter[str], summaries: Sequence[CauseSummary]) -> Verdict:
    count = counts.total()
    needs = f"{counted(count, 'exception')} {'needs' if count == 1 else 'need'} a look"
    worst = max(summaries, key=lambda each: counts[each.cause.fingerprint], default=None)
    if count > 1 and worst and counts[worst.cause.fingerprint] > count / 2:
        share = "all" if len(counts) == 1 else "most"
        cause = worst.title.lower().replace(": ", " in ")
        return Verdict("warn", f"{needs}, {share} with one cause: {cause}.")
    return Verdict("warn", f"{needs}.")


def _worth(stakes: Counter[str]) -> str:
    amounts = money.display_each(stakes)
    if len(amounts) > 2:
        return f" in {len(amounts)} currencies"
    return f" worth {' and '.join(amounts)}" if amounts else ""

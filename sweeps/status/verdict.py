"""The sentences that the overview opens with: what is stopped, or else the worst that is true."""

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
    service: str = ""  # The one that is down, if that is the verdict.


def of_outage(service: str, waiting: Figures) -> Verdict:
    records = f"{'at least ' * waiting.is_partial}{counted(waiting.count, 'record')}"
    wait = "is" if waiting.count == 1 else "are"
    return Verdict(
        "bad",
        f"{service} is unavailable, and {records}{_worth(waiting.stakes)} {wait} waiting for it.",
        service,
    )


def of_brakes(access: Access) -> list[Verdict]:
    """A snooze hides an exception, but the pass is no less stopped."""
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


def of_exceptions(shares: Counter[str], summaries: Sequence[CauseSummary]) -> Verdict:
    count = shares.total()
    needs = f"{counted(count, 'exception')} {'needs' if count == 1 else 'need'} a look"
    worst = max(summaries, key=lambda each: shares[each.cause.fingerprint], default=None)
    if count > 1 and worst and shares[worst.cause.fingerprint] > count / 2:
        share = "all" if len(shares) == 1 else "most"
        return Verdict(
            "warn", f"{needs}, {share} with one cause: {worst.title.lower().replace(': ', ' in ')}."
        )
    return Verdict("warn", f"{needs}.")


def _worth(stakes: Counter[str]) -> str:
    amounts = money.display_each(stakes)
    if len(amounts) > 2:
        return f" in {len(amounts)} currencies"
    return f" worth {' and '.join(amounts)}" if amounts else ""

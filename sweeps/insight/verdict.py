"""The one sentence that the overview opens with: the worst thing that is true."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sweeps import money
from sweeps.insight.troubles import Figures, Trouble
from sweeps.models import SweepException
from sweeps.text import counted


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


def of_brakes(troubles: Sequence[Trouble]) -> Verdict | None:
    for trouble in troubles:
        if trouble.cause.kind == SweepException.BRAKE_HELD:
            return Verdict("bad", f"{trouble.cause.title}, as abnormally much is due.")
    return None


def of_exceptions(shares: Counter[str], troubles: Sequence[Trouble]) -> Verdict:
    count = shares.total()
    needs = f"{counted(count, 'exception')} {'needs' if count == 1 else 'need'} a look"
    worst = max(troubles, key=lambda each: shares[each.cause.fingerprint], default=None)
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

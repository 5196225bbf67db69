"""Group a run's pass results by phase, and sum their counts."""

from collections.abc import Iterable
from dataclasses import dataclass

from sweeps.declare.passes import Sweep
from sweeps.models import PassResult

_Status = PassResult.Status
_WORST_FIRST = (_Status.FAILED, _Status.BRAKED, _Status.SKIPPED, _Status.OK)


@dataclass(frozen=True)
class Phase:
    name: str
    results: list[PassResult]

    @property
    def status(self) -> str:
        statuses = [result.status for result in self.results]
        return next((each for each in _WORST_FIRST if each in statuses), statuses[0])

    @property
    def counts(self) -> dict[str, int]:
        return PassResult.totals(self.results)


def phases(sweep: Sweep, results: Iterable[PassResult]) -> list[Phase]:
    """The phases in run order. Passes with no phase share one whose name is empty."""
    names = {pass_.full_name: pass_.phase for pass_ in sweep.passes}
    found: dict[str, Phase] = {}
    for result in results:
        name = names.get(result.pass_name, "")
        found.setdefault(name, Phase(name, [])).results.append(result)
    return list(found.values())

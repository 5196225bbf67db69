"""Whether something keeps a pass from acting: a pause, observing, its brake or an outage."""

from dataclasses import dataclass

from sweeps.declare.passes import Pass
from sweeps.models import Breaker, LaneBreaker, PassResult
from sweeps.scheduling.settings import CurrentSettings


def reason(pass_: Pass, settings: CurrentSettings) -> str:
    """Says that the pass "is paused", "is observing" or "is braked". Empty if it is none."""
    halt = settings.halt(pass_)
    if halt in (PassResult.Status.PAUSED, PassResult.Status.OBSERVING):
        return f"is {halt}"
    return "is braked" if latest_result(pass_).status == PassResult.Status.BRAKED else ""


@dataclass(frozen=True)
class Outage:
    """Where a service is down: everywhere, or in these workspaces. False if it is nowhere."""

    is_everywhere: bool
    workspace_ids: set[int | None]

    def __bool__(self) -> bool:
        return self.is_everywhere or bool(self.workspace_ids)

    def __contains__(self, workspace_id: int | None) -> bool:
        return self.is_everywhere or workspace_id in self.workspace_ids


def outage(service: str) -> Outage:
    lanes = LaneBreaker.objects.filter(service=service, parent="", is_open=True)
    is_everywhere = Breaker.objects.filter(service=service, is_open=True).exists()
    return Outage(is_everywhere, set(lanes.values_list("workspace", flat=True)))


def latest_result(pass_: Pass) -> PassResult:
    results = PassResult.objects.filter(pass_name=pass_.full_name, run__whole=True)
    return results.order_by("-id").first() or PassResult()

"""Whether something keeps a pass from acting: a pause, observing, its brake or an outage."""

from sweeps.declare.passes import Pass
from sweeps.models import Breaker, PassResult
from sweeps.scheduling.settings import CurrentSettings


def reason(pass_: Pass, settings: CurrentSettings) -> str:
    """Says that the pass "is paused", "is observing" or "is braked". Empty if it is none."""
    halt = settings.halt(pass_)
    if halt in (PassResult.Status.PAUSED, PassResult.Status.OBSERVING):
        return f"is {halt}"
    return "is braked" if latest_result(pass_).status == PassResult.Status.BRAKED else ""


def is_service_down(pass_: Pass) -> bool:
    """Whether the breaker of the pass's service is open."""
    return Breaker.objects.filter(service=pass_.service.name, is_open=True).exists()


def latest_result(pass_: Pass) -> PassResult:
    results = PassResult.objects.filter(pass_name=pass_.full_name, run__whole=True)
    return results.order_by("-id").first() or PassResult()

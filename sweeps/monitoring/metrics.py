"""Prometheus metrics. The web process serves them, so they stay correct if the runner dies.

Labels hold only names from the code: no workspace, and nothing that a user wrote.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists, OuterRef, Sum
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from sweeps.db import scope
from sweeps.declare.passes import Pass, all_passes
from sweeps.models import Cause, Connection, LaneBreaker, PassTotal, Runner
from sweeps.monitoring import backlogs
from sweeps.monitoring.alerts import sending as alerts
from sweeps.status import health

_BY_PASS = ["sweep", "pass"]


@dataclass(eq=False)
class Metrics(Collector):
    now: datetime

    def collect(self) -> Iterator[Metric]:
        with scope.all_workspaces():
            families = [*self._health(), *_totals(), *_exceptions(), *self._backlogs()]
            families.append(_connections())
        return iter(families)

    def _health(self) -> Iterator[Metric]:
        alarming = _gauge("sweep_alarming", "1 if not running, or a pass keeps failing.", ["sweep"])
        state = _gauge("pass_state", "1 for the pass's current state.", [*_BY_PASS, "state"])
        for sweep in (sweeps := health.check(self.now)):
            alarming.add_metric([sweep.sweep.name], sweep.alarming)
            for each in sweep.passes:
                state.add_metric([*_labels(each.pass_), each.state.value], 1)
        up = _gauge("service_up", "0 while the service's breaker is open.", ["service"])
        down = health.services_down() | ({alerts.SERVICE.name} if alerts.is_down() else set())
        calling = {each.service for each in all_passes() if each.kind == "remote"}
        calling |= {
            each.refresh.service for each in all_passes() if each.refresh and each.refresh.service
        }
        unshared = {each.name for each in calling if not each.is_shared}
        down |= unshared & {
            name for sweep in sweeps if sweep.sweep.workspace for name in sweep.outages
        }
        for name in sorted({service.name for service in calling if service.configured()}):
            up.add_metric([name], name not in down)
        runners = _gauge("runners", "Runners whose cluster is completing tasks.", [])
        runners.add_metric([], Runner.objects.alive(self.now).count())
        yield from (alarming, state, up, runners)

    def _backlogs(self) -> Iterator[Metric]:
        due = _gauge("pass_backlog", "Records that are due, outside observing workspaces.")
        age = _gauge("pass_oldest_age_seconds", "How long the oldest record has been due.")
        late = _gauge("pass_stranded", "Records due for longer than the pass allows.")
        found = backlogs.current(self.now)
        for pass_ in all_passes():
            if backlog := found.get(pass_.full_name):
                waited = self.now - (backlog.oldest_due_at or self.now)
                due.add_metric(_labels(pass_), backlog.due)
                age.add_metric(_labels(pass_), waited.total_seconds())
                late.add_metric(_labels(pass_), backlog.stranded)
        yield from (due, age, late)


def _connections() -> Metric:
    meaning = "Workspaces' own connections, by whether their breaker is open."
    family = _gauge("connections", meaning, ["service", "state"])
    is_down = Exists(LaneBreaker.objects.filter(connection=OuterRef("pk"), is_open=True))
    counts = Counter(Connection.objects.usable().values_list("service", is_down))
    for name in sorted(
        {each.service.name for each in all_passes() if each.service.has_connections}
    ):
        family.add_metric([name, "up"], counts[name, False])
        family.add_metric([name, "down"], counts[name, True])
    return family


def _totals() -> Iterator[Metric]:
    success = _gauge("pass_last_success_timestamp_seconds", "When the pass last worked, or 0.")
    meaning = "Records by outcome, summed over runs."
    records = CounterMetricFamily("sweeps_pass_records", meaning, labels=[*_BY_PASS, "outcome"])
    totals = PassTotal.objects.in_bulk()
    for pass_ in all_passes():
        total = totals.get(pass_.full_name, PassTotal())
        timestamp = total.succeeded_at.timestamp() if total.succeeded_at else 0
        success.add_metric(_labels(pass_), timestamp)
        for outcome in PassTotal.OUTCOMES:
            records.add_metric([*_labels(pass_), outcome], getattr(total, outcome))
    yield from (success, records)


def _exceptions() -> Iterator[Metric]:
    causes = Cause.objects.filter(open_count__gt=0).values_list("kind", "severity", "pass_name")
    of_kind, of_pass = Counter[tuple[str, str]](), Counter[str]()
    for kind, severity, pass_name, count in causes.annotate(Sum("open_count")):
        of_kind[kind, severity] += count
        of_pass[pass_name] += count
    by_kind = _gauge("open_exceptions", "Open exceptions, snoozed or not.", ["kind", "severity"])
    for labels, count in of_kind.items():
        by_kind.add_metric(labels, count)
    by_pass = _gauge("pass_open_exceptions", "Open exceptions that the pass opened.")
    for pass_ in all_passes():
        by_pass.add_metric(_labels(pass_), of_pass[pass_.full_name])
    yield from (by_kind, by_pass)


def _gauge(name: str, meaning: str, labels: list[str] = _BY_PASS) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"sweeps_{name}", meaning, labels=labels)


def _labels(pass_: Pass) -> list[str]:
    return [pass_.sweep.name, pass_.name]

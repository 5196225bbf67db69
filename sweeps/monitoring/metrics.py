"""Prometheus metrics. The web process computes them, so they stay correct if the runner dies.

Labels hold only names from the code: no workspace, and nothing that a user wrote.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import QuerySet, Sum
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from sweeps.db import scope
from sweeps.declare.passes import Pass, all_passes
from sweeps.engine import selection
from sweeps.models import Cause, PassTotal, Runner
from sweeps.scheduling.settings import CurrentSettings
from sweeps.status import health, stranded

_BY_PASS = ["sweep", "pass"]


@dataclass(eq=False)
class Metrics(Collector):
    now: datetime

    def collect(self) -> Iterator[Metric]:
        with scope.all_workspaces():
            families = [*self._health(), *self._backlogs(), *_totals(), *_exceptions()]
        return iter(families)

    def _health(self) -> Iterator[Metric]:
        alarming = _gauge("sweep_alarming", "1 if not running, or a pass keeps failing.", ["sweep"])
        state = _gauge("pass_state", "1 for the pass's current state.", [*_BY_PASS, "state"])
        for sweep in health.check(self.now):
            alarming.add_metric([sweep.sweep.name], sweep.alarming)
            for each in sweep.passes:
                state.add_metric([*_labels(each.pass_), each.state.value], 1)
        up = _gauge("service_up", "0 while the service's breaker is open.", ["service"])
        down = health.services_down()
        calling = (each.service for each in all_passes() if each.kind == "remote")
        for name in sorted({service.name for service in calling if service.configured()}):
            up.add_metric([name], name not in down)
        runners = _gauge("runners", "Runners whose cluster is completing tasks.", [])
        runners.add_metric([], Runner.objects.alive(self.now).count())
        yield from (alarming, state, up, runners)

    def _backlogs(self) -> Iterator[Metric]:
        due = _gauge("pass_backlog", "Records that are due, outside observing workspaces.")
        age = _gauge("pass_oldest_age_seconds", "How long the oldest record has been due.")
        late = _gauge("pass_stranded", "Records due for longer than the pass allows.")
        settings = CurrentSettings()
        for pass_ in all_passes():
            if stranded.is_uncounted(pass_):
                continue  # Its rule may scan a table, and its matches show as open exceptions.
            try:
                with scope.savepoint():
                    values = self._backlog(pass_, settings)
            except Exception:  # noqa: BLE001  `pass_state` shows it; do the other passes.
                continue
            for family, value in zip((due, age, late), values, strict=True):
                family.add_metric(_labels(pass_), value)
        yield from (due, age, late)

    def _backlog(self, pass_: Pass, settings: CurrentSettings) -> tuple[int, float, int]:
        context = settings.context(pass_, self.now)
        if not pass_.due.may_match(context):
            return 0, 0, 0

        def live(records: QuerySet[Any]) -> list[selection.Backlog]:
            backlogs = selection.backlogs(pass_, records)
            return [each for pk, each in backlogs.items() if pk not in settings.observing]

        due = live(selection.pending(pass_, context))
        late = live(stranded.stranded(pass_, context)) if due else []
        oldest = min((each.oldest for each in due if each.oldest), default=None)
        since = pass_.due.since(oldest, context) or self.now
        age = (self.now - since).total_seconds()
        return sum(each.count for each in due), age, sum(each.count for each in late)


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
    causes = Cause.objects.filter(open_count__gt=0)
    by_kind = _gauge("open_exceptions", "Open exceptions, snoozed or not.", ["kind", "severity"])
    for kind, severity, count in causes.values_list("kind", "severity").annotate(Sum("open_count")):
        by_kind.add_metric([kind, severity], count)
    by_pass = _gauge("pass_open_exceptions", "Open exceptions that the pass opened.")
    counts = dict(causes.values_list("pass_name").annotate(Sum("open_count")))
    for pass_ in all_passes():
        by_pass.add_metric(_labels(pass_), counts.get(pass_.full_name, 0))
    yield from (by_kind, by_pass)


def _gauge(name: str, meaning: str, labels: list[str] = _BY_PASS) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"sweeps_{name}", meaning, labels=labels)


def _labels(pass_: Pass) -> list[str]:
    return [pass_.sweep.name, pass_.name]

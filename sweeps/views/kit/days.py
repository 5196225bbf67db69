"""Filter a list by date. Each row's date is taken in its own workspace's time zone."""

from collections.abc import Mapping
from datetime import date
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.db.models import Q

from sweeps.text.times import parse_time
from sweeps.views.kit.console import Console
from sweeps.views.kit.forms import FilterForm


class DaysFilter(FilterForm):
    since = forms.DateField(required=False, input_formats=["%Y-%m-%d"], label="From")
    until = forms.DateField(required=False, input_formats=["%Y-%m-%d"], label="To")

    def __init__(self, console: Console, query: Mapping[str, Any]) -> None:
        super().__init__(query)
        self.console = console

    @cached_property
    def zones(self) -> list[str]:
        if workspace := self.console.workspace:
            return [workspace.time_zone]
        workspaces = self.console.access.workspaces().order_by("time_zone")
        return list(workspaces.values_list("time_zone", flat=True).distinct()) or ["UTC"]

    def date_range(self, field: str) -> Q:
        """Match `since` to `until`, inclusive. Rows with no workspace use UTC."""
        chosen = self.chosen()
        since, until = chosen.get("since"), chosen.get("until")
        if not (since or until):
            return Q()
        found = Q(workspace=None) & _between(field, since, until, "UTC")
        for zone in self.zones:
            workspaces = self.console.access.workspaces().filter(time_zone=zone)
            found |= Q(workspace__in=workspaces) & _between(field, since, until, zone)
        # Outer bounds from the earliest and the latest time zone let the database use an index.
        earliest = _between(field, since, None, "Etc/GMT-14")
        return earliest & _between(field, None, until, "Etc/GMT+12") & found


def _between(field: str, since: date | None, until: date | None, zone: str) -> Q:
    bounds = {}
    if since:
        bounds[f"{field}__gte"] = parse_time(since.isoformat(), ZoneInfo(zone))
    if until:
        bounds[f"{field}__lt"] = parse_time(until.isoformat(), ZoneInfo(zone), is_deadline=True)
    return Q(**bounds)

"""The exception list's filter. The list and bulk actions share it, so they cannot disagree."""

from functools import cached_property
from typing import Any

from django import forms
from django.http import QueryDict

from sweeps.db.sql import containing
from sweeps.models import Severity, SweepException
from sweeps.models.exceptions import SweepExceptionQuerySet
from sweeps.views.kit.console import Console
from sweeps.views.kit.forms import FilterForm, id_field
from sweeps.views.kit.matches import named


class _Form(FilterForm):
    group = forms.CharField(required=False, max_length=64)  # A cause's fingerprint.
    mine = forms.BooleanField(required=False)
    service = forms.CharField(required=False, max_length=200)  # Selects the records waiting for it.
    through = id_field()  # The newest id that the page showed. Later exceptions are left out.
    without = id_field()  # The id of a trial bulk action, whose records are left out.


class ExceptionFilter:
    def __init__(self, console: Console, query: QueryDict) -> None:
        self.console = console
        self.chosen: dict[str, Any] = _Form(query).chosen()

    @cached_property
    def tabs(self) -> dict[str, tuple[str, SweepExceptionQuerySet]]:
        console, chosen = self.console, self.chosen
        found = console.focus.visible(SweepException.objects.all())
        if text := chosen.get("q"):
            found = found.filter(
                containing("record_ref", text) | containing("message", text) | named("kind", text)
            )
        columns = {"cause": "cause", "group": "cause__fingerprint", "through": "pk__lte"}
        found = found.filter(**{columns[name]: chosen[name] for name in columns.keys() & chosen})
        if "mine" in chosen:
            found = found.owned_by(console.access.name)
        return {
            "open": ("Need a look", found.pressing(console.now)),
            "snoozed": ("Snoozed", found.open().filter(snoozed_until__gt=console.now)),
            "info": ("Informational", found.open().filter(severity=Severity.INFO)),
            "closed": ("Closed", found.filter(closed_at__isnull=False)),
        }

    @property
    def show(self) -> str:
        return str(self.chosen["show"]) if self.chosen.get("show") in self.tabs else "open"

    @property
    def exceptions(self) -> SweepExceptionQuerySet:
        return self.tabs[self.show][1]

    def as_query(self, **more: object) -> str:
        query = QueryDict(mutable=True)
        query.update({name: str(value) for name, value in (self.chosen | more).items() if value})
        query.pop("before", None)
        return query.urlencode()

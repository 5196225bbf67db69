"""The audit log's filter. The page and the CSV export share it, so they cannot disagree."""

from functools import cached_property
from typing import NamedTuple

from django import forms
from django.db.models import Q, QuerySet
from django.db.models.fields.json import KT
from django.shortcuts import get_object_or_404

from sweeps.db.sql import among, containing, equal_to
from sweeps.declare import parts
from sweeps.declare.context import SYSTEM
from sweeps.declare.registry import find_record_type, record_type
from sweeps.models import Event
from sweeps.text.wording import few
from sweeps.views.kit.days import DaysFilter
from sweeps.views.kit.forms import id_field
from sweeps.views.kit.matches import named


class Subject(NamedTuple):
    label: str
    key: str
    ref: str


class AuditFilter(DaysFilter):
    record = forms.CharField(required=False)  # "<type label>:<key>"
    kind = forms.CharField(required=False, max_length=200, label="Event")
    actor = forms.CharField(required=False, max_length=200, label="By whom")
    people = forms.BooleanField(required=False)
    run = id_field()

    def events(self) -> QuerySet[Event]:
        chosen = self.chosen()
        found = self.console.focus.visible(Event.objects.select_related("workspace"))
        found = found.filter(self.date_range("at"))
        if self.subjects:
            found = found.filter(self._timelines())
        elif text := chosen.get("q"):
            found = found.filter(containing("record_ref", text))
        if kind := chosen.get("kind"):
            # A person's action is shown by its button's label.
            clicked = Q(kind="operator.acted") & containing(KT("payload__action"), kind)
            found = found.filter(named("kind", kind) | clicked)
        if actor := chosen.get("actor"):
            found = found.filter(equal_to("actor", actor))
        if run := chosen.get("run"):
            found = found.filter(run=run)
        return found.exclude(actor=SYSTEM) if "people" in chosen else found

    @cached_property
    def subjects(self) -> list[Subject]:
        """The records whose timeline to show: those with exactly the typed reference, or `record`.

        A typed reference is searched for in the events, since events outlast their record.
        """
        chosen = self.chosen()
        if text := chosen.get("q"):
            events = self.console.focus.visible(Event.objects.filter(equal_to("record_ref", text)))
            rows = events.values_list("record_type", "record_id", "record_ref").distinct()
            return sorted(map(Subject._make, rows))
        return [self._linked(chosen["record"])] if "record" in chosen else []

    @property
    def subject_names(self) -> str:
        types = ((find_record_type(each.label), each) for each in self.subjects)
        return few([f"{type_.noun if type_ else each.label} {each.ref}" for type_, each in types])

    def _linked(self, record: str) -> Subject:
        label, _, key = record.partition(":")
        this = self.console.visible_record(label, key)
        type_ = record_type(this.model)
        found = get_object_or_404(type_.named(this))
        return Subject(type_.label, found.sweeps_key, found.sweeps_ref)

    def _timelines(self) -> Q:
        found = Q(pk__in=[])
        for label in {each.label for each in self.subjects}:
            keys = [each.key for each in self.subjects if each.label == label]
            found |= among("record_id", keys) & Q(record_type=label)
            if type_ := find_record_type(label):
                found |= parts.about(*parts.of(type_.records(keys)))
        return found

"""`Console`, which every view receives: who is signed in, and the figures in the page's frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeVar

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils import timezone

from sweeps.declare.context import Context
from sweeps.declare.passes import Pass, Sweep, catalog
from sweeps.declare.record_types import RecordType
from sweeps.declare.registry import find_record_type, registered
from sweeps.models import Endpoint, Run, Runner, SweepException, Workspace
from sweeps.models.exceptions import SweepExceptionQuerySet
from sweeps.problems import Problem
from sweeps.status import health, stranded
from sweeps.tenancy.access import Access
from sweeps.text.escaping import escaped
from sweeps.views.kit.forms import SNOOZES, FilterForm, NoteForm

M = TypeVar("M", bound=Model)

REJECTED_KEY = "sweeps_rejected"  # Both are session keys.
WORKSPACE_KEY = "sweeps_workspace"
MOST_CHOICES = 200


class Caution(str):
    """A button's message, shown as a warning: it worked, but may not have the intended effect."""


@dataclass
class Console:
    """One request's view of the installation. Each figure is read once, when first needed."""

    request: HttpRequest
    access: Access
    now: datetime = field(default_factory=timezone.now)
    snoozes = SNOOZES  # The choices of every Snooze and Pause button.

    @cached_property
    def workspace(self) -> Workspace | None:
        """The workspace chosen in the switcher, if the person may still see it."""
        slug = self.request.session.get(WORKSPACE_KEY)
        return self.access.workspaces().filter(slug=slug).first() if slug else None

    @property
    def focus(self) -> Access:
        """Access narrowed to the chosen workspace, for lists. A record's page uses `access`."""
        return replace(self.access, only=self.workspace.pk) if self.workspace else self.access

    def narrowed_to(self, slug: str) -> "Console":
        narrowed = replace(self)
        allowed = self.access.workspaces()
        narrowed.workspace = get_object_or_404(allowed, slug=escaped(slug)) if slug else None
        return narrowed

    @cached_property
    def filters(self) -> dict[str, Any]:
        """The valid, non-empty values of the query string."""
        return FilterForm(self.request.GET).chosen()

    @property
    def before(self) -> int | None:
        return self.filters.get("before")

    @cached_property
    def choices(self) -> list[Workspace]:
        return list(self.access.workspaces()[:MOST_CHOICES])

    @property
    def has_more_choices(self) -> bool:
        return len(self.choices) == MOST_CHOICES

    @cached_property
    def sweeps(self) -> list[Sweep]:
        """One workspace's own sweep is shown only to those who may see that workspace."""
        if self.access.is_superuser or not any(each.workspace for each in catalog):
            return list(catalog)
        slugs = {"", *self.access.workspaces().values_list("slug", flat=True)}
        return [each for each in catalog if each.workspace in slugs]

    @property
    def passes(self) -> list[Pass]:
        return [pass_ for sweep in self.sweeps for pass_ in sweep.passes]

    @property
    def has_sources(self) -> bool:
        return any(each.workspace for each in self.sweeps)

    @cached_property
    def health(self) -> list[health.SweepHealth]:
        found = health.check(self.now, None if self.access.sees_installation else self.access)
        return [each for each in found if each.sweep in self.sweeps]

    @cached_property
    def pass_counts(self) -> list[stranded.PassCounts]:
        return stranded.counts(self.passes, self.focus, self.now)

    @cached_property
    def has_runner(self) -> bool:
        return Runner.objects.alive(self.now).exists()

    @cached_property
    def last_run(self) -> Run | None:
        runs = (each.last_run for each in self.health if each.last_run)
        return max(runs, key=attrgetter("pk"), default=None)

    @property
    def is_served(self) -> bool:
        """Whether a runner is up, or something such as cron runs at least one sweep on time."""
        return self.has_runner or any(each.is_served for each in self.health)

    @property
    def is_stopped(self) -> bool:
        return bool(self.overdue) or not self.is_served

    @cached_property
    def pressing(self) -> int:
        return self.count(SweepException.objects.pressing(self.now))

    @cached_property
    def has_endpoints(self) -> bool:
        return self.access.visible(Endpoint.objects.all()).exists()

    @cached_property
    def rejected(self) -> dict[str, Any]:
        """The input of the form that was just refused, for the next full page to show again."""
        return {} if from_htmx(self.request) else self.request.session.pop(REJECTED_KEY, {})

    @contextmanager
    def keeping_input(self, form: str) -> Iterator[None]:
        """If the block raises `Problem`, save the note, the form's fields and the message."""
        try:
            yield
        except Problem as problem:
            posted = self.request.POST
            typed = {name: posted[name] for name in posted if name.startswith((form, "note"))}
            self.request.session[REJECTED_KEY] = {form: typed | {"error": str(problem)}}
            raise

    @property
    def may_pause(self) -> bool:
        """Pausing edits a schedule, so it needs the same permission as in Django admin."""
        has_perm = getattr(self.request.user, "has_perm", None)
        allowed = has_perm is not None and has_perm("sweeps.change_schedule")
        return self.access.operates_installation and allowed

    @cached_property
    def stranded(self) -> int:
        if "pass_counts" not in vars(self):
            return stranded.total(self.focus, self.now)
        return sum(counts.stranded for counts in self.pass_counts)

    @property
    def overdue(self) -> list[str]:
        """The names of the sweeps that are late, or have never run."""
        overdue = (each for each in self.health if each.overdue)
        return [each.sweep.name for each in overdue if not each.is_on_first_run(self.now)]

    @property
    def lists(self) -> list[tuple[str, str]]:
        """The name and URL of each page that lists a type of record."""
        listed = (each for each in registered.values() if not each.waiting_for)
        return [(each.plural, reverse(each.page)) for each in listed if each.page]

    @cached_property
    def inboxes(self) -> list[tuple[RecordType, str, int]]:
        """Each list of records that wait for people: its type, URL, and this person's count."""
        found = []
        for each in registered.values():
            if each.page and each.waiting_for:
                is_waiting = each.waiting_for(self.access.name, self.now)
                count = self.count(each.model._default_manager.filter(is_waiting))
                found.append((each, reverse(each.page), count))
        return found

    def count(self, rows: QuerySet[Any]) -> int:
        return self.focus.visible(rows)[: stranded.MOST_COUNTED].count()

    def get_or_404(self, records: QuerySet[M], pk: int) -> M:
        return get_object_or_404(self.access.visible(records), pk=pk)

    def visible_record(self, label: str, key: str) -> QuerySet[Any]:
        """A queryset of at most one record. Raises `Http404` for a malformed label or key."""
        if (type_ := find_record_type(label)) is None:
            raise Http404
        try:
            [pk] = type_.pks([escaped(key)])
        except ValidationError:
            raise Http404 from None
        return self.access.visible(type_.model._default_manager.filter(pk=pk))

    def exceptions(self) -> SweepExceptionQuerySet:
        return self.access.visible(SweepException.objects.all())

    def operated_exception(self, pk: int) -> SweepException:
        exception = get_object_or_404(self.exceptions(), pk=pk)
        require_operator(self.access.can_operate(exception.workspace_id))
        return exception

    def context(self, reason: str = "") -> Context:
        return Context(self.now, actor=self.access.name, reason=reason)

    def queued(self, what: str) -> str:
        if self.has_runner:
            return f"Asked the runner for {what}."
        return Caution(
            f"Asked for {what}, but no runner is up. It waits for one, or for manage.py sweep."
        )

    def submitted(self, form_class: type[forms.Form]) -> dict[str, Any]:
        return cleaned(form_class(self.request.POST))

    def context_with_note(self, *, required: bool = True) -> Context:
        form = NoteForm(self.request.POST)
        form.fields["note"].required = required
        return self.context(cleaned(form)["note"])

    def render(self, template: str, **values: Any) -> HttpResponse:
        """The whole page, or for htmx, the part of it that refreshes."""
        frame = "sweeps/fragment.html" if from_htmx(self.request) else "sweeps/frame.html"
        # A host project may lack the context processors that supply these.
        given = {"request": self.request, "messages": messages.get_messages(self.request)}
        return render(self.request, template, {"console": self, "frame": frame, **given, **values})


def require_operator(is_operator: bool, action: str = "act on exceptions") -> None:
    if not is_operator:
        raise PermissionDenied(f"Viewers cannot {action}. Ask for the operator role.")


def cleaned(form: forms.BaseForm) -> dict[str, Any]:
    if not form.is_valid():
        raise Problem(" ".join(str(text) for texts in form.errors.values() for text in texts))
    return form.cleaned_data


def from_htmx(request: HttpRequest) -> bool:
    return request.headers.get("HX-Request") == "true"

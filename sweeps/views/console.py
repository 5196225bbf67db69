"""What every page of the console shares: sign-in, the frame around it, and how a click ends."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, wraps
from typing import Any, TypeVar

from django import forms
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_protect
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from sweeps import health, stranded
from sweeps.context import Context
from sweeps.models import Endpoint, Runner, SweepException
from sweeps.models.exceptions import SweepExceptionQuerySet
from sweeps.problems import Problem
from sweeps.registry import RecordType, registered
from sweeps.tenancy.access import Access

F = TypeVar("F", bound=forms.BaseForm)
View = Callable[..., HttpResponse]

REJECTED = "sweeps_rejected"


@dataclass
class Console:
    """One request's view of the installation. Each figure is read once, when first needed."""

    request: HttpRequest
    access: Access
    now: datetime = field(default_factory=timezone.now)

    @cached_property
    def health(self) -> list[health.SweepHealth]:
        return health.check(self.now)

    @cached_property
    def backlogs(self) -> list[stranded.Backlog]:
        return stranded.backlogs(self.access, self.now)

    @cached_property
    def has_runner(self) -> bool:
        return Runner.objects.alive(self.now).exists()

    @cached_property
    def pressing(self) -> int:
        return self.exceptions().pressing(self.now)[: stranded.MOST_COUNTED].count()

    @cached_property
    def has_endpoints(self) -> bool:
        return self.access.visible(Endpoint.objects.all()).exists()

    @cached_property
    def rejected(self) -> dict[str, Any]:
        """The action form that was just refused, for the next whole page to show again."""
        return {} if _from_htmx(self.request) else self.request.session.pop(REJECTED, {})

    @property
    def may_pause(self) -> bool:
        """The same switch as in Django admin, so it takes the same permission."""
        has_perm = getattr(self.request.user, "has_perm", None)
        allowed = has_perm is not None and has_perm("sweeps.change_schedule")
        return self.access.operates_installation and allowed

    @cached_property
    def stranded(self) -> int:
        if "backlogs" not in vars(self):
            return stranded.total(self.access, self.now)
        return sum(backlog.stranded for backlog in self.backlogs)

    @property
    def silent(self) -> list[str]:
        return [each.sweep.name for each in self.health if each.silent]

    @property
    def lists(self) -> list[tuple[str, str]]:
        """The name and address of each page that lists a type of record."""
        listed = (each for each in registered.values() if not each.waiting_for)
        return [(each.plural, reverse(each.page)) for each in listed if each.page]

    @cached_property
    def inboxes(self) -> list[tuple[RecordType, str, int]]:
        """The lists in which records wait for a person, with how many wait for this one."""
        found = []
        for each in registered.values():
            if each.page and each.waiting_for:
                theirs = each.model._default_manager.filter(
                    each.waiting_for(self.access.name, self.now)
                )
                count = self.access.visible(theirs)[: stranded.MOST_COUNTED].count()
                found.append((each, reverse(each.page), count))
        return found

    def exceptions(self) -> SweepExceptionQuerySet:
        return self.access.visible(SweepException.objects.all())

    def context(self, reason: str = "") -> Context:
        return Context(self.now, actor=self.access.name, reason=reason)

    def queued(self, what: str) -> str:
        if self.has_runner:
            return f"Asked the runner for {what}."
        return f"Asked for {what}, but no runner is up. It waits for one, or for manage.py sweep."

    def submitted(self, form_class: type[F]) -> F:
        return valid(form_class(self.request.POST))

    def render(self, template: str, **values: Any) -> HttpResponse:
        """The whole page, or for htmx, the part of it that refreshes."""
        frame = "sweeps/fragment.html" if _from_htmx(self.request) else "sweeps/frame.html"
        # A host project need not have the context processors for these.
        given = {"request": self.request, "messages": messages.get_messages(self.request)}
        return render(self.request, template, {"console": self, "frame": frame, **given, **values})


def valid(form: F) -> F:
    if not form.is_valid():
        raise Problem(" ".join(str(text) for texts in form.errors.values() for text in texts))
    return form


def page(view: View) -> View:
    """A page for signed-in people. The view gets a `Console` in place of the request."""
    return require_safe(_signed_in(view))


def form_page(view: View) -> View:
    """A page whose form posts back to it."""
    return require_http_methods(["GET", "HEAD", "POST"])(_signed_in(view))


def click(view: Callable[..., str]) -> View:
    """A button. The view returns a sentence or raises `Problem`, and the person goes back."""

    @wraps(view)
    def clicked(console: Console, **kwargs: Any) -> HttpResponse:
        request = console.request
        try:
            messages.success(request, view(console, **kwargs))
        except Problem as problem:
            messages.error(request, str(problem))
        back = request.POST.get("next", "")
        is_ours = back.startswith("/") and url_has_allowed_host_and_scheme(back, None)
        return redirect(back if is_ours else "sweeps:overview")

    return require_POST(_signed_in(clicked))


def _signed_in(view: View) -> View:
    @never_cache
    @csrf_protect
    @wraps(view)
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if request.user.is_authenticated:
            if (access := Access.of(request)).workspace_ids == []:
                return render(request, "sweeps/no_access.html", {"name": access.name}, status=403)
            return view(Console(request, access), **kwargs)
        if _from_htmx(request):
            return HttpResponseClientRefresh()
        # After signing in, a click's address would be fetched with GET, so go to its page.
        return redirect_to_login(request.POST.get("next") or request.get_full_path())

    return guarded


def _from_htmx(request: HttpRequest) -> bool:
    return request.headers.get("HX-Request") == "true"

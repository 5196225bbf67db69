"""View decorators. Each requires sign-in, and passes the view a `Console` instead of a request."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_protect
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from sweeps.problems import Problem
from sweeps.tenancy.access import Access
from sweeps.views.kit.console import Caution, Console, from_htmx

View = Callable[..., HttpResponse]


def page(view: View) -> View:
    return require_safe(_signed_in(view))


def list_page(view: View) -> View:
    """A page that the workspace switcher filters. Its URL names the workspace, for sharing."""

    @wraps(view)
    def narrowed(console: Console, **kwargs: Any) -> HttpResponse:
        request, query = console.request, console.request.GET.copy()
        if "workspace" not in query and not from_htmx(request) and console.workspace:
            query["workspace"] = console.workspace.slug
            return redirect(f"{request.path}?{query.urlencode()}")
        return view(console.narrowed_to(query.get("workspace", "")), **kwargs)

    return page(narrowed)


def form_page(view: View) -> View:
    """A page whose form posts back to it."""
    return require_http_methods(["GET", "HEAD", "POST"])(_signed_in(view))


def click(view: Callable[..., str | HttpResponse]) -> View:
    """A button's POST. Show the returned message or the `Problem`, and redirect back."""

    @wraps(view)
    def clicked(console: Console, **kwargs: Any) -> HttpResponse:
        request = console.request
        try:
            if isinstance(result := view(console, **kwargs), HttpResponse):
                return result
            level = messages.WARNING if isinstance(result, Caution) else messages.SUCCESS
            messages.add_message(request, level, str(result))
        except Problem as problem:
            messages.error(request, str(problem))
        return redirect(came_from(request))

    return require_POST(_signed_in(clicked))


def came_from(request: HttpRequest) -> str:
    back = request.POST.get("next", "")
    is_local = back.startswith("/") and url_has_allowed_host_and_scheme(back, None)
    return back if is_local else reverse("sweeps:overview")


def _signed_in(view: View) -> View:
    @never_cache
    @csrf_protect
    @wraps(view)
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if request.user.is_authenticated:
            if (access := Access.of(request)).workspace_ids == []:
                return render(request, "sweeps/no_access.html", {"name": access.name}, status=403)
            return view(Console(request, access), **kwargs)
        if from_htmx(request):
            return HttpResponse(status=401)  # The page shows a notice, and keeps typed input.
        # Sign-in redirects with GET, so return to the button's page instead of its POST URL.
        return redirect_to_login(request.POST.get("next") or request.get_full_path())

    return guarded

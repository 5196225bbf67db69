"""What the settings pages share: who may use them, and how a form on one is handled."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from django.core.exceptions import PermissionDenied
from django.forms import BaseForm
from django.shortcuts import get_object_or_404

from sweeps.db import scope
from sweeps.models import Workspace
from sweeps.monitoring import config
from sweeps.problems import Problem
from sweeps.views.kit.console import Console

F = TypeVar("F", bound=BaseForm)


def administered(console: Console, slug: str) -> Workspace:
    workspace = get_object_or_404(console.access.workspaces(), slug=slug)
    if not console.access.administered().filter(pk=workspace.pk).exists():
        raise PermissionDenied("Settings are for a workspace's administrators.")
    return workspace


def absolute_url(console: Console, path: str) -> str:
    public_url = config.public_url()
    return public_url + path if public_url else console.request.build_absolute_uri(path)


def form_of(console: Console, form_class: type[F], **options: Any) -> F:
    request = console.request
    return form_class(request.POST if request.method == "POST" else None, **options)


@contextmanager
def saving(form: BaseForm, workspace_id: int | None) -> Iterator[None]:
    """Run the block in a transaction. A `Problem` rolls it back, and becomes a form error."""
    try:
        with scope.within(workspace_id):
            yield
    except Problem as problem:
        form.add_error(None, str(problem))

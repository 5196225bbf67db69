"""The console's warning of a dead runner, for pages that are not the console's."""

from typing import Any

from django import template

from sweeps.tenancy.access import Access
from sweeps.views.kit.console import Console

register = template.Library()


@register.inclusion_tag("sweeps/parts/alarm.html", takes_context=True)
def runner_alarm(context: Any) -> dict[str, Any]:
    request = context.request
    return {"request": request, "console": Console(request, Access.of(request))}

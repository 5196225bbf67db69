"""Filters that format times, counts and states, and tags for the menu and the runner alarm."""

import re
from datetime import UTC, datetime
from typing import Any

from django import template
from django.utils import timezone
from django.utils.dateparse import parse_datetime
from django.utils.html import format_html
from django.utils.text import capfirst

from sweeps.models import PassResult
from sweeps.status import links
from sweeps.status.stranded import MOST_COUNTED
from sweeps.tenancy.access import Access
from sweeps.text import escaping, money, wording
from sweeps.views.kit.console import Console

register = template.Library()

_TONES = {
    "good": (
        "healthy",
        "ok",
        "closed",
        "succeeded",
        "fulfilled",
        "confirmed",
        "accepted",
        "resolved",
        "configured",
        "on",
        "delivered",
        "live",
        "done",
        "settled",
    ),
    "warn": (
        "warning",
        "braked",
        "held up",
        "last run failed",
        "behind",
        "skipped",
        "interrupted",
        "uncertain",
        "stale",
        "lapsed",
        "missing",
        "waiting",
        "recurrence",
        "expiring",
    ),
    "bad": (
        "error",
        "critical",
        "failed",
        "failing",
        "late",
        "never run",
        "parked",
        "refused",
        "needs_attention",
        "disputed",
        "returned",
        "stopped",
        "outage",
        "key lost",
    ),
    "busy": (
        "running",
        "starting",
        "queued",
        "open",
        "active",
        "pending",
        "authorized",
        "in_progress",
        "working",
    ),
}

register.filter("duration", wording.duration)
register.filter("every", wording.every)
register.filter("money", money.display)
register.filter("amounts", money.display_each)
register.simple_tag(links.to_record, name="record_url")


@register.filter(is_safe=True)
def without_controls(html: str) -> str:
    """Escape control characters in a page's text, since one could display an amount reversed.

    Tags and text areas are left alone, since a form must send back what it was given.
    """
    if not escaping.CONTROLS.search(html):
        return html
    parts = re.split(r"(<textarea.*?</textarea>|<[^>]*>)", html, flags=re.DOTALL)
    return "".join(part if part.startswith("<") else escaping.visible(part) for part in parts)


@register.filter
def when(moment: datetime | None) -> str:
    """A relative time, with the exact one on hover."""
    if moment is None:
        return "–"  # noqa: RUF001
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(),
        exactly(moment),
        wording.relative(moment, timezone.now()),
    )


@register.filter
def exactly(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


@register.filter
def figure(count: int) -> str:
    return f"{count:,}"


@register.filter
def bounded(count: int) -> str:
    """Format a count that was capped at `MOST_COUNTED`."""
    return f"{MOST_COUNTED:,}+" if count >= MOST_COUNTED else f"{count:,}"


@register.filter
def words(name: str) -> str:
    """Turn a name such as `cart.abandoned` or `refund_due` into words."""
    return "OK" if name == "ok" else str(capfirst(name.replace("_", " ").replace(".", " ")))


@register.filter
def tone(state: str) -> str:
    return next((name for name, states in _TONES.items() if state in states), "idle")


@register.filter
def badge(state: str, label: str = "") -> str:
    """A state as a word with a shape, so that color is never the only signal."""
    return format_html('<span class="badge {}">{}</span>', tone(state), label or words(state))


@register.filter
def note_for(result: PassResult, access: Access) -> str:
    """Show a failed pass's note only to a superuser: it can name workspaces and quote records."""
    if result.pass_failed and not access.is_superuser:
        return "The pass itself failed. Its exception says why, to those who may see it."
    return result.note


@register.filter
def event_details(payload: dict[str, Any], currency: str = "") -> str:
    """An event's payload in words. With a currency, its amounts are shown as money."""
    currency = currency or str(payload.get("currency", ""))

    def shown(name: str, value: Any) -> str:
        if isinstance(value, list):
            return " → ".join(shown(name, each) for each in value)
        if currency and name in ("amount", "refunded", "total") and isinstance(value, int):
            return money.display(value, currency)
        if name == "until" and (moment := parse_datetime(str(value))):
            return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
        return str(value)

    why = str(payload.get("why") or "")
    facts = [
        f"{name.replace('_', ' ')} {shown(name, value)}"
        for name, value in payload.items()
        if value and name not in ("action", "currency", "why")
    ]
    return ", ".join(filter(None, [why.replace("_", " ") if why.isidentifier() else why, *facts]))


@register.inclusion_tag("sweeps/parts/nav_link.html", takes_context=True)
def nav_link(context: Any, url: str, pages: str = "", **shown: Any) -> dict[str, Any]:
    """A menu link that keeps the chosen workspace.

    It is marked as current on the URL names in `pages`, or by default on any path under `url`.
    """
    request, workspace = context["request"], context["console"].workspace
    match = request.resolver_match
    is_here = match.app_name == "sweeps" and match.url_name in pages.split()
    return shown | {
        "href": f"{url}?workspace={workspace.slug}" if workspace else url,
        "is_here": is_here if pages else request.path.startswith(url),
    }


@register.inclusion_tag("sweeps/parts/alarm.html", takes_context=True)
def runner_alarm(context: Any) -> dict[str, Any]:
    """The warning that no runner is up, for pages outside the console, such as Django admin."""
    request = context.request
    return {"request": request, "console": Console(request, Access.of(request))}

"""The list of exceptions."""

from typing import Any

from django.db.models import Exists, OuterRef
from django.http import HttpResponse

from sweeps.actions import record_actions
from sweeps.actions.bulk import freezing
from sweeps.models import RunRequest, SweepException
from sweeps.status.stranded import MOST_COUNTED
from sweeps.views.exceptions.filters import ExceptionFilter
from sweeps.views.kit.console import Console
from sweeps.views.kit.pages import list_page
from sweeps.views.kit.paging import PAGE, newest_first


@list_page
def exception_list(console: Console) -> HttpResponse:
    filter_ = ExceptionFilter(console, console.request.GET)
    listed = rows_of(filter_)
    # The filter may need a table scan, so a tab that fits on this page is counted from its rows.
    complete_tab = None if listed["older"] or "before" in filter_.chosen else filter_.show
    counts = {
        key: len(listed["rows"]) if key == complete_tab else rows[:MOST_COUNTED].count()
        for key, (_, rows) in filter_.tabs.items()
    }
    return console.render(
        "sweeps/exceptions.html",
        chosen=filter_.chosen,
        show=filter_.show,
        tabs=[(key, label, counts[key]) for key, (label, _) in filter_.tabs.items()],
        count=counts[filter_.show],
        **listed,
    )


def rows_of(filter_: ExceptionFilter, size: int = PAGE) -> dict[str, Any]:
    """The context for `sweeps/parts/exception_rows.html` and the bulk buttons beside it."""
    console, shown = filter_.console, filter_.exceptions
    retrying = Exists(RunRequest.objects.filter(exception=OuterRef("pk"), finished_at=None))
    rows = shown.with_backoff().with_recurrence().annotate(retrying=retrying)
    before = filter_.chosen.get("before")
    listed = newest_first(rows.prefetch_related("workspace", "cause"), before, size)
    newest = shown.order_by("-pk").only("pk").first() if before else next(iter(listed.rows), None)
    # The filter may need a table scan, so try this page's rows first, and only then other pages.
    candidates = [SweepException.objects.filter(pk__in=[row.pk for row in listed.rows])]
    if filter_.show != "closed" and (before or listed.older):
        candidates.append(shown)
    operable = [console.access.operable(each.open()) for each in candidates]
    return {
        "rows": [(row, _can_act(row, console), _can_retry(row)) for row in listed.rows],
        "older": listed.older,
        "any_retrying": any(row.retrying for row in listed.rows),
        "query": filter_.as_query(through=newest and newest.pk),
        "may_act": any(each.exists() for each in operable),
        "may_retry": any(each.filter(freezing.retryable()).exists() for each in operable),
        # Only this page's rows, to avoid another scan. A cause's exceptions are all of one kind.
        "may_approve": any(
            _can_act(row, console) and record_actions.label_for(row, "approves")
            for row in listed.rows
        ),
    }


def _can_act(row: SweepException, console: Console) -> bool:
    return row.is_open and console.access.can_operate(row.workspace_id)


def _can_retry(row: SweepException) -> bool:
    has_retry_action = bool(record_actions.label_for(row, "retries"))
    return row.kind == SweepException.RECORD_FAILED or has_retry_action

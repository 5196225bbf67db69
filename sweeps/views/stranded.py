"""The page of stranded records, with one section per pass."""

from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpResponse

from sweeps.declare.due import AT
from sweeps.declare.search import matching
from sweeps.status import stranded, stranded_rows
from sweeps.views.kit.console import Console
from sweeps.views.kit.pages import list_page
from sweeps.views.kit.paging import PAGE

PER_PASS = 10  # Rows per section, unless the page shows only one pass.


@list_page
def stranded_list(console: Console) -> HttpResponse:
    chosen = console.filters
    size, sections = PAGE if "name" in chosen else PER_PASS, []
    passes = [each for each in console.passes if chosen.get("name") in (None, each.full_name)]
    healths = (each for sweep in console.health for each in sweep.passes)
    known_good = {
        each.pass_ for each in healths if each.results and not each.results[0].pass_failed
    }
    pass_counts = stranded.by_pass(passes, console.focus, console.now, known_good=known_good)
    if "name" not in chosen:  # The menu need not count them again.
        console.stranded = sum(counts.stranded for counts in pass_counts)
    for counts in pass_counts:
        pass_, context = counts.pass_, counts.context
        if counts.stranded:
            records = console.focus.visible(stranded.stranded(pass_, context))
            if "q" in chosen:
                records = matching(records, chosen["q"])
            records = _after(records, chosen.get("after", ""))
            if rows := stranded_rows.explain(pass_, context, records, size + 1):
                more = _cursor(rows[size - 1].record) if len(rows) > size else ""
                sections.append((counts, rows[:size], more))
    return console.render(
        "sweeps/stranded.html",
        chosen=chosen,
        sections=sections,
        broken=[counts for counts in pass_counts if counts.error],
    )


def _cursor(record: Any) -> str:
    """The cursor includes the time, so that it still works after this record is repaired."""
    return f"{record.sweeps_time.isoformat() if record.sweeps_time else '-'}|{record.sweeps_key}"


def _after(records: QuerySet[Any], cursor: str) -> QuerySet[Any]:
    time, _, key = cursor.partition("|")
    with suppress(ValueError, ValidationError):
        later = Q(pk__gt=records.model._meta.pk.to_python(key))
        if time != "-":
            later = Q(**{f"{AT}__gt": time}) | (Q(**{AT: time}) & later)
        return records.filter(later) if key else records
    return records

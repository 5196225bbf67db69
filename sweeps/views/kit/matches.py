"""Find which field of a record matched a search, with an excerpt to show."""

import re
from dataclasses import dataclass
from typing import Any

from django.db.models import Model, Q, TextField, Value
from django.db.models.functions import Cast, Replace

from sweeps.db.sql import among, containing, in_any_case
from sweeps.declare.record_types import follow
from sweeps.declare.registry import record_type

REFERENCE = "reference"
CONTEXT = 40  # Characters shown on either side of a match.


@dataclass(frozen=True)
class Match:
    field: str
    before: str
    text: str
    after: str

    @property
    def is_exact(self) -> bool:
        return not (self.before or self.after)

    @property
    def is_ref(self) -> bool:
        return self.field == REFERENCE

    @property
    def rank(self) -> tuple[bool, bool]:
        """A sort key: an exact reference first, then any other exact match."""
        return not self.is_exact, not (self.is_exact and self.is_ref)


def with_matches(records: list[Any], text: str) -> list[Any]:
    """Set each record's best match as `sweeps_match`, and drop records that no longer match."""
    if not records:
        return []
    type_, pattern = record_type(type(records[0])), re.compile(in_any_case(text))
    rows = type_.model._default_manager.filter(among("pk", (each.pk for each in records)))
    fields = [(_label(type_.model, path), Cast(path, TextField())) for path in type_.search]
    found: dict[Any, list[Match]] = {}
    for label, column in [(REFERENCE, type_.ref_sql), *fields]:
        for pk, value in rows.values_list("pk", column):
            if hit := pattern.search(value or ""):
                found.setdefault(pk, []).append(_excerpt(label, hit))
    for record in records:
        matches = found.get(record.pk, ())
        record.sweeps_match = min(matches, key=lambda each: each.rank, default=None)
    return [record for record in records if record.sweeps_match]


def named(field: str, text: str) -> Q:
    """Match a name such as `order.written_off`, typed as stored or as "order written off"."""
    spaced = Replace(Replace(field, Value("."), Value(" ")), Value("_"), Value(" "))
    return containing(spaced, re.sub("[._]", " ", text))


def _label(model: type[Model], path: str) -> str:
    field = follow(model, path)
    owner = "" if field.model is model else f"{field.model._meta.verbose_name} "
    return f"{owner}{field.verbose_name}"


def _excerpt(label: str, hit: re.Match[str]) -> Match:
    before, after = hit.string[: hit.start()], hit.string[hit.end() :]
    return Match(
        label,
        before if len(before) <= CONTEXT else f"…{before[-CONTEXT:]}",
        hit[0],
        after if len(after) <= CONTEXT else f"{after[:CONTEXT]}…",
    )

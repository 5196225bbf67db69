"""The workspace, period and currency of the Money page and of a figure's rows."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator

from commerce.facts.dating import Period
from commerce.facts.figures import Place, Total
from sweeps.toolkit.models import Workspace
from sweeps.toolkit.pages import FilterForm

MOST_DAYS = 366

_DAY = timedelta(days=1)


def _day_field(label: str) -> forms.DateField:
    sane = [MinValueValidator(date(1970, 1, 1)), MaxValueValidator(date(9000, 1, 1))]
    return forms.DateField(required=False, input_formats=["%Y-%m-%d"], label=label, validators=sane)


class MoneyFilter(FilterForm):
    """With no dates, the period is this month. With one, it is to or from the edge of its month."""

    since = _day_field("From")
    until = _day_field("To")
    currency = forms.RegexField(r"^[A-Z]{3}$", required=False, label="Currency")

    def __init__(self, query: Mapping[str, Any], workspace: Workspace, now: datetime) -> None:
        super().__init__(query)
        self.zone = ZoneInfo(workspace.time_zone)
        self.today = now.astimezone(self.zone).date()

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until < since:
            self.add_error("until", "It is before the first day.")
        elif since and until and (until - since).days >= MOST_DAYS:
            self.add_error("until", f"A period can be at most {MOST_DAYS} days long.")

    @cached_property
    def period(self) -> Period:
        chosen = self.chosen()
        month = self.month_of(chosen.get("since") or chosen.get("until") or self.today)
        return Period(chosen.get("since", month.first), chosen.get("until", month.last), self.zone)

    def month_of(self, day: date) -> Period:
        following = (day.replace(day=1) + 31 * _DAY).replace(day=1)
        return Period(day.replace(day=1), following - _DAY, self.zone)

    @property
    def month_before(self) -> Period:
        return self.month_of(self.period.first.replace(day=1) - _DAY)

    @property
    def month_after(self) -> Period | None:
        month = self.month_of(self.month_of(self.period.last).last + _DAY)
        return month if month.first <= self.today else None

    def currencies(self, *figures: Mapping[str, Total]) -> list[str]:
        """Those that the figures have, the commonest first, unless another was asked for."""
        codes = sorted({code for totals in figures for code in totals})
        codes.sort(key=lambda code: -sum(each[code].count for each in figures if code in each))
        return list(dict.fromkeys(filter(None, [self.chosen().get("currency"), *codes])))

    @property
    def place(self) -> Place | None:
        """Where the page before ended. An invalid place is ignored, like any filter."""
        try:
            at, part, pk = self.chosen().get("after", "").split("|")
            place = Place(datetime.fromisoformat(at), int(part), int(pk))
        except ValueError:
            return None
        is_sane = place.at.tzinfo and 1 < place.at.year < 9999 and 0 < place.pk < 2**62
        return place if is_sane else None


def as_text(place: Place) -> str:
    return f"{place.at.isoformat()}|{place.part}|{place.pk}"

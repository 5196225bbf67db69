"""What a person may say about the time that a provider's export covers."""

from datetime import datetime, tzinfo
from typing import Any

from django import forms

from sweeps.text.times import parse_time


class PeriodForm(forms.Form):
    since = forms.CharField(
        required=False,
        label="First day of the export",
        widget=forms.TextInput({"type": "date"}),
        help_text="By default, its first row. A payment of ours from these days must have a row.",
    )
    until = forms.CharField(
        required=False,
        label="Its last day",
        widget=forms.TextInput({"type": "date"}),
        help_text="By default, its last row.",
    )
    as_of = forms.CharField(
        required=False,
        label="When it was taken",
        widget=forms.TextInput({"type": "datetime-local"}),
        help_text="By default, the latest time that it mentions or covers.",
    )

    def __init__(self, *args: Any, zone: tzinfo, **options: Any) -> None:
        super().__init__(*args, **options)
        self.zone = zone

    def clean_since(self) -> datetime | None:
        return self._time("since")

    def clean_until(self) -> datetime | None:
        return self._time("until", is_deadline=True)

    def clean_as_of(self) -> datetime | None:
        return self._time("as_of")

    def _time(self, name: str, *, is_deadline: bool = False) -> datetime | None:
        if not (text := self.cleaned_data[name]):
            return None
        try:
            return parse_time(text, self.zone, is_deadline=is_deadline)
        except ValueError as error:
            raise forms.ValidationError(f"{error}.") from None

"""The forms behind the console's buttons, and the base form for list filters."""

import re
from datetime import timedelta
from typing import Any

from django import forms

from sweeps.text.wording import duration

SNOOZES = {str(hours): duration(timedelta(hours=hours)) for hours in (1, 4, 24, 168)}


class CountField(forms.IntegerField):
    def to_python(self, value: Any) -> Any:
        """Accept thousands separators, as the page shows them: 50,000."""
        return super().to_python(re.sub(r"(?<=\d)[, ](?=\d{3}\b)", "", value or ""))


class NoteForm(forms.Form):
    note = forms.CharField(
        max_length=2000,
        error_messages={
            "required": "Add a note that says why, for whoever reads this later.",
            "max_length": "The note is over %(limit_value)s characters.",
        },
    )


class ActionForm(NoteForm):
    action = forms.CharField(error_messages={"required": "Choose an action."})


class ResolveForm(NoteForm):
    shown = forms.IntegerField(required=False)  # The amount on a Write off button.


class ReleaseForm(NoteForm):
    shown = forms.IntegerField(required=False)  # Sent by Release all, and must equal `count`.
    through = forms.IntegerField(required=False, min_value=0, max_value=2**62)
    decisions = forms.IntegerField(required=False)
    count = CountField(
        min_value=1,
        error_messages=dict.fromkeys(
            ("required", "invalid", "min_value"), "Type how many records to release."
        ),
    )

    def clean(self) -> None:
        count, shown = self.cleaned_data.get("count"), self.cleaned_data.get("shown")
        if count and shown is not None and count != shown:
            raise forms.ValidationError(f"Nothing was released. To release all, type {shown:,}.")


class SnoozeForm(forms.Form):
    hours = forms.TypedChoiceField(choices=SNOOZES, coerce=int)


class PauseForm(NoteForm):
    hours = forms.TypedChoiceField(choices=SNOOZES, coerce=int, required=False, empty_value=None)


class OwnerForm(forms.Form):
    owner = forms.CharField(required=False, max_length=200)
    decisions = forms.IntegerField(required=False)


def id_field() -> forms.IntegerField:
    return forms.IntegerField(required=False, min_value=1, max_value=2**62)


class FilterForm(forms.Form):
    """The query string of a list. An invalid value is ignored."""

    q = forms.CharField(required=False, max_length=200)
    show = forms.CharField(required=False)
    workspace = forms.CharField(required=False)
    cause = id_field()
    endpoint = id_field()
    before = id_field()
    name = forms.CharField(required=False)
    after = forms.CharField(required=False, max_length=300)

    def chosen(self) -> dict[str, Any]:
        self.full_clean()
        return {name: value for name, value in self.cleaned_data.items() if value}

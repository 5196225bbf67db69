from datetime import timedelta
from typing import Any

from django import forms

from sweeps.text import duration

SNOOZES = {str(hours): duration(timedelta(hours=hours)) for hours in (1, 4, 24, 168)}


class NoteForm(forms.Form):
    note = forms.CharField(
        max_length=2000,
        error_messages={
            "required": "Add a note that says why, for whoever reads this later.",
            "max_length": "The note is over %(limit_value)s characters.",
        },
    )


class OptionalNoteForm(NoteForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["note"].required = False


class ActionForm(NoteForm):
    action = forms.CharField(error_messages={"required": "Choose an action."})


class ReleaseForm(NoteForm):
    count = forms.IntegerField(
        min_value=1,
        error_messages=dict.fromkeys(
            ("required", "invalid", "min_value"), "Type how many records to release."
        ),
    )


class SnoozeForm(forms.Form):
    hours = forms.TypedChoiceField(choices=SNOOZES, coerce=int)


class FilterForm(forms.Form):
    """The query string of a list. A value that makes no sense is left out."""

    q = forms.CharField(required=False, max_length=200)
    show = forms.CharField(required=False)
    workspace = forms.CharField(required=False)
    cause = forms.IntegerField(required=False, min_value=1, max_value=2**62)
    endpoint = forms.IntegerField(required=False, min_value=1, max_value=2**62)
    before = forms.IntegerField(required=False, min_value=1, max_value=2**62)
    name = forms.CharField(required=False)
    page = forms.IntegerField(required=False, min_value=1, max_value=1000)

    def chosen(self) -> dict[str, Any]:
        self.full_clean()
        return {name: value for name, value in self.cleaned_data.items() if value}

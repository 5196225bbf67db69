from typing import Any

from django import forms
from django.utils import timezone

from sweeps.edits import EditForm

DETAILS = ("pause_reason", "paused_until")


class ScheduleForm(forms.ModelForm, EditForm):  # type: ignore[type-arg]
    """It refuses a pause that would not pause the sweep."""

    def clean(self) -> None:
        super().clean()
        if self.cleaned_data["enabled"]:
            self._check_running()
        elif {"enabled", *DETAILS}.intersection(self.changed_data):
            until = self.cleaned_data.get("paused_until")
            if until and until <= timezone.now():
                self.add_error(
                    "paused_until",
                    "This time has passed, so the sweep would not be paused. "
                    "Enter a later time in UTC, or none.",
                )

    def _check_running(self) -> None:
        details: list[Any] = [self[name] for name in DETAILS]
        if any(each.is_edited and self.cleaned_data.get(each.name) for each in details):
            self.add_error(
                "enabled",
                "The sweep would keep running. To pause it, turn Enabled off. "
                "Otherwise, clear the pause's reason and end.",
            )
        elif "enabled" in self.changed_data and any(each.is_outdated for each in details):
            self.add_error(
                "enabled",
                "Somebody changed the pause while you had the form open, so nothing was saved. "
                "To end the pause that is shown below, save again.",
            )

"""The admin form of a schedule. It refuses a pause that would have no effect, or is out of date."""

from typing import Any, cast

from django import forms
from django.utils import timezone

from sweeps.edits import EditForm

PAUSE_FIELDS = ("pause_reason", "paused_until")


class ScheduleForm(forms.ModelForm, EditForm):  # type: ignore[type-arg]
    def clean(self) -> None:
        super().clean()
        if self.cleaned_data["enabled"]:
            self._check_running()
        elif any(cast(Any, self[name]).is_edited for name in ("enabled", *PAUSE_FIELDS)):
            enabled: Any = self["enabled"]
            if enabled.is_edited and enabled.is_outdated:
                self._refuse_changed_pause("To keep that pause, or change it, save again.")
            until = self.cleaned_data.get("paused_until")
            if until and until <= timezone.now():
                self.add_error(
                    "paused_until",
                    "This time has passed, so the sweep would not be paused. "
                    "Enter a later time in UTC, or none.",
                )

    def _check_running(self) -> None:
        details: list[Any] = [self[name] for name in PAUSE_FIELDS]
        if any(each.is_edited and self.cleaned_data.get(each.name) for each in details):
            self.add_error(
                "enabled",
                "The sweep would keep running. To pause it, turn Enabled off. "
                "Otherwise, clear the pause's reason and end.",
            )
        elif "enabled" in self.changed_data and any(each.is_outdated for each in details):
            self._refuse_changed_pause("To end the pause that is shown below, save again.")

    def _refuse_changed_pause(self, advice: str) -> None:
        why = "Somebody changed the pause while you had the form open, so nothing was saved."
        self.add_error("enabled", f"{why} {advice}")

from django import forms

from attention.models import Preference
from sweeps.toolkit.pages import EditForm, FilterForm, id_field


class InboxFilter(FilterForm):
    kind = forms.CharField(required=False)
    after = id_field()  # type: ignore[assignment]


class PreferenceForm(forms.ModelForm, EditForm):  # type: ignore[type-arg]
    class Meta:
        model = Preference
        fields = ("time_zone", "quiet_from", "quiet_until", "digest_at")
        labels = {"quiet_from": "From", "quiet_until": "Until", "digest_at": "Send it at"}
        widgets = {
            "time_zone": forms.TextInput({"list": "zones", "autocomplete": "off"}),
            **dict.fromkeys(fields[1:], forms.TimeInput({"type": "time"}, format="%H:%M")),
        }

from django import forms

from attention.models import Preference
from sweeps.views.forms import FilterForm


class InboxFilter(FilterForm):
    kind = forms.CharField(required=False)
    after = forms.IntegerField(required=False, min_value=1, max_value=2**62)


class PreferenceForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Preference
        fields = ("time_zone", "quiet_from", "quiet_until", "digest_at")
        labels = {"quiet_from": "From", "quiet_until": "Until", "digest_at": "Send it at"}
        widgets = {
            "time_zone": forms.TextInput({"list": "zones", "autocomplete": "off"}),
            **dict.fromkeys(fields[1:], forms.TimeInput({"type": "time"}, format="%H:%M")),
        }

from zoneinfo import available_timezones

from django import forms

from attention.models import Preference
from sweeps.views.forms import FilterForm

ZONES = sorted(name for name in available_timezones() if "/" in name or name == "UTC")


class InboxFilter(FilterForm):
    kind = forms.CharField(required=False)
    after = forms.IntegerField(required=False, min_value=1, max_value=2**62)


class PreferenceForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Preference
        fields = Preference.WISHES
        labels = {"quiet_from": "From", "quiet_until": "Until", "digest_at": "Send it at"}
        widgets = {
            "time_zone": forms.TextInput({"list": "zones", "autocomplete": "off"}),
            **dict.fromkeys(fields[1:], forms.TimeInput({"type": "time"}, format="%H:%M")),
        }

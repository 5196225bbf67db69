"""The page where a person sets quiet hours and a digest, and sees whether mail can reach them."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect

from attention import actions, names
from attention.facts.people import REMINDERS_ARE_ON, mail_failures
from attention.models import Preference
from sweeps.toolkit.actions import coordination
from sweeps.toolkit.models import Membership, known_zones
from sweeps.toolkit.pages import Console, EditForm, form_page


class PreferenceForm(forms.ModelForm, EditForm):  # type: ignore[type-arg]
    class Meta:
        model = Preference
        fields = ("time_zone", "quiet_from", "quiet_until", "digest_at")
        labels = {"quiet_from": "From", "quiet_until": "Until", "digest_at": "Send it at"}
        widgets = {
            "time_zone": forms.TextInput({"list": "zones", "autocomplete": "off"}),
            **dict.fromkeys(fields[1:], forms.TimeInput({"type": "time"}, format="%H:%M")),
        }


@form_page
def preferences(console: Console) -> HttpResponse:
    request = console.request
    of_user = {"user_id": request.user.pk}
    stored, default = Preference.objects.filter(**of_user), Preference(**of_user)
    if request.method == "POST":
        with transaction.atomic():
            preference = stored.select_for_update().first() or default
            form = PreferenceForm(request.POST, instance=preference)
            if form.is_valid():
                actions.personal.save_preference(form.instance, console.context())
                messages.success(request, "Saved.")
                return redirect("attention:preferences")
    else:
        form = PreferenceForm(instance=stored.first() or default)
    memberships = Membership.objects.filter(**of_user).select_related("workspace")
    failures = console.access.visible(mail_failures()).filter(record_ref=console.access.name)
    return console.render(
        "attention/preferences.html",
        form=form,
        zones=sorted(name for name in known_zones() if "/" in name or name == "UTC"),
        memberships=memberships.annotate(reminding=REMINDERS_ARE_ON).order_by("workspace__slug"),
        can_send=settings.EMAIL_IS_CONFIGURED,
        is_down=coordination.is_service_down(names.SEND),
        failure=failures.first(),
    )

"""The forms for a connection, which Settings and `manage.py connect` share."""

from typing import Any, cast

from django import forms
from django.core.validators import RegexValidator

from commerce.actions.connecting import Limits
from commerce.services.own import Credentials
from sweeps.http import targets
from sweeps.models import Connection
from sweeps.models.settings import MOST_CALLS

_PLAIN = RegexValidator(r"\A[!-~]+\Z", "It must be ASCII, with no spaces or line breaks.")


class SecretInput(forms.CharField):
    """Its value is never sent back to the browser."""

    def __init__(self, **options: Any) -> None:
        widget = forms.PasswordInput({"autocomplete": "new-password"})
        super().__init__(
            widget=widget, required=False, max_length=4000, validators=[_PLAIN], **options
        )


class ConnectionForm(forms.Form):
    """With `known`, it changes that connection, and a blank secret keeps the stored one."""

    concurrency = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=MOST_CALLS,
        help_text="Calls that a pass may have under way at once. Blank is the pass's own setting.",
    )
    rate = forms.IntegerField(
        required=False, min_value=1, max_value=100_000, help_text="Calls per second, at most."
    )
    is_new_account = forms.BooleanField(
        label="It is another account than any that this workspace has used",
        required=False,
        help_text="Needed only where the address, or Stripe, does not show that.",
    )

    def __init__(self, data: Any, *, known: Connection | None = None) -> None:
        initial = {"concurrency": known.concurrency, "rate": known.rate} if known else {}
        super().__init__(data, initial=initial)
        self.known = known
        if known:
            del self.fields["is_new_account"]

    @property
    def credentials(self) -> Credentials:
        names = Credentials.__dataclass_fields__
        return Credentials(**{k: v for k, v in self.cleaned_data.items() if k in names})

    @property
    def limits(self) -> Limits:
        """A blank limit clears the stored one only in the form that showed it."""
        limits = {name: self.cleaned_data[name] for name in ("concurrency", "rate")}
        return cast(Limits, {k: v for k, v in limits.items() if v or self.known})


class AddressForm(ConnectionForm):
    url = forms.CharField(
        label="Address",
        max_length=targets.LONGEST_URL,
        help_text="Only its host is shown again, since the rest may hold a secret.",
    )
    token = SecretInput(help_text="Sent as Authorization: Bearer, and never shown again.")

    field_order = ["url", "token"]

    def __init__(self, data: Any, *, known: Connection | None = None) -> None:
        super().__init__(data, known=known)
        if known:
            self.fields["url"].required = False
            self.fields["url"].help_text = "Leave it blank to keep it. A new one needs its token."
            self.fields["token"].help_text = "Leave it blank to keep it."


class StripeForm(ConnectionForm):
    token = SecretInput(label="API key", help_text="A secret or restricted key. Never shown again.")
    stripe_account = forms.RegexField(
        r"\Aacct_[A-Za-z0-9_]{1,100}\Z",
        label="Connect account",
        required=False,
        strip=True,
        help_text="Its acct_… id, if the key is a platform's.",
        error_messages={"invalid": "It must be an id that starts with acct_."},
    )
    webhook_secret = SecretInput(
        help_text="The whsec_… of the endpoint at Stripe. Its address is shown once this is saved."
    )

    field_order = ["token", "stripe_account", "webhook_secret"]

    def __init__(self, data: Any, *, known: Connection | None = None) -> None:
        super().__init__(data, known=known)
        if known:
            self.fields["token"].help_text = "Leave it blank to keep it."
            self.fields["webhook_secret"].help_text = "Leave it blank to keep it."

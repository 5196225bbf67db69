from typing import Any

from django import forms
from django.contrib.auth import authenticate
from django.contrib.auth.forms import SetPasswordForm
from django.contrib.auth.models import User
from django.http import HttpRequest

from sweeps.edits import EditForm

ADDRESS_USE = "Reminders and password reset links are sent to this address."
PASSWORD_RULE = "At least 8 characters, and not a common one."


class CurrentPasswordForm(forms.Form):
    """Asks for the current password, so that a stolen session cannot take over the account.

    A wrong password counts as a failed sign-in.
    """

    password = forms.CharField(
        label="Current password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
    )
    request: HttpRequest

    def clean_password(self) -> None:
        username, password = self.request.user.get_username(), self.cleaned_data["password"]
        if authenticate(self.request, username=username, password=password) is None:
            raise forms.ValidationError("That is not your current password.")


class NewPasswordForm(SetPasswordForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["new_password1"].help_text = PASSWORD_RULE
        self.fields["new_password2"].help_text = ""
        self.fields["new_password2"].label = "New password again"

    def save(self, commit: bool = True) -> Any:
        """Save only the password: hashing is slow, and other fields may have changed meanwhile."""
        user = super().save(commit=False)
        user.save(update_fields=["password"])
        return user


class PasswordForm(CurrentPasswordForm, NewPasswordForm):
    field_order = ["password"]

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.user, request.POST if request.method == "POST" else None)
        self.request = request


class AddressForm(CurrentPasswordForm, EditForm):
    email = forms.EmailField(
        label="Email address", max_length=254, required=False, help_text=ADDRESS_USE
    )

    field_order = ["email"]

    def __init__(self, request: HttpRequest) -> None:
        initial = {"email": getattr(request.user, "email", "")}
        super().__init__(request.POST if request.method == "POST" else None, initial=initial)
        self.request = request
        if isinstance(request.user, User) and not request.user.has_usable_password():
            del self.fields["password"]

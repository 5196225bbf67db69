from datetime import datetime
from secrets import token_urlsafe
from typing import Any

from django import forms
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User

from sweepconsole.accounts.forms import ADDRESS_USE, PASSWORD_RULE
from sweepconsole.actors import refuse_reserved
from sweeps.edits import EditForm
from sweeps.http import targets
from sweeps.journal import outbox
from sweeps.models import Membership, Workspace
from sweeps.problems import Problem
from sweeps.text.times import LATEST, parse_period, parse_time


class OneLine(forms.CharField):
    def validate(self, value: str) -> None:
        super().validate(value)
        if not value.isprintable():
            raise forms.ValidationError("Use one line of ordinary characters.")


class WorkspaceForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Workspace
        fields = ["name", "time_zone"]
        field_classes = {"name": OneLine}
        widgets = {"time_zone": forms.TextInput({"list": "zones"})}
        help_texts = {"time_zone": "Such as Europe/Berlin. A time without an offset is read in it."}


class ChangeWorkspaceForm(WorkspaceForm, EditForm):
    pass


class NewWorkspaceForm(WorkspaceForm):
    class Meta(WorkspaceForm.Meta):
        fields = ["slug", *WorkspaceForm.Meta.fields]
        help_texts = WorkspaceForm.Meta.help_texts | {
            "slug": "Letters, digits, - and _. Imports and scripts use it. It cannot be changed."
        }


class RoleForm(forms.Form):
    role = forms.ChoiceField(
        choices=Membership.Role,
        initial=Membership.Role.OPERATOR,
        help_text="Viewers can read, operators can also act, and admins can also use Settings.",
    )


class ChangeRoleForm(RoleForm, EditForm):
    def __init__(self, membership: Membership, data: Any = None) -> None:
        super().__init__(data, initial={"role": membership.role}, auto_id=False)
        self.fields["role"].widget.attrs["aria-label"] = f"Role of {membership.user}"


class OnceForm(forms.Form):
    """Has a random key, which distinguishes a page reload from a new submission."""

    form_key = forms.CharField(
        initial=token_urlsafe, required=False, max_length=100, widget=forms.HiddenInput
    )


class InvitationForm(RoleForm, OnceForm):
    name = OneLine(label="For whom", max_length=100, help_text="Only to tell the links apart.")

    field_order = ["name", "role"]


class AccountForm(UserCreationForm):  # type: ignore[type-arg]
    class Meta(UserCreationForm.Meta):
        model = User
        fields = ("username", "email")
        help_texts = {"username": "", "email": f"Optional. {ADDRESS_USE}"}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["password1"].help_text = PASSWORD_RULE
        self.fields["password2"].help_text = ""

    def clean_username(self) -> Any:
        refuse_reserved(self.cleaned_data["username"])
        return super().clean_username()


class TokenForm(OnceForm):
    name = OneLine(max_length=100, help_text="Such as storefront. The audit log shows this name.")
    access = forms.ChoiceField(choices={"read": "Read only", "write": "Read and write"})
    expires = forms.CharField(
        required=False,
        max_length=100,
        help_text="Optional. A period such as 90 days, or its last day, such as 2030-12-31.",
    )

    def __init__(self, data: Any = None, *, workspace: Workspace, now: datetime) -> None:
        super().__init__(data)
        self.zone, self.now = workspace.zone, now

    def clean_expires(self) -> datetime | None:
        if not (text := self.cleaned_data["expires"]):
            return None
        try:
            if text[-1].isalpha() and ":" not in text:
                end = self.now + min(parse_period(text), LATEST - self.now)
            else:
                end = parse_time(text, self.zone, is_deadline=True)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
        if end <= self.now:
            raise forms.ValidationError("That time has passed. Give a later one.")
        return end


class EndpointForm(forms.Form):
    url = forms.CharField(
        label="Address",
        max_length=targets.LONGEST_URL,
        help_text="Only its host is shown again, since the rest may hold a secret.",
    )
    kinds = forms.MultipleChoiceField(
        choices=lambda: [(kind, kind) for kind in sorted(outbox.offered)],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    def clean_url(self) -> str:
        try:
            if url := self.cleaned_data["url"]:
                targets.check(url)
        except Problem as problem:
            raise forms.ValidationError(str(problem)) from None
        return str(url)


class ChangeEndpointForm(EndpointForm, EditForm):
    url = forms.CharField(
        label="Address",
        required=False,
        max_length=targets.LONGEST_URL,
        help_text="Leave it blank to keep it.",
    )

from typing import Any

from django import forms
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User

from sweepconsole.accounts.forms import ADDRESS_USE, PASSWORD_RULE
from sweepconsole.transfer.importer import ACTOR as IMPORTER
from sweeps.context import SYSTEM
from sweeps.models import Membership, Workspace
from sweeps.problems import Problem
from sweeps.webhooks import outbox, targets

SHELL = "shell"
ACTORS = (SYSTEM, IMPORTER, SHELL, "stripe")  # No person may pass for one of these in an event.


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


class NewWorkspaceForm(WorkspaceForm):
    class Meta(WorkspaceForm.Meta):
        fields = ["slug", *WorkspaceForm.Meta.fields]
        help_texts = WorkspaceForm.Meta.help_texts | {
            "slug": "Letters, digits, - and _. Imports and scripts name it by this, for good."
        }

    def clean_slug(self) -> str:
        if taken := Workspace.objects.filter(slug__iexact=self.cleaned_data["slug"]).first():
            raise forms.ValidationError(f"The workspace {taken.slug} exists already.")
        return str(self.cleaned_data["slug"])


class RoleForm(forms.Form):
    role = forms.ChoiceField(
        choices=Membership.Role,
        initial=Membership.Role.OPERATOR,
        help_text="Viewers look, operators also act, and admins also use these settings.",
    )


class InvitationForm(RoleForm):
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
        if self.cleaned_data["username"].lower() in ACTORS:
            raise forms.ValidationError("That name is reserved. Choose another.")
        return super().clean_username()


class TokenForm(forms.Form):
    name = OneLine(max_length=100, help_text="What uses it, such as storefront. Events show this.")
    access = forms.ChoiceField(choices={"read": "Read only", "write": "Read and write"})


class EndpointForm(forms.Form):
    url = forms.CharField(label="Address", max_length=targets.LONGEST_URL)
    kinds = forms.MultipleChoiceField(
        choices=lambda: [(kind, kind) for kind in sorted(outbox.offered)],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    def clean_url(self) -> str:
        try:
            targets.check(self.cleaned_data["url"])
        except Problem as problem:
            raise forms.ValidationError(str(problem)) from None
        return str(self.cleaned_data["url"])

"""Pages to sign in, to change your own password or email address, or to reset a password."""

from typing import Any

from allauth.account.decorators import reauthentication_required
from allauth.account.utils import perform_login
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout, update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import PasswordResetForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView, PasswordResetConfirmView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from sweepconsole.accounts import resets
from sweepconsole.accounts.forms import AddressForm, NewPasswordForm, PasswordForm
from sweepconsole.accounts.models import ResetMail
from sweeps.problems import Problem
from sweeps.views.kit.pages import View


def account_page(view: View) -> View:
    """Decorate a form page that needs no workspace role, and whose POST may contain a password."""
    allow_methods = require_http_methods(["GET", "HEAD", "POST"])
    return never_cache(sensitive_post_parameters()(allow_methods(view)))


def context_processor(request: HttpRequest) -> dict[str, str]:
    """`sso` is the name of the OpenID Connect provider, if there is one."""
    provider = settings.SOCIALACCOUNT_PROVIDERS.get("openid_connect")
    return {"sso": provider["APP"]["name"] if provider else ""}


def sign_in(request: HttpRequest, user: User, next_url: str | None = None) -> HttpResponse:
    """Ask for the person's second factor, if they have one, and only then begin their session."""
    if request.user.is_authenticated:
        logout(request)
    response: HttpResponse = perform_login(request, user, redirect_url=next_url)
    return response


class SignIn(LoginView):
    template_name = "sweepconsole/login.html"

    def form_valid(self, form: Any) -> HttpResponse:
        return sign_in(self.request, form.get_user(), self.get_success_url())


@account_page
@login_required
def change_password(request: HttpRequest) -> HttpResponse:
    if (form := PasswordForm(request)).is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, "Your password is changed, and your other sign-ins have ended.")
        return redirect("change_password")
    return render(request, "sweepconsole/accounts/password.html", {"form": form})


@account_page
@login_required
@reauthentication_required(  # type: ignore[untyped-decorator]
    enabled=lambda request: not request.user.has_usable_password()  # Or the form asks for it.
)
def change_address(request: HttpRequest) -> HttpResponse:
    if (form := AddressForm(request)).is_valid():
        user: Any = request.user
        user.email = form.cleaned_data["email"]
        user.save(update_fields=["email"])
        ResetMail.objects.filter(user=user).delete()  # A link to the old address no longer works.
        messages.success(request, "Saved.")
        return redirect("change_address")
    return render(request, "sweepconsole/accounts/address.html", {"form": form})


@account_page
def ask_for_reset(request: HttpRequest) -> HttpResponse:
    form = PasswordResetForm(request.POST if request.method == "POST" else None)
    if not (missing := resets.missing_setting()) and form.is_valid():
        try:
            resets.send_in_background(form.cleaned_data["email"], timezone.now())
        except Problem as problem:
            form.add_error(None, str(problem))
        else:
            return redirect(f"{request.path}?asked")
    values = {"form": form, "missing": missing, "asked": "asked" in request.GET}
    return render(request, "sweepconsole/accounts/reset.html", values)


class SetPassword(PasswordResetConfirmView):
    """Also signs the person in, so that a lockout of their username cannot keep them out."""

    template_name = "sweepconsole/accounts/set_password.html"
    form_class = NewPasswordForm
    success_url = reverse_lazy("sweeps:overview")

    def form_valid(self, form: Any) -> HttpResponse:
        super().form_valid(form)
        messages.success(self.request, "Your password is changed.")
        return sign_in(self.request, form.user)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Django's own page has an inline style sheet, which the content security policy refuses."""
    detail = (
        "The form was out of date, or did not come from this console. Go back, reload the page, "
        f"and try again, with cookies allowed. ({reason[:200].rstrip('.')}.)"
    )
    values = {"title": "Nothing was changed", "detail": detail}
    return render(request, "sweeps/error.html", values, status=403)

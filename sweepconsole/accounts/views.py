"""Pages to change your own password or email address, or to reset a forgotten password."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import PasswordResetForm
from django.contrib.auth.views import PasswordResetConfirmView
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

PASSWORD_BACKEND = "django.contrib.auth.backends.ModelBackend"


def account_page(view: View) -> View:
    """Decorate a form page that needs no workspace role, and whose POST may contain a password."""
    allow_methods = require_http_methods(["GET", "HEAD", "POST"])
    return never_cache(sensitive_post_parameters()(allow_methods(view)))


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
    post_reset_login = True
    post_reset_login_backend = PASSWORD_BACKEND
    success_url = reverse_lazy("sweeps:overview")

    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        messages.success(self.request, "Your password is changed.")
        return response


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Django's own page has an inline style sheet, which the content security policy refuses."""
    detail = (
        "The form was out of date, or did not come from this console. Go back, reload the page, "
        f"and try again, with cookies allowed. ({reason[:200].rstrip('.')}.)"
    )
    values = {"title": "Nothing was changed", "detail": detail}
    return render(request, "sweeps/error.html", values, status=403)

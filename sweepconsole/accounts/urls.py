"""Only those of allauth's pages that we offer, under the names by which it looks for them."""

from typing import Any

from allauth.account.views import ReauthenticateView
from allauth.mfa.base import views as base
from allauth.mfa.recovery_codes.views import ViewRecoveryCodesView
from allauth.mfa.totp.views import DeactivateTOTPView
from allauth.mfa.webauthn import views as webauthn
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import LogoutView
from django.urls import include, path, reverse_lazy

from sweepconsole.accounts import factor_views, sso_views, views
from sweeps.views.kit.pages import View


def _open_page(view: Any, template: str, **options: Any) -> View:
    name = f"sweepconsole/accounts/{template}.html"
    return views.account_page(view.as_view(template_name=name, **options))


def _page(view: Any, template: str, **options: Any) -> View:
    return login_required(_open_page(view, template, **options))


_confirm = [
    path("", _page(ReauthenticateView, "confirm"), name="account_reauthenticate"),
    path("code/", _page(base.ReauthenticateView, "confirm"), name="mfa_reauthenticate"),
    path(
        "passkey/",
        _page(webauthn.ReauthenticateWebAuthnView, "confirm"),
        name="mfa_reauthenticate_webauthn",
    ),
]
_factors = [
    path("", factor_views.index, name="mfa_index"),
    path("app/add/", _page(factor_views.AddApp, "add_app"), name="mfa_activate_totp"),
    path("app/remove/", _page(DeactivateTOTPView, "remove_factor"), name="mfa_deactivate_totp"),
    path("passkeys/add/", _page(webauthn.AddWebAuthnView, "add_passkey"), name="mfa_add_webauthn"),
    path(
        "passkeys/<int:pk>/remove/",
        _page(webauthn.RemoveWebAuthnView, "remove_factor", success_url=reverse_lazy("mfa_index")),
        name="mfa_remove_webauthn",
    ),
    path("codes/", _page(ViewRecoveryCodesView, "codes"), name="mfa_view_recovery_codes"),
    path(
        "codes/replace/",
        _page(factor_views.ReplaceCodes, "replace_codes"),
        name="mfa_generate_recovery_codes",
    ),
]
urlpatterns = [
    path("login/", views.SignIn.as_view(), name="account_login"),
    path(
        "login/second-factor/", _open_page(base.AuthenticateView, "prove"), name="mfa_authenticate"
    ),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("password/", views.change_password, name="change_password"),
    path("email/", views.change_address, name="change_address"),
    path("reset/", views.ask_for_reset, name="reset_password"),
    path("reset/<uidb64>/<token>/", views.SetPassword.as_view(), name="set_password"),
    path("confirm/", include(_confirm)),
    path("second-factor/", include(_factors)),
    path("sso/", sso_views.connection, name="socialaccount_connections"),
    path("sso/start/", sso_views.start, name="sso_start"),
    path("sso/callback/", sso_views.callback, name="sso_callback"),
]

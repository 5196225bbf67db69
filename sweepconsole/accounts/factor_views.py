"""The page of a person's second factors, and the two of allauth's pages that need a change."""

from typing import Any
from urllib.parse import urlsplit

from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.views import GenerateRecoveryCodesView
from allauth.mfa.totp.views import ActivateTOTPView
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from sweepconsole import proxy
from sweepconsole.accounts import factors
from sweeps.tenancy.access import Access


@require_safe
@login_required
def index(request: HttpRequest) -> HttpResponse:
    """It decrypts nothing, so it still opens when the key is lost."""
    own = Authenticator.objects.filter(user=request.user).order_by("pk")
    codes = own.filter(type=Authenticator.Type.RECOVERY_CODES).first()
    site = urlsplit(proxy.origin(request))
    values = {
        "app": own.filter(type=Authenticator.Type.TOTP).first(),
        "passkeys": own.filter(type=Authenticator.Type.WEBAUTHN),
        "codes": codes,
        "unused": codes and factors.unused(codes),
        "must_add": not factors.ids(request.user)
        and factors.required_by(Access.of(request)).exists(),
        "can_use_passkeys": site.scheme == "https" or site.hostname == "localhost",
    }
    return render(request, "sweepconsole/accounts/factors.html", values)


class AddApp(ActivateTOTPView):  # type: ignore[misc]
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        """allauth would answer the Back button or a second click with the page that removes it."""
        if factors.FACTORS.filter(user=request.user, type=Authenticator.Type.TOTP).exists():
            return redirect("mfa_index")
        return super().dispatch(request, *args, **kwargs)

    def form_valid(self, form: Any) -> Any:
        """Spend the first code too, so that an onlooker cannot sign in with it."""
        response = super().form_valid(form)
        app = Authenticator.objects.get(user=form.user, type=Authenticator.Type.TOTP)
        app.wrap().validate_code(form.cleaned_data["code"])
        return response


class ReplaceCodes(GenerateRecoveryCodesView):  # type: ignore[misc]
    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        """Do not read the old codes, so that they can be replaced when their key is lost."""
        return kwargs

from django.conf import settings
from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from sweepconsole.accounts.views import SignIn

urlpatterns = [
    path("accounts/", include("sweepconsole.accounts.urls")),
    # Django admin's own page would allow unlimited guesses at the current password.
    path("admin/password_change/", RedirectView.as_view(pattern_name="change_password")),
    path("admin/login/", SignIn.as_view()),  # Its own would not ask for the second factor.
    path("admin/", admin.site.urls),
    path("api/v1/", include("sweepconsole.api")),
    path("uploads/", include("sweepconsole.uploads.urls")),
    path("", include("sweepconsole.setup.urls")),
    path("", include("sweeps.urls")),
    path("", include("commerce.urls")),
    path("", include("attention.urls")),
    path("", include("queries.urls")),
    path("", include("sweepconsole.sources.urls")),
]
if settings.DEMO:
    urlpatterns.append(path("demo/", include("sweepconsole.demo.urls")))

handler400 = "sweepconsole.api.bad_request"
handler403 = "sweeps.views.errors.forbidden"
handler404 = "sweeps.views.errors.not_found"
handler500 = "sweeps.views.errors.server_error"

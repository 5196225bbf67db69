from django.conf import settings
from django.contrib import admin
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path

urlpatterns = [
    path(
        "accounts/login/", LoginView.as_view(template_name="sweepconsole/login.html"), name="login"
    ),
    path("accounts/logout/", LogoutView.as_view(), name="logout"),
    path("admin/", admin.site.urls),
    path("api/v1/", include("sweepconsole.api")),
    path("", include("sweepconsole.setup.urls")),
    path("", include("sweeps.urls")),
    path("", include("commerce.urls")),
    path("", include("attention.urls")),
    path("", include("queries.urls")),
]
if settings.DEMO:
    urlpatterns.append(path("demo/", include("sweepconsole.demo.urls")))

handler400 = "sweepconsole.api.bad_request"
handler403 = "sweeps.views.errors.forbidden"
handler404 = "sweeps.views.errors.not_found"
handler500 = "sweeps.views.errors.server_error"

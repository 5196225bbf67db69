from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from sweepconsole.accounts import views

urlpatterns = [
    path("login/", LoginView.as_view(template_name="sweepconsole/login.html"), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("password/", views.change_password, name="change_password"),
    path("email/", views.change_address, name="change_address"),
    path("reset/", views.ask_for_reset, name="reset_password"),
    path("reset/<uidb64>/<token>/", views.SetPassword.as_view(), name="set_password"),
]

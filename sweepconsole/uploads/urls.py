from django.urls import path

from sweepconsole.uploads import views
from sweepconsole.uploads.models import Purpose

app_name = "uploads"

urlpatterns = [
    path("import/<slug:slug>/", views.new, {"purpose": Purpose.IMPORT}, name="import"),
    path("compare/<slug:slug>/", views.new, {"purpose": Purpose.COMPARE}, name="compare"),
    path("<int:pk>/", views.detail, name="upload"),
    path("<int:pk>/confirm/", views.confirm, name="confirm"),
    path("<int:pk>/discard/", views.discard, name="discard"),
]

from django.urls import path

from sweepconsole.demo import views

app_name = "demo"

urlpatterns = [
    path("", views.index, name="index"),
    path("<slug:name>/", views.stage, name="stage"),
]

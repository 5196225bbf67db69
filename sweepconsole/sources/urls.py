from django.urls import path

from sweepconsole.sources import views

app_name = "sources"

urlpatterns = [
    path("sources/", views.source_list, name="sources"),
    path("sources/<str:name>/test/", views.test, name="test"),
    path("findings/", views.finding_list, name="findings"),
    path("findings/<int:pk>/", views.detail, name="finding"),
]

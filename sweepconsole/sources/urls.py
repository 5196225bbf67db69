from django.urls import path

from sweepconsole.sources.views import findings, sources

app_name = "sources"

urlpatterns = [
    path("sources/", sources.source_list, name="sources"),
    path("sources/<str:name>/test/", sources.test, name="test"),
    path("findings/", findings.finding_list, name="findings"),
    path("findings/<int:pk>/", findings.detail, name="finding"),
]

from django.urls import path

from sweeps.views import (
    exception,
    exceptions,
    health,
    metrics,
    overview,
    records,
    search,
    stranded,
    sweeps,
    webhooks,
)

app_name = "sweeps"

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("exceptions/", exceptions.exception_list, name="exceptions"),
    path("exceptions/<int:pk>/", exception.detail, name="exception"),
    path("exceptions/<int:pk>/retry/", exception.retry, name="retry"),
    path("exceptions/<int:pk>/resolve/", exception.resolve, name="resolve"),
    path("exceptions/<int:pk>/drop-call/", exception.drop_call, name="drop_call"),
    path("exceptions/<int:pk>/snooze/", exception.snooze, name="snooze"),
    path("exceptions/<int:pk>/release/", exception.release, name="release"),
    path("records/<str:label>/act/", records.act, name="act"),
    path("search/", search.search, name="search"),
    path("stranded/", stranded.stranded_list, name="stranded"),
    path("sweeps/", sweeps.sweep_list, name="sweeps"),
    path("sweeps/<str:name>/run/", sweeps.run_now, name="run_now"),
    path("sweeps/<str:name>/pause/", sweeps.set_enabled, {"enabled": False}, name="pause"),
    path("sweeps/<str:name>/resume/", sweeps.set_enabled, {"enabled": True}, name="resume"),
    path("webhooks/", webhooks.webhook_list, name="webhooks"),
    path("webhooks/<int:pk>/", webhooks.detail, name="webhook"),
    path("webhooks/<int:pk>/replay/", webhooks.replay, name="replay"),
    path("metrics", metrics.metrics, name="metrics"),
    path("healthz", health.process, name="healthz"),
    path("healthz/sweeps", health.sweeps, name="healthz_sweeps"),
]
